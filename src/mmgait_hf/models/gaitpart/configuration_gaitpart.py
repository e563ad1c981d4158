"""GaitPart's settings. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from mmgait_hf.errors import MMGaitError
from mmgait_hf.models.images import ImageConfig
from mmgait_hf.models.layers.plain import Counts, check_whole_rows


class GaitPartConfig(ImageConfig):
    """GaitPart (Fan et al., 2020), for any one image stream."""

    model_type = "gaitpart"
    has_neck = False
    stream_count: ClassVar[int | None] = 1

    channels: Annotated[Sequence[Counts], Field(min_length=1)] = ((32, 32), (64, 64), (128, 128))
    """For each stage, the width of each convolution. Frames are halved between stages."""
    focal_strips: Sequence[Counts] = ((1, 1), (4, 4), (8, 8))
    """For each convolution, the number of strips that it sees separately."""
    strips: Counts = (16,)
    """Each entry cuts the last feature map into that many horizontal parts."""
    embedding_dim: PositiveInt = 128
    softmax_weight: NonNegativeFloat = 0.0
    crop_width: PositiveInt | None = 44

    @property
    def num_parts(self) -> int:
        return sum(self.strips)

    def check(self) -> None:
        super().check()
        if list(map(len, self.channels)) != list(map(len, self.focal_strips)):
            raise MMGaitError(
                "Give a width and a number of strips for each convolution: "
                f"channels={self.channels}, focal_strips={self.focal_strips}."
            )
        for halvings, counts in enumerate(self.focal_strips):
            check_whole_rows(self, "focal_strips", counts, halvings)
        check_whole_rows(self, "strips", self.strips, len(self.channels) - 1)
