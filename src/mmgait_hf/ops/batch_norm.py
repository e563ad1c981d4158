"""BatchNorm, residual and activation as one step.

In training on the CPU they take two passes over memory each way instead of five. The sums are kept in float64:
PyTorch's float32 sums over channels-last silhouettes, which are nearly constant, are off by one part in 10,000.
"""

from math import gcd
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from mmgait_hf.ops.activation import activate
from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.threads import empty_maps, kernel_threads, kernels_apply, pixels_of

MIN_ROW = 256
"""Narrow layers put several pixels in a row, so that loops over a row are long enough to vectorise."""


def normalize_and_activate(maps: Tensor, norm: nn.BatchNorm2d, residual: Tensor | None, slope: float | None) -> Tensor:
    """``activate(norm(maps), residual, slope)``."""
    is_usual = type(norm) is nn.BatchNorm2d and norm.affine and norm.track_running_stats and norm.momentum is not None
    if not (is_usual and norm.training and kernels_apply(maps, norm.weight) and maps.numel() > maps.shape[1]):
        return activate(norm(maps), residual, slope)
    if residual is not None:
        residual = residual.expand_as(maps)  # the kernels check no bounds
    return _TrainingBatchNorm.apply(maps, norm.weight, norm.bias, residual, norm, 1.0 if slope is None else slope)


class _Rows:
    """Maps as 2D arrays whose rows hold whole pixels, and per-channel numbers to match."""

    def __init__(self, maps: Tensor) -> None:
        self.channels = maps.shape[1]
        self.pixels = maps.numel() // self.channels
        self.repeats = gcd(self.pixels, 1 << max(MIN_ROW // self.channels - 1, 0).bit_length())

    def of(self, maps: Tensor | None) -> np.ndarray:
        return (np.empty(0, np.float32) if maps is None else pixels_of(maps)).reshape(-1, self.repeats * self.channels)

    def spread(self, *per_channel: np.ndarray) -> np.ndarray:
        return np.tile(np.array(per_channel, np.float32), self.repeats)

    def totals(self, sums: np.ndarray) -> np.ndarray:
        """From (threads, 2, row) to (2, channels)."""
        return sums.reshape(len(sums), 2, self.repeats, self.channels).sum((0, 2))


class _TrainingBatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor, residual: Tensor | None, norm: Any, slope: float
    ) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        rows, out = _Rows(maps), empty_maps(*maps.shape)
        with kernel_threads() as threads:
            mean, mean_square = rows.totals(_moments(rows.of(maps), threads)) / rows.pixels
            variance = np.maximum(mean_square - mean**2, 0)
            inverse_std = (variance + norm.eps) ** -0.5
            terms = rows.spread(mean, weight.detach().numpy() * inverse_std, bias.detach().numpy())
            _normalize(rows.of(maps), terms, rows.of(residual), np.float32(slope), rows.of(out))
        norm.running_mean.lerp_(torch.from_numpy(mean).float(), norm.momentum)
        norm.running_var.lerp_(torch.from_numpy(variance * rows.pixels / (rows.pixels - 1)).float(), norm.momentum)
        norm.num_batches_tracked += 1
        ctx.save_for_backward(maps, weight, None if slope == 1 else out)
        ctx.statistics, ctx.slope = (mean, inverse_std), np.float32(slope)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, weight, out = ctx.saved_tensors
        (mean, inverse_std), rows = ctx.statistics, _Rows(maps)
        for_maps, for_residual = empty_maps(*maps.shape), empty_maps(*maps.shape) if ctx.needs_input_grad[3] else None
        arrays = rows.of(maps), rows.of(maps if out is None else out), rows.of(gradient), ctx.slope
        with kernel_threads() as threads:
            for_bias, covariance = rows.totals(_gradient_sums(*arrays, rows.spread(mean)[0], threads))
            for_weight = covariance * inverse_std
            scale = weight.detach().numpy() * inverse_std
            terms = rows.spread(mean, scale, for_bias / rows.pixels, for_weight * inverse_std / rows.pixels)
            _input_gradient(*arrays, terms, rows.of(for_maps), rows.of(for_residual))
        return (
            for_maps,
            torch.from_numpy(for_weight).float(),
            torch.from_numpy(for_bias).float(),
            for_residual,
            None,
            None,
        )


@jit(parallel=True)
def _moments(values: np.ndarray, threads: int) -> np.ndarray:
    sums = np.empty((threads, 2, values.shape[1]))
    for thread in prange(threads):
        first, second = np.zeros(values.shape[1]), np.zeros(values.shape[1])
        for row in range(np.intp(thread) * len(values) // threads, (np.intp(thread) + 1) * len(values) // threads):
            pixels = values[row]
            for column in range(len(pixels)):
                value = np.float64(pixels[column])
                first[column] += value
                second[column] += value * value
        for column in range(len(first)):
            sums[thread, 0, column], sums[thread, 1, column] = first[column], second[column]
    return sums


@jit(parallel=True)
def _normalize(values: np.ndarray, terms: np.ndarray, residual: np.ndarray, slope: np.float32, out: np.ndarray) -> None:
    for row in prange(len(values)):
        for column in range(values.shape[1]):
            value = (values[row, column] - terms[0, column]) * terms[1, column] + terms[2, column]
            if len(residual):
                value += residual[row, column]
            out[row, column] = value * slope if value < 0 else value


@jit(parallel=True)
def _gradient_sums(
    values: np.ndarray, out: np.ndarray, gradient: np.ndarray, slope: float, mean: np.ndarray, threads: int
) -> np.ndarray:
    sums = np.empty((threads, 2, values.shape[1]))
    for thread in prange(threads):
        first, second = np.zeros(values.shape[1]), np.zeros(values.shape[1])
        for row in range(np.intp(thread) * len(values) // threads, (np.intp(thread) + 1) * len(values) // threads):
            pixels, results, errors = values[row], out[row], gradient[row]
            for column in range(len(pixels)):
                error = errors[column] * (np.float32(1) if results[column] > 0 else slope)
                first[column] += error
                second[column] += error * (pixels[column] - mean[column])
        for column in range(len(first)):
            sums[thread, 0, column], sums[thread, 1, column] = first[column], second[column]
    return sums


@jit(parallel=True)
def _input_gradient(
    values: np.ndarray,
    out: np.ndarray,
    gradient: np.ndarray,
    slope: float,
    terms: np.ndarray,
    for_values: np.ndarray,
    for_residual: np.ndarray,
) -> None:
    for row in prange(len(values)):
        for column in range(values.shape[1]):
            error = gradient[row, column] * (np.float32(1) if out[row, column] > 0 else slope)
            centred = values[row, column] - terms[0, column]
            for_values[row, column] = (error - terms[2, column] - centred * terms[3, column]) * terms[1, column]
            if len(for_residual):
                for_residual[row, column] = error
