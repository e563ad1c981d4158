"""GaitSet's settings. The defaults are those of the MMGait benchmark."""

from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveInt

from mmgait_hf.models.images import ImageConfig
from mmgait_hf.models.layers.plain import Counts, check_whole_rows


class GaitSetConfig(ImageConfig):
    """GaitSet (Chao et al., 2019), for any one image stream."""

    model_type = "gaitset"
    has_neck = False
    stream_count: ClassVar[int | None] = 1

    channels: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 64, 128)
    """The width of each stage of two convolutions. Frames are halved between stages."""
    strips: Counts = (16, 8, 4, 2, 1)
    """Each entry cuts the last feature map of both branches into that many horizontal parts."""
    embedding_dim: PositiveInt = 256
    softmax_weight: NonNegativeFloat = 0.0
    crop_width: PositiveInt | None = 44

    @property
    def num_parts(self) -> int:
        return 2 * sum(self.strips)

    def check(self) -> None:
        super().check()
        check_whole_rows(self, "strips", self.strips, halvings=2)
