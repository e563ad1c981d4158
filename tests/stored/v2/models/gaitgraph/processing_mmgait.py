from mmgait_hf import PoseProcessor  # noqa: F401
