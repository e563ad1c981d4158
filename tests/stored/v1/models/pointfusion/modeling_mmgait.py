from mmgait_hf import PointFusionConfig, PointFusionModel  # noqa: F401
