from mmgait_hf import GaitBaseConfig, GaitBaseModel  # noqa: F401
