from mmgait_hf import OmniGaitAnyProcessor  # noqa: F401
