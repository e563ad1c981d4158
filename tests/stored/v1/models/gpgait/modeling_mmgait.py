from mmgait_hf import GPGaitConfig, GPGaitModel  # noqa: F401
