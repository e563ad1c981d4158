"""Laying out each centre's neighbours for the layers that treat each such pair alone."""

from math import gcd
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.neighbours import take_points
from mmgait_hf.ops.threads import empty_floats, kernel_threads, kernels_apply

_FAST_BATCH = 16  # on one thread, PyTorch gives a 1x1 convolution of fewer images to a far slower routine


def as_maps(rows: Tensor) -> Tensor:
    """A view of (..., channels) as channels-last feature maps, in the shape that 1x1 convolutions are fastest on."""
    return rows.reshape(gcd(rows.shape[:-1].numel(), _FAST_BATCH), -1, 1, rows.shape[-1]).permute(0, 3, 1, 2)


def as_rows(maps: Tensor, *leading: int) -> Tensor:
    """The inverse of ``as_maps``: (*leading, channels)."""
    return maps.permute(0, 2, 3, 1).reshape(*leading, maps.shape[1])


def group_differences(points: Tensor, centres: Tensor, nearest: Tensor) -> Tensor:
    """(frames, centres, neighbours, channels): the ``nearest`` rows of ``points``, minus their row of ``centres``."""
    if kernels_apply(points, centres):
        return _GroupDifferences.apply(points, centres, nearest)
    return plain_group_differences(points, centres, nearest)


def plain_group_differences(points: Tensor, centres: Tensor, nearest: Tensor) -> Tensor:
    return take_points(points, nearest) - centres[:, :, None]


class _GroupDifferences(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, points: Tensor, centres: Tensor, nearest: Tensor) -> Tensor:
        ctx.nearest, ctx.shapes = nearest.numpy(), (points.shape, centres.shape)
        pairs = empty_floats(*nearest.shape, points.shape[2])
        with kernel_threads():
            _subtract(points.detach().numpy(), centres.detach().numpy(), ctx.nearest, pairs)
        return torch.from_numpy(pairs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        for_points, for_centres = map(gradient.new_zeros, ctx.shapes)
        with kernel_threads():
            _distribute(gradient.contiguous().numpy(), ctx.nearest, for_points.numpy(), for_centres.numpy())
        return for_points, for_centres, None


@jit(parallel=True)
def _subtract(points: np.ndarray, centres: np.ndarray, nearest: np.ndarray, pairs: np.ndarray) -> None:
    for frame in prange(len(pairs)):
        for centre in range(pairs.shape[1]):
            for slot in range(pairs.shape[2]):
                point, pair = nearest[frame, centre, slot], pairs[frame, centre, slot]
                for channel in range(len(pair)):
                    pair[channel] = points[frame, point, channel] - centres[frame, centre, channel]


@jit(parallel=True)
def _distribute(gradient: np.ndarray, nearest: np.ndarray, for_points: np.ndarray, for_centres: np.ndarray) -> None:
    for frame in prange(len(gradient)):
        for centre in range(gradient.shape[1]):
            for slot in range(gradient.shape[2]):
                point = nearest[frame, centre, slot]
                for channel in range(gradient.shape[3]):
                    for_points[frame, point, channel] += gradient[frame, centre, slot, channel]
                    for_centres[frame, centre, channel] -= gradient[frame, centre, slot, channel]
