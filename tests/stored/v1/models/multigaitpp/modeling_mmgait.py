from mmgait_hf import MultiGaitPPConfig, MultiGaitPPModel  # noqa: F401
