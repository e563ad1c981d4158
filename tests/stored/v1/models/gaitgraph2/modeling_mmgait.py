from mmgait_hf import GaitGraph2Config, GaitGraph2Model  # noqa: F401
