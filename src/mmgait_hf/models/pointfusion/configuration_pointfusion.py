"""The settings of the LiDAR and radar fusion. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveInt

from mmgait_hf.models.lidargaitpp import LidarGaitPPConfig


class PointFusionConfig(LidarGaitPPConfig):
    """Two LidarGait++ encoders with the same settings and their own weights."""

    model_type = "pointfusion"
    stream_count: ClassVar[int | None] = 2

    streams: Sequence[str] = ("lidar_pcd", "radar_pcd")
    num_points: PositiveInt = 512
    softmax_weight: NonNegativeFloat = 1.0

    @property
    def outputs(self) -> list[str]:
        return ["+".join(self.streams)]
