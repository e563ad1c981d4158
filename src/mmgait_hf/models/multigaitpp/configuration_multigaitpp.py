"""The settings of MultiGait++. The defaults are the published model, with 11,920,448 parameters."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveInt

from mmgait_hf.models.layers.backbone import BlockKind
from mmgait_hf.models.residual import ResidualConfig


class MultiGaitPPConfig(ResidualConfig):
    """MultiGait++ (Jin et al., 2025), for any two image streams.

    The first stage is each stream's own, the middle ones run in three branches, and the last follows their fusion.
    """

    model_type = "multigaitpp"
    stream_count: ClassVar[int | None] = 2

    streams: Sequence[str] = ("rgb_sils", "depth")
    block: BlockKind = "p3d"
    depths: Sequence[PositiveInt] = (1, 1, 1, 1)
    attention_channels: PositiveInt = 4
    """The hidden width of the layers that compare the streams."""

    @property
    def outputs(self) -> list[str]:
        return ["+".join(self.streams)]
