"""LidarGait++ with an encoder for each sensor, and one head on their joined features."""

from mmgait_hf.models.lidargaitpp import LidarGaitPPModel
from mmgait_hf.models.pointfusion.configuration_pointfusion import PointFusionConfig


class PointFusionModel(LidarGaitPPModel):
    """The streams meet after each one's maximum over time, so their lengths need not match."""

    config: PointFusionConfig
