from mmgait_hf import DeepGaitV2Config, DeepGaitV2Model  # noqa: F401
