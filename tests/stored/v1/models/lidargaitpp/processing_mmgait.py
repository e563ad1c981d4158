from mmgait_hf import CloudProcessor  # noqa: F401
