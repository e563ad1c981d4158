from mmgait_hf import CrossModalConfig, CrossModalModel  # noqa: F401
