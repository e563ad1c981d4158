"""The settings of GaitBase, DeepGaitV2 and SkeletonGait. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveInt

from mmgait_hf.models.layers.backbone import BlockKind
from mmgait_hf.models.residual import ResidualConfig


class GaitBaseConfig(ResidualConfig):
    """GaitBase (Fan et al., 2023), for any one image stream."""

    model_type = "gaitbase"
    stream_count: ClassVar[int | None] = 1


class DeepGaitV2Config(GaitBaseConfig):
    """DeepGaitV2 (Fan et al., 2023). With ``block="2d"`` it is GaitBase."""

    model_type = "deepgaitv2"

    block: BlockKind = "p3d"
    crop_width: PositiveInt | None = 44


class SkeletonGaitConfig(DeepGaitV2Config):
    """SkeletonGait (Fan et al., 2024): DeepGaitV2 on pose heatmaps."""

    model_type = "skeletongait"

    streams: Sequence[str] = ("heatmap",)
    embedding_after_neck: bool = True
