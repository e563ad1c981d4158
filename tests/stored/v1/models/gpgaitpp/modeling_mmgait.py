from mmgait_hf import GPGaitPPConfig, GPGaitPPModel  # noqa: F401
