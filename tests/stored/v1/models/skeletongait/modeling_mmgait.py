from mmgait_hf import SkeletonGaitConfig, SkeletonGaitModel  # noqa: F401
