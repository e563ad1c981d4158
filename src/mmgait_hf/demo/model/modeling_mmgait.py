from mmgait_hf import OmniGaitConfig, OmniGaitModel  # noqa: F401
