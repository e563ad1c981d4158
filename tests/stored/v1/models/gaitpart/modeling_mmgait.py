from mmgait_hf import GaitPartConfig, GaitPartModel  # noqa: F401
