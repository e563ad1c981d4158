from mmgait_hf import GaitSetConfig, GaitSetModel  # noqa: F401
