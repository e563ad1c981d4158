"""The settings of LidarGait++. The defaults are those of the MMGait benchmark for LiDAR."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Kind
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.processing.clouds import CloudProcessor
from mmgait_hf.processing.processor import GaitProcessor


class LidarGaitPPConfig(GaitConfig):
    """LidarGait++ (Shen et al., 2025). ``channels``, ``centres`` and ``radii`` have an entry for each stage."""

    model_type = "lidargaitpp"
    stream_kind: ClassVar[Kind | None] = "cloud"
    stream_count: ClassVar[int | None] = 1
    processor_type: ClassVar[type[GaitProcessor]] = CloudProcessor

    streams: Sequence[str] = ("lidar_pcd",)
    num_points: PositiveInt = 1024
    """Points in a frame. The paper says 512; the authors' code takes 1024 for LiDAR alone."""
    channels: Sequence[Annotated[int, Field(ge=2)]] = (64, 128, 256)
    """A stage's output. Its two inner layers are half as wide."""
    centres: Sequence[PositiveInt] = (512, 256, 128)
    radii: Sequence[PositiveFloat] = (0.1, 0.2, 0.4)
    """They only divide the offsets from a centre: its neighbours are the nearest points, however far."""
    neighbours: PositiveInt = 32
    out_channels: PositiveInt = 256
    height_bins: Sequence[PositiveInt] = (1, 2, 4, 8, 16)
    """Each entry cuts the heights from 0 to 2 metres into that many parts."""
    embedding_dim: PositiveInt = 256
    softmax_weight: NonNegativeFloat = 0.1
    logit_scale: PositiveFloat = 31.0

    @property
    def num_parts(self) -> int:
        return sum(self.height_bins)

    def check(self) -> None:
        super().check()
        if not 1 <= len(self.channels) == len(self.centres) == len(self.radii):
            raise MMGaitError(
                "Give a width, a number of centres and a radius for each of one or more stages: "
                f"channels={self.channels}, centres={self.centres}, radii={self.radii}."
            )
        if list(self.centres) != sorted(self.centres, reverse=True):
            raise MMGaitError(f"centres is {self.centres}, but no stage can have more than the one before it.")
        if self.neighbours > (fewest := min([self.num_points, *self.centres[:-1]])):
            raise MMGaitError(
                f"neighbours is {self.neighbours}, but a stage has only {fewest} points to choose from. "
                f"Lower it, or raise num_points ({self.num_points}) and centres ({self.centres})."
            )
        if not self.height_bins:
            raise MMGaitError("height_bins is empty. Give one or more numbers of bins, such as [1, 2, 4].")
