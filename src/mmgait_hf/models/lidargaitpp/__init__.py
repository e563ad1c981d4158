"""LidarGait++, for LiDAR or radar point clouds."""

from mmgait_hf.models.lidargaitpp.configuration_lidargaitpp import LidarGaitPPConfig
from mmgait_hf.models.lidargaitpp.modeling_lidargaitpp import LidarGaitPPModel

__all__ = ["LidarGaitPPConfig", "LidarGaitPPModel"]
