"""Convolution over time of each joint's features, for walks packed as (frames, joints, channels).

Kernels are (out, in, taps), with zeros beyond the ends of each walk. One tap makes it a linear layer.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mmgait_hf.ops import convolution, joint_kernels
from mmgait_hf.ops.matmul import LINE, ROWS, panel_lanes, round_up
from mmgait_hf.ops.simd import REGISTER_FLOATS
from mmgait_hf.ops.threads import empty_floats, kernel_threads, kernels_apply

Activation = Literal["relu", "mish"] | None
_ACTIVATION_CODES = {None: 0, "relu": joint_kernels.RELU, "mish": joint_kernels.MISH}


def strided_lengths(lengths: Sequence[int], stride: int) -> tuple[int, ...]:
    return tuple((length + stride - 1) // stride for length in lengths)


def activate(values: Tensor, residual: Tensor | None, activation: Activation) -> Tensor:
    values = values if residual is None else values + residual
    return getattr(F, activation)(values) if activation else values


def convolve_plainly(values: Tensor, lengths: Sequence[int], kernel: Tensor, bias: Tensor, stride: int = 1) -> Tensor:
    """The differentiable convolution, for any device."""
    reach = kernel.shape[2] // 2

    def convolve(walks: Tensor) -> Tensor:
        convolved = convolution.convolve_plainly(walks.permute(0, 3, 1, 2), kernel[..., None], bias, (stride, 1))
        return convolved.permute(0, 2, 3, 1).flatten(0, 1)

    def rows(starts: np.ndarray, counts: Sequence[int]) -> Tensor:
        return torch.from_numpy(_rows(starts, counts)).to(values.device, non_blocking=True)

    if reach == 0 and stride == 1:
        return F.linear(values, kernel[..., 0], bias)
    if all(length == lengths[0] for length in lengths):
        return convolve(values.unflatten(0, (len(lengths), -1)))
    # Ragged walks become one long walk, with enough zeros between them that none reads the next.
    slots = np.cumsum([0, *strided_lengths([length + reach for length in lengths], stride)])
    spaced = values.new_zeros(slots[-1] * stride, *values.shape[1:])
    spaced.index_copy_(0, rows(slots[:-1] * stride, lengths), values)
    return convolve(spaced[None])[rows(slots[:-1], strided_lengths(lengths, stride))]


def can_fuse(values: Tensor, kernel: Tensor) -> bool:
    suits_kernel = REGISTER_FLOATS > 0 and values.shape[1] > ROWS
    return suits_kernel and not torch.is_grad_enabled() and kernels_apply(values, kernel)


def convolve_fused(
    values: Tensor,
    lengths: Sequence[int],
    kernel: Tensor,
    scale: Tensor,
    shift: Tensor,
    stride: int = 1,
    residual: Tensor | None = None,
    activation: Activation = None,
) -> Tensor:
    """``activate(convolution * scale + shift, residual, activation)`` in one pass, where ``can_fuse``.

    These layers are small and every batch has a new shape, so oneDNN would spend most of its time compiling.
    """
    out_channels, in_channels, taps = kernel.shape
    spans = _spans(tuple(lengths), stride)
    shape = (len(spans), values.shape[1], out_channels)
    fits = values.shape[::2] == (sum(lengths), in_channels) and len(scale) == len(shift) == out_channels
    if not fits or (residual is not None and residual.shape != shape):  # the kernel checks no index
        raise ValueError(f"Features {list(values.shape)}, their lengths and residual do not fit {list(kernel.shape)}.")

    columns = round_up(out_channels, LINE)
    lanes = panel_lanes(columns)
    panels = empty_floats(columns // len(lanes), taps, in_channels, len(lanes))
    joint_kernels.pack_panels(_array(kernel), _array(scale), panels)
    out = empty_floats(*shape)
    added = np.empty((0, 0, 0), np.float32) if residual is None else _array(residual)
    with kernel_threads() as threads:
        code = _ACTIVATION_CODES[activation]
        joint_kernels.convolve(_array(values), spans, panels, _array(shift), added, code, out, threads, lanes)
    return torch.from_numpy(out)


def mix_joints(weights: Tensor, values: Tensor) -> Tensor:
    """Each joint's weighted sums of all joints, side by side as channels.

    ``weights`` is (frames or 1, joints * sums, joints).
    """
    frames, joints, channels = values.shape
    if not can_fuse(values, weights) or weights.shape[::2] not in ((1, joints), (frames, joints)):
        return torch.bmm(weights.expand(frames, -1, -1), values).view(frames, joints, -1)
    out = empty_floats(frames, weights.shape[1], channels)
    with kernel_threads() as threads:
        joint_kernels.mix(_array(weights), _array(values), out, threads, panel_lanes(round_up(channels, LINE)))
    return torch.from_numpy(out).view(frames, joints, -1)


@lru_cache(maxsize=16)
def _spans(lengths: tuple[int, ...], stride: int) -> np.ndarray:
    ends, counts = np.cumsum([0, *lengths]), strided_lengths(lengths, stride)
    return np.stack([np.repeat(ends[:-1], counts), _rows(ends[:-1], counts, stride), np.repeat(ends[1:], counts)], 1)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _rows(starts: np.ndarray, counts: Sequence[int], step: int = 1) -> np.ndarray:
    """``counts[i]`` rows from each ``starts[i]``."""
    firsts = np.cumsum([0, *counts])
    return np.repeat(starts - step * firsts[:-1], counts) + step * np.arange(firsts[-1])
