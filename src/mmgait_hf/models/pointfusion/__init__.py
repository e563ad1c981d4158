"""The fusion of LiDAR and radar point clouds."""

from mmgait_hf.models.pointfusion.configuration_pointfusion import PointFusionConfig
from mmgait_hf.models.pointfusion.modeling_pointfusion import PointFusionModel

__all__ = ["PointFusionConfig", "PointFusionModel"]
