"""The cross-modal network's settings."""

from collections.abc import Sequence
from typing import ClassVar

from mmgait_hf.models.residual import ResidualConfig


class CrossModalConfig(ResidualConfig):
    """GaitBase for any two image streams. As in the authors' code, each has its own head as well as its own stem."""

    model_type = "crossmodal"
    stream_count: ClassVar[int | None] = 2

    streams: Sequence[str] = ("depth", "rgb_sils")
