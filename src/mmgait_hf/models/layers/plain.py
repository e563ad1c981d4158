"""What GaitSet, GaitPart and GaitGL are built from: convolutions without BatchNorm, over frames or their strips."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from einops import rearrange
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from mmgait_hf.errors import MMGaitError
from mmgait_hf.models.images import ImageConfig
from mmgait_hf.models.layers.convolution import ConvUnit

LEAKY_SLOPE = 0.01

Counts = Annotated[Sequence[PositiveInt], Field(min_length=1)]


def within_strips(layer: Callable[[Tensor], Tensor], maps: Tensor, strips: int) -> Tensor:
    """Apply a layer to each horizontal strip as if it were a frame. For channels-last maps this copies nothing."""
    if strips == 1:
        return layer(maps)
    apart = rearrange(maps, "n c (strips h) w -> (n strips) h w c", strips=strips).permute(0, 3, 1, 2)
    return rearrange(layer(apart), "(n strips) c h w -> n (strips h) w c", strips=strips).permute(0, 3, 1, 2)


class PlainStage(nn.ModuleList):
    """Convolutions with leaky ReLUs. One with several ``strips`` sees nothing beyond the strip that it is in."""

    def __init__(
        self, in_channels: int, channels: Sequence[int], strips: Sequence[int] | None = None, first_kernel: int = 3
    ) -> None:
        super().__init__()
        self.strips = strips or [1] * len(channels)
        for width in channels:
            self.append(ConvUnit(in_channels, width, 3 if len(self) else first_kernel, norm=False, slope=LEAKY_SLOPE))
            in_channels = width

    def forward(self, maps: Tensor) -> Tensor:
        for unit, strips in zip(self, self.strips, strict=True):
            maps = within_strips(unit, maps, strips)
        return maps


def check_whole_rows(config: ImageConfig, setting: str, counts: Iterable[int], halvings: int, stacked: int = 1) -> None:
    """Raise unless ``stacked`` feature maps, after this many halvings, divide into each count of equal strips."""
    height, width = (side // config.downscale >> halvings for side in (config.frame_size, config.frame_format.width))
    for count in counts:
        if not width or stacked * height % count:
            raise MMGaitError(
                f"{setting} cuts a {stacked * height}x{width} feature map into {count} strips of whole rows, which is "
                f"not possible. Use a number that divides {stacked * height}, or a lower downscale."
            )
