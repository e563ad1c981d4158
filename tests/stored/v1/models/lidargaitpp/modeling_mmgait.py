from mmgait_hf import LidarGaitPPConfig, LidarGaitPPModel  # noqa: F401
