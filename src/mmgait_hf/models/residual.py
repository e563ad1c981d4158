"""The settings of the four-stage residual network, which several families are built on."""

from collections.abc import Sequence
from math import prod

from pydantic import NonNegativeInt, PositiveInt

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import get_stream
from mmgait_hf.models.images import ImageConfig
from mmgait_hf.models.layers.backbone import BlockKind, Stages, Stem
from mmgait_hf.models.layers.parts import BNNeck, PartLinear


class ResidualConfig(ImageConfig):
    """The first stage belongs to the stem and is always 2D; ``block`` is the kind of the later ones."""

    block: BlockKind = "2d"
    channels: Sequence[PositiveInt] = (64, 128, 256, 512)
    depths: Sequence[NonNegativeInt] = (1, 1, 1, 1)
    strides: Sequence[PositiveInt] = (1, 2, 2, 1)
    max_pool: bool = False
    """Halve the frame after the first convolution, as OpenGait's ResNet9 can."""
    strips: Sequence[PositiveInt] = (16,)
    """Each entry cuts the last feature map into that many horizontal parts."""
    embedding_dim: PositiveInt = 256

    @property
    def num_parts(self) -> int:
        return sum(self.strips)

    @property
    def out_channels(self) -> int:
        widths = [width for width, depth in zip(self.channels, self.depths, strict=True) if depth]
        return widths[-1] if widths else self.channels[0]

    def check(self) -> None:
        super().check()
        if not 2 <= len(self.channels) == len(self.depths) == len(self.strides):
            raise MMGaitError(
                "Give a width, a depth and a stride for each of two or more stages: "
                f"channels={self.channels}, depths={self.depths}, strides={self.strides}."
            )
        stride = prod(stride for stride, depth in zip(self.strides, self.depths, strict=True) if depth)
        self.check_strips(self.strips, stride * (1 + self.max_pool))


def build_stem(config: ResidualConfig, stream: str) -> Stem:
    width = config.channels[0]
    return Stem(get_stream(stream).channels, width, width, config.depths[0], config.strides[0], config.max_pool)


def build_backbone(config: ResidualConfig) -> Stages:
    return Stages(config.channels[0], config.channels[1:], config.strides[1:], config.depths[1:], config.block)


def build_head(config: ResidualConfig) -> tuple[PartLinear, BNNeck]:
    parts, dim = config.num_parts, config.embedding_dim
    return PartLinear(parts, config.out_channels, dim), BNNeck(parts, dim, config.num_classes)
