from mmgait_hf import OmniGaitAnyConfig, OmniGaitAnyModel  # noqa: F401
