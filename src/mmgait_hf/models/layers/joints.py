"""The elementary layers of pose models. Features are (frames, joints, channels), packed along frames."""

import torch
from torch import Tensor, nn

from mmgait_hf.ops.joint_convolution import (
    Activation,
    activate,
    can_fuse,
    convolve_fused,
    convolve_plainly,
    strided_lengths,
)
from mmgait_hf.processing.packed import Packed

TEMPORAL_REACH = 4
"""How many frames a temporal convolution reads on each side."""


def convolve_joints(
    frames: Packed,
    kernel: Tensor,
    bias: Tensor,
    norm: nn.BatchNorm1d | None = None,
    activation: Activation = None,
    residual: Tensor | None = None,
    stride: int = 1,
) -> Packed:
    """Convolution over time, BatchNorm, a residual and an activation; when inferring on a CPU, in one kernel."""
    if can_fuse(frames.values, kernel) and not (norm and norm.training):
        scale, shift = _fold(bias, norm)
        values = convolve_fused(frames.values, frames.lengths, kernel, scale, shift, stride, residual, activation)
    else:
        values = convolve_plainly(frames.values, frames.lengths, kernel, bias, stride)
        values = activate(normalize_channels(norm, values) if norm else values, residual, activation)
    return Packed(values, strided_lengths(frames.lengths, stride))


def _fold(bias: Tensor, norm: nn.BatchNorm1d | None) -> tuple[Tensor, Tensor]:
    if norm is None:
        return torch.ones_like(bias), bias
    assert norm.running_mean is not None and norm.running_var is not None
    scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    return scale, torch.addcmul(norm.bias, bias - norm.running_mean, scale)


class JointUnit(nn.Module):
    """``convolve_joints`` with its weights. Unless it is ``temporal``, it is a linear map of each joint."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        activation: Activation = None,
        *,
        temporal: bool = False,
        stride: int = 1,
        norm: bool = True,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv1d(in_channels, out_channels, 1 + 2 * TEMPORAL_REACH * temporal)
        self.norm = nn.BatchNorm1d(out_channels) if norm else None
        self.activation, self.stride = activation, stride

    def forward(self, frames: Packed, residual: Tensor | None = None) -> Packed:
        assert self.conv.bias is not None
        kernel, bias = self.conv.weight, self.conv.bias
        return convolve_joints(frames, kernel, bias, self.norm, self.activation, residual, self.stride)


class MishUnit(nn.Module):
    """Dropout, a convolution, Mish, and only then BatchNorm."""

    def __init__(self, in_channels: int, out_channels: int, *, temporal: bool = False, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.unit = JointUnit(in_channels, out_channels, "mish", temporal=temporal, norm=False)
        self.norm = nn.BatchNorm1d(out_channels)

    def forward(self, frames: Packed) -> Packed:
        hidden = self.unit(frames.with_values(self.dropout(frames.values)))
        return hidden.with_values(normalize_channels(self.norm, hidden.values))


def shortcut(in_channels: int, out_channels: int, stride: int = 1) -> nn.Module:
    keeps_shape = in_channels == out_channels and stride == 1
    return nn.Identity() if keeps_shape else JointUnit(in_channels, out_channels, stride=stride)


def normalize_channels(norm: nn.Module, features: Tensor) -> Tensor:
    """Apply a ``BatchNorm1d`` whose statistics all joints share."""
    return norm(features.flatten(0, 1)).view_as(features)


def normalize_joints(norm: nn.Module, features: Tensor) -> Tensor:
    """Apply a ``BatchNorm1d`` with statistics for each channel of each joint."""
    return norm(features.flatten(1)).view_as(features)


def dot_products(first: Tensor, second: Tensor) -> Tensor:
    """``first @ second.mT``, for attention. Products of pixel coordinates overflow float16, so that is widened."""
    return first.float() @ second.float().mT if first.dtype == torch.float16 else first @ second.mT


def join_channels(*batches: Packed) -> Packed:
    return batches[0].with_values(torch.cat([batch.values for batch in batches], -1))
