"""The layers that all outputs share. Their normalisation keeps each stream, and the fusions, apart."""

from collections.abc import Sequence

from torch import Tensor, nn

from mmgait_hf.models.layers.convolution import ConvUnit
from mmgait_hf.models.layers.parts import PartClassifier, unit_length
from mmgait_hf.models.layers.stream_norm import StreamNorm
from mmgait_hf.models.layers.temporal import TemporalConvUnit, with_neighbours
from mmgait_hf.processing.packed import Packed

FUSED = "fused"
"""The path of every fused set. Each stream's path has the stream's name."""


class PathNorm(nn.Module):
    """The streams tie their scale and shift. The fused path has its own."""

    def __init__(self, channels: int, paths: Sequence[str], kind: type[nn.Module] = nn.BatchNorm2d) -> None:
        super().__init__()
        self.streams = StreamNorm(channels, [path for path in paths if path != FUSED], kind)
        if FUSED in paths:
            self.fused = kind(channels)

    def forward(self, features: Tensor, path: str) -> Tensor:
        return self.fused(features) if path == FUSED else self.streams(features, path)


class SharedUnit(nn.Module):
    """A convolution and a ``PathNorm``. Folding them would take a copy of the kernel for each path."""

    def __init__(
        self,
        paths: Sequence[str],
        in_channels: int,
        out_channels: int,
        size: int,
        stride: int = 1,
        over_time: bool = False,
    ) -> None:
        super().__init__()
        unit = TemporalConvUnit if over_time else ConvUnit
        self.conv = unit(in_channels, out_channels, size, stride, norm=False, slope=None)
        self.norm = PathNorm(out_channels, paths)

    def forward(self, maps: Tensor, path: str) -> Tensor:
        return self.norm(self.conv(maps), path)


class SharedBlock(nn.Module):
    """A ``2d`` or ``p3d`` residual block of ``SharedUnit``s."""

    def __init__(self, paths: Sequence[str], in_channels: int, out_channels: int, stride: int, p3d: bool) -> None:
        super().__init__()
        self.first = SharedUnit(paths, in_channels, out_channels, 3, stride)
        self.temporal = SharedUnit(paths, out_channels, out_channels, 1, over_time=True) if p3d else None
        self.second = SharedUnit(paths, out_channels, out_channels, 3)
        changes_shape = stride > 1 or in_channels != out_channels
        self.shortcut = SharedUnit(paths, in_channels, out_channels, 1, stride) if changes_shape else None

    def forward(self, frames: Packed, path: str) -> Packed:
        hidden = self.first(frames.values, path).relu_()
        if self.temporal:
            hidden = self.temporal(with_neighbours(frames.with_values(hidden)), path).add_(hidden).relu_()
        residual = self.shortcut(frames.values, path) if self.shortcut else frames.values
        return frames.with_values(self.second(hidden, path).add_(residual).relu_())


class SharedNeck(nn.Module):
    """The BNNeck, with one classifier for the streams and another for the fused sets."""

    def __init__(self, paths: Sequence[str], parts: int, dim: int, classes: int) -> None:
        super().__init__()
        self.norm = PathNorm(parts * dim, paths, nn.BatchNorm1d)
        self.classifier = PartClassifier(parts, dim, classes)
        if FUSED in paths:
            self.fused_classifier = PartClassifier(parts, dim, classes)

    def forward(self, embeddings: Tensor, path: str) -> Tensor:
        return unit_length(self.norm(embeddings.flatten(1), path).view_as(embeddings), dim=2)
