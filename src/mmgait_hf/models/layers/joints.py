"""The elementary layers of pose models. Features are (frames, joints, channels), packed along frames."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mmgait_hf.models.layers.convolution import ConvUnit
from mmgait_hf.ops.convolution import convolve
from mmgait_hf.ops.mish import mish
from mmgait_hf.processing.packed import Packed, take_rows, to_device

TEMPORAL_REACH = 4
"""How many frames a temporal convolution reads on each side."""
# oneDNN compiles a kernel for every new shape, so ragged batches are padded to a multiple of this many frames.
FRAME_MULTIPLE = 32


class JointLinear(ConvUnit):
    """The same linear map for every joint: a ``ConvUnit`` that sees a pose as an image one pixel wide."""

    def __init__(self, in_channels: int, out_channels: int, *, slope: float | None = None, **options: Any) -> None:
        super().__init__(in_channels, out_channels, 1, bias=True, slope=slope, **options)

    def forward(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        return _as_joints(super().forward(_as_image(features), None if residual is None else _as_image(residual)))


def shortcut(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Identity() if in_channels == out_channels else JointLinear(in_channels, out_channels)


def project(features: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``, as a convolution, which is up to twice as fast on a CPU."""
    return _as_joints(convolve(_as_image(features), weight[..., None, None], bias))


def _as_image(features: Tensor) -> Tensor:
    return features.unsqueeze(2).permute(0, 3, 1, 2)


def _as_joints(image: Tensor) -> Tensor:
    return image.squeeze(3).transpose(1, 2)


def normalize_channels(norm: nn.Module, features: Tensor) -> Tensor:
    """Apply a ``BatchNorm1d`` whose statistics all joints share."""
    return norm(features.flatten(0, 1)).view_as(features)


def normalize_joints(norm: nn.Module, features: Tensor) -> Tensor:
    """Apply a ``BatchNorm1d`` with statistics for each channel of each joint."""
    return norm(features.flatten(1)).view_as(features)


class TemporalConv(nn.Conv2d):
    """A convolution over each joint's time, with zeros beyond the ends of each walk."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__(in_channels, out_channels, (2 * TEMPORAL_REACH + 1, 1), (stride, 1), (TEMPORAL_REACH, 0))

    def forward(self, frames: Packed) -> Packed:  # type: ignore[override]
        stride, values = self.stride[0], frames.values
        lengths = strided_lengths(frames.lengths, stride)
        if frames.has_equal_lengths:
            return Packed(self._convolve(frames.stacked()), lengths)
        # Ragged walks become one long walk, with enough zeros between them that none reads the next.
        slots = np.cumsum([0, *strided_lengths(tuple(np.add(frames.lengths, TEMPORAL_REACH)), stride)])
        spaced = values.new_zeros(-(-slots[-1] // FRAME_MULTIPLE) * FRAME_MULTIPLE * stride, *values.shape[1:])
        spaced.index_copy_(0, to_device(_rows(slots[:-1] * stride, frames.lengths), values.device), values)
        return Packed(take_rows(self._convolve(spaced[None]), _rows(slots[:-1], lengths)), lengths)

    def _convolve(self, walks: Tensor) -> Tensor:
        return super().forward(walks.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(0, 1)


def strided_lengths(lengths: tuple[int, ...], stride: int) -> tuple[int, ...]:
    return tuple(-(-length // stride) for length in lengths)


def skip_frames(frames: Packed, stride: int) -> Tensor:
    """The frames that a ``TemporalConv`` of this stride is centred on."""
    return take_rows(frames.values, _rows(frames.starts, strided_lengths(frames.lengths, stride), stride))


def _rows(starts: np.ndarray, counts: tuple[int, ...], step: int = 1) -> np.ndarray:
    return np.concatenate([start + step * np.arange(count) for start, count in zip(starts, counts, strict=True)])


class MishUnit(nn.Module):
    """A linear map of each joint, Mish, then BatchNorm."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = JointLinear(in_channels, out_channels, norm=False)
        self.norm = nn.BatchNorm1d(out_channels)

    def forward(self, features: Tensor) -> Tensor:
        return normalize_channels(self.norm, mish(self.linear(features)))


class TemporalMishUnit(nn.Module):
    """Dropout, a temporal convolution, Mish, then BatchNorm."""

    def __init__(self, in_channels: int, out_channels: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.conv = TemporalConv(in_channels, out_channels)
        self.norm = nn.BatchNorm1d(out_channels)

    def forward(self, frames: Packed) -> Tensor:
        return normalize_channels(self.norm, mish(self.conv(frames.with_values(self.dropout(frames.values))).values))


def mix_joints(weights: Tensor, features: Tensor) -> Tensor:
    """``weights @ features`` for each frame. One matrix may serve all frames; ``matmul`` would then transpose them."""
    return torch.bmm(weights.expand(len(features), -1, -1), features)
