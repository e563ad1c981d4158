"""OmniGait's settings. The defaults are the published model, with 9,963,266 parameters."""

from collections.abc import Sequence
from math import prod

from pydantic import PositiveInt

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import IMAGE_STREAMS, get_stream
from mmgait_hf.models.images import ImageConfig


class OmniGaitConfig(ImageConfig):
    """A stem for each stream, one gated fusion and a shared backbone."""

    model_type = "omnigait"

    streams: Sequence[str] = IMAGE_STREAMS
    anchor: str | None = "rgb_sils"
    """The stream that is fused with each of the others. Without it among the streams, nothing is fused."""
    stem_channels: tuple[PositiveInt, PositiveInt] = (64, 128)
    channels: Sequence[PositiveInt] = (128, 256, 512)
    strides: Sequence[PositiveInt] = (2, 2, 1)
    parts: PositiveInt | None = None
    """By default, one for each row of the last feature map: 16 at the published size."""
    embedding_dim: PositiveInt = 256

    @property
    def num_parts(self) -> int:
        return self.parts or max(self.frame_size // self.downscale // prod(self.strides), 1)

    @property
    def outputs(self) -> list[str]:
        partners = [name for name in self.streams if name != self.anchor] if self.anchor in self.streams else []
        return [*self.streams, *(f"{self.anchor}+{partner}" for partner in partners)]

    def check(self) -> None:
        super().check()
        if self.anchor is not None:
            get_stream(self.anchor)
        if not self.channels or len(self.channels) != len(self.strides):
            raise MMGaitError(f"Give one stride for each stage: channels={self.channels}, strides={self.strides}.")
        self.check_strips([self.num_parts], prod(self.strides))
