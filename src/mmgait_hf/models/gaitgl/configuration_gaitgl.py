"""GaitGL's settings. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from mmgait_hf.models.images import ImageConfig
from mmgait_hf.models.layers.plain import Counts, check_whole_rows


class GaitGLConfig(ImageConfig):
    """GaitGL (Lin et al., 2021), for any one image stream."""

    model_type = "gaitgl"
    stream_count: ClassVar[int | None] = 1

    stem_channels: Counts = (32,)
    """The width of each convolution before every three frames merge into one step."""
    channels: Annotated[Sequence[Counts], Field(min_length=1)] = ((64,), (128, 128))
    """For each stage, the width of each global-local convolution. Frames are halved between stages."""
    local_strips: PositiveInt = 8
    parts: PositiveInt = 64
    """Horizontal parts of the last global and local maps, which lie one above the other."""
    embedding_dim: PositiveInt = 128
    head: Literal["linear", "bnneck"] = "linear"
    """``linear`` ends the embedding with a BatchNorm and classifies it as it is; ``bnneck`` is GaitBase's head."""
    crop_width: PositiveInt | None = 44
    logit_scale: PositiveFloat = 1.0
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0

    def check(self) -> None:
        super().check()
        for halvings in range(len(self.channels)):
            check_whole_rows(self, "local_strips", [self.local_strips], halvings)
        check_whole_rows(self, "parts", [self.parts], len(self.channels) - 1, stacked=2)
