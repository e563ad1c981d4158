from mmgait_hf import GaitTRConfig, GaitTRModel  # noqa: F401
