"""A 1x1 convolution, BatchNorm in training and the maximum over neighbours, without storing the convolution.

BatchNorm is monotonic in each channel, so only each centre's extreme needs it. And the convolution is
linear, so the statistics of its output follow from the mean and covariance of its input, which is narrower.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn
from torch.nn import functional as F

from mmgait_hf.ops.grouping import as_maps, as_rows
from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.threads import empty_floats, kernel_threads, kernels_apply

_CHUNK_VALUES = 2**20  # the convolution's output is visited while it is in cache


def can_fuse(maps: Tensor, norm: nn.Module | None) -> bool:
    """Whether ``fused_neighbour_max`` applies. A synchronised or frozen BatchNorm has other statistics."""
    is_usual = type(norm) is nn.BatchNorm2d and norm.training and norm.momentum is not None
    return is_usual and kernels_apply(maps) and maps.numel() > maps.shape[1]


def plain_neighbour_max(pairs: Tensor) -> Tensor:
    """From (centres, neighbours, channels) to (centres, channels)."""
    return pairs.max(1).values if pairs.requires_grad else pairs.amax(1)


def fused_neighbour_max(pairs: Tensor, conv: Any, norm: Any) -> Tensor:
    """``plain_neighbour_max`` of what ``conv`` and ``norm`` make of ``pairs``."""
    weight = conv.weight.flatten(1)
    signs = torch.where(norm.weight < 0, -1.0, 1.0)  # a negative scale turns the minimum into the maximum
    maxima, input_mean, covariance = _MaximaAndMoments.apply(pairs, weight * signs[:, None])
    mean = F.linear(input_mean, weight, conv.bias)
    variance = ((weight @ covariance) * weight).sum(1).clamp_min(0)
    with torch.no_grad():
        count = pairs.shape[:2].numel()
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
        norm.num_batches_tracked += 1
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return torch.addcmul(norm.bias + (conv.bias - mean) * scale, maxima, signs * scale)


class _MaximaAndMoments(torch.autograd.Function):
    """Each centre's maxima of ``weight @ pair``, and the mean and covariance of all pairs."""

    @staticmethod
    def forward(ctx: Any, pairs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        pairs = pairs.contiguous()
        centres, neighbours, channels = pairs.shape
        maxima = pairs.new_empty(centres, len(weight))
        winners = torch.empty_like(maxima, dtype=torch.int32)
        mean, products = pairs.mean((0, 1)), torch.zeros(channels, channels, dtype=torch.float64)
        ctx.chunk = max(_CHUNK_VALUES // (neighbours * len(weight)), 1)
        for chunk, *results in zip(*(whole.split(ctx.chunk) for whole in (pairs, maxima, winners)), strict=True):
            with kernel_threads():
                _find_maxima(_multiply(chunk, weight).contiguous().numpy(), *(result.numpy() for result in results))
            centred = chunk.flatten(0, 1) - mean
            products += centred.T @ centred
        ctx.save_for_backward(pairs, weight, mean, winners)
        return maxima, mean, (products / (centres * neighbours)).float()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, for_maxima: Tensor, for_mean: Tensor, for_covariance: Tensor) -> tuple[Tensor, Tensor]:
        pairs, weight, mean, winners = ctx.saved_tensors
        count, for_pairs = pairs.shape[:2].numel(), torch.from_numpy(empty_floats(*pairs.shape))
        mixing = (for_covariance + for_covariance.T) / count
        offset = for_mean / count - mixing @ mean
        for chunk, result in zip(pairs.split(ctx.chunk), for_pairs.split(ctx.chunk), strict=True):
            result.copy_(_multiply(chunk, mixing, offset))
        arrays = pairs.detach().numpy(), weight.detach().numpy(), winners.numpy(), for_maxima.contiguous().numpy()
        with kernel_threads() as threads:
            for_weight = np.zeros((threads, *weight.shape), np.float32)
            _reward_winners(*arrays, for_pairs.numpy(), for_weight)
        return for_pairs, torch.from_numpy(for_weight.sum(0))


def _multiply(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear``, as a convolution, which PyTorch runs twice as fast on AMD processors."""
    return as_rows(F.conv2d(as_maps(rows), weight[..., None, None], bias), *rows.shape[:-1])


@jit(parallel=True)
def _find_maxima(values: np.ndarray, maxima: np.ndarray, winners: np.ndarray) -> None:
    for centre in prange(len(values)):
        for channel in range(values.shape[2]):
            maxima[centre, channel], winners[centre, channel] = values[centre, 0, channel], 0
        for slot in range(1, values.shape[1]):
            for channel in range(values.shape[2]):
                value, best, winner = values[centre, slot, channel], maxima[centre, channel], winners[centre, channel]
                maxima[centre, channel] = value if value > best else best
                winners[centre, channel] = np.int32(slot) if value > best else winner


@jit(parallel=True)
def _reward_winners(
    pairs: np.ndarray,
    weight: np.ndarray,
    winners: np.ndarray,
    gradient: np.ndarray,
    for_pairs: np.ndarray,
    for_weight: np.ndarray,
) -> None:
    """Add the gradient of the maxima, which reaches one neighbour for each centre and output channel."""
    threads = len(for_weight)
    for thread in prange(threads):
        for centre in range(np.intp(thread) * len(pairs) // threads, (np.intp(thread) + 1) * len(pairs) // threads):
            for output in range(len(weight)):
                slot, error = winners[centre, output], gradient[centre, output]
                if error != 0:
                    for channel in range(weight.shape[1]):
                        for_pairs[centre, slot, channel] += error * weight[output, channel]
                        for_weight[thread, output, channel] += error * pairs[centre, slot, channel]
