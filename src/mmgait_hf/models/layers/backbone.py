"""The residual backbone of GaitBase, DeepGaitV2, SkeletonGait, MultiGait++, the cross-modal network and OmniGait."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn

from mmgait_hf.models.layers.convolution import ConvUnit
from mmgait_hf.models.layers.recompute import Recomputing
from mmgait_hf.models.layers.temporal import TemporalConvUnit, with_neighbours
from mmgait_hf.processing.packed import Packed

BlockKind = Literal["2d", "p3d", "3d"]
TEMPORAL_REACH: dict[BlockKind, int] = {"2d": 0, "p3d": 1, "3d": 2}


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions and a shortcut. ``p3d`` adds a step over time between them; ``3d`` makes both 3D."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1, kind: BlockKind = "2d") -> None:
        super().__init__()
        unit = TemporalConvUnit if kind == "3d" else ConvUnit
        self.kind = kind
        self.first = unit(in_channels, out_channels, 3, stride)
        self.temporal = TemporalConvUnit(out_channels, out_channels, 1) if kind == "p3d" else None
        self.second = unit(out_channels, out_channels, 3)
        changes_shape = stride > 1 or in_channels != out_channels
        self.shortcut = ConvUnit(in_channels, out_channels, 1, stride, slope=None) if changes_shape else nn.Identity()

    def forward(self, frames: Packed) -> Packed:
        return self._after_first(frames.with_values(self.first(self._context(frames))), self.shortcut(frames.values))

    def begin(self, frames: Packed) -> tuple[Packed, Packed]:
        """Both branches up to their first BatchNorm. So far sequences do not affect each other, even in training."""
        shortcut = self.shortcut.convolve(frames.values) if isinstance(self.shortcut, ConvUnit) else frames.values
        return frames.with_values(self.first.convolve(self._context(frames))), frames.with_values(shortcut)

    def resume(self, main: Packed, shortcut: Packed) -> Packed:
        """The rest of ``forward``, after ``begin``."""
        residual = self.shortcut.finish(shortcut.values) if isinstance(self.shortcut, ConvUnit) else shortcut.values
        return self._after_first(main.with_values(self.first.finish(main.values)), residual)

    def _after_first(self, hidden: Packed, residual: Tensor) -> Packed:
        if self.temporal:
            hidden = hidden.with_values(self.temporal(with_neighbours(hidden), residual=hidden.values))
        return hidden.with_values(self.second(self._context(hidden), residual=residual))

    def _context(self, frames: Packed) -> Tensor:
        return with_neighbours(frames) if self.kind == "3d" else frames.values


class Stages(Recomputing, nn.Sequential):
    """Stages of residual blocks. The first block of a stage sets its width and stride."""

    def __init__(
        self,
        in_channels: int,
        channels: Sequence[int],
        strides: Sequence[int],
        depths: Sequence[int] | None = None,
        kind: BlockKind = "2d",
    ) -> None:
        super().__init__()
        for width, stride, depth in zip(channels, strides, depths or [1] * len(channels), strict=True):
            for position in range(depth):
                self.append(ResidualBlock(in_channels, width, stride if position == 0 else 1, kind))
                in_channels = width
        self.temporal_reach = len(self) * TEMPORAL_REACH[kind]
        """How many frames on each side of a frame affect its features."""

    def forward(self, frames: Packed, skip: int = 0) -> Packed:
        for block in list(self)[skip:]:
            frames = self.recomputed(block, frames)
        return frames

    def jointly(self, batches: Sequence[Packed]) -> list[Packed]:
        """Run several streams as one batch. In training, BatchNorm statistics that mix them are what aligns them."""
        features = self(Packed.join(batches)).values.split([len(batch.values) for batch in batches])
        return [batch.with_values(values) for batch, values in zip(batches, features, strict=True)]


class Stem(Recomputing, nn.Module):
    """The full-resolution start of the backbone: one convolution, then a stage of 2D blocks."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        depth: int = 1,
        stride: int = 1,
        max_pool: bool = False,
    ) -> None:
        super().__init__()
        self.entry = ConvUnit(in_channels, hidden_channels)
        self.pool = nn.MaxPool2d(3, stride=2, padding=1) if max_pool else nn.Identity()
        self.blocks = Stages(hidden_channels, [out_channels], [stride], [depth])

    def forward(self, frames: Packed) -> Packed:
        return self.recomputed(self._run, frames)

    def _run(self, frames: Packed) -> Packed:
        frames = frames.with_values(self.pool(self.entry(frames.values)))
        for block in self.blocks:  # not through `Stages.forward`, which would recompute them once more
            frames = block(frames)
        return frames
