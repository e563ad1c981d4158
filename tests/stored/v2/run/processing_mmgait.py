from mmgait_hf import GaitProcessor  # noqa: F401
