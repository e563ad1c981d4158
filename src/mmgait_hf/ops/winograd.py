"""3x3 convolution on the CPU with a quarter of the multiplications, forward and backward.

Winograd's F(4x4, 3x3) computes a 4x4 tile of output as ``A'[(G w G') * (B' x B)]A`` from the 6x6 patch ``x`` around it.
Summed over channels, the 36 element-wise products become 36 matrix products. The plain version is ``F.conv2d``.
"""

import threading
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from mmgait_hf.ops.matmul import LINE, ROWS, finishing_terms, panel_lanes, round_up
from mmgait_hf.ops.simd import REGISTER_FLOATS
from mmgait_hf.ops.threads import empty_floats, empty_maps, kernel_threads, pixels_of
from mmgait_hf.ops.winograd_kernels import convolve_blocks, correlate_blocks

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
WEIGHT_TRANSFORM = torch.from_numpy(np.kron(_G, _G).astype(np.float32))
BLOCK_TILES = 48
"""Few enough to stay in cache, and enough to pay for streaming the weights."""

_scratch = threading.local()


def wins(maps: Tensor, kernel: Tensor, stride: int) -> bool:
    """Whether Winograd applies here and beats PyTorch. The number of frames has no say, so a batch changes nothing."""
    out_channels, in_channels, *size = kernel.shape
    height, width = maps.shape[2:]
    fills_tiles = 2.5 * height * width >= round_up(height, 4) * round_up(width, 4)
    fills_vectors = in_channels % LINE == out_channels % LINE == 0
    return bool(REGISTER_FLOATS) and size == [3, 3] and stride == 1 and fills_tiles and fills_vectors


def transform_weights(kernel: Tensor) -> np.ndarray:
    """``G w G'`` for every pair of channels, in the order that the kernel reads: (36, panels, in, lanes)."""
    width = len(panel_lanes(len(kernel)))
    taps = rearrange(kernel.detach(), "(panel lane) c h w -> (h w) panel c lane", lane=width)
    weights = empty_floats(36, *taps.shape[1:])
    torch.mm(WEIGHT_TRANSFORM, taps.reshape(9, -1), out=torch.from_numpy(weights).view(36, -1))
    return weights


def convolve_transformed(
    maps: Tensor, weights: np.ndarray, bias: Tensor | None = None, residual: Tensor | None = None, slope: float = 1.0
) -> Tensor:
    """Convolve, add the bias and residual, and scale what is negative by ``slope``. No gradients."""
    frames, channels, height, width = maps.shape
    out_channels = weights.shape[1] * weights.shape[3]
    out = empty_maps(frames, out_channels, height, width)
    terms = finishing_terms(channels, weights.shape[2], out, bias, residual, slope)
    with kernel_threads() as threads:
        plan = _plan(maps, out_channels, threads, BLOCK_TILES)
        convolve_blocks(pixels_of(maps), weights, terms, pixels_of(out), *plan, panel_lanes(out_channels))
    return out


def kernel_gradient(maps: Tensor, gradient: Tensor) -> Tensor:
    """The gradient of the 3x3 kernel, given that of the output."""
    channels, out_channels = maps.shape[1], gradient.shape[1]
    with kernel_threads() as threads:
        # Each block reads and writes all the sums, so wide layers take larger blocks.
        plan = _plan(maps, out_channels, threads, max(BLOCK_TILES, min(channels, out_channels) // 2))
        sums = empty_floats(threads, 36, round_up(channels, ROWS), out_channels)
        correlate_blocks(pixels_of(maps), pixels_of(gradient), *plan, sums, panel_lanes(out_channels))
    taps = WEIGHT_TRANSFORM.T.repeat(1, threads) @ torch.from_numpy(sums).view(threads * 36, -1)
    return rearrange(taps.view(3, 3, -1, out_channels)[:, :, :channels], "h w c out -> out c h w").contiguous()


class WinogradConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        ctx.save_for_backward(maps, kernel)
        return convolve_transformed(maps, transform_weights(kernel), bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, kernel = ctx.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        for_maps, for_kernel, for_bias = ctx.needs_input_grad
        return (
            convolve_transformed(gradient, transform_weights(kernel.flip(2, 3).transpose(0, 1))) if for_maps else None,
            kernel_gradient(maps, gradient) if for_kernel else None,
            gradient.sum((0, 2, 3)) if for_bias else None,
        )


def _plan(maps: Tensor, out_channels: int, threads: int, block: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Block bounds that share the tiles evenly, and each thread's planes for the input and output channels."""
    frames, channels, height, width = maps.shape
    groups = -(-(tiles := frames * -(-height // 4) * -(-width // 4)) // ROWS)
    blocks = round_up(-(-groups * ROWS // block), threads)
    bounds = np.minimum(np.arange(blocks + 1) * groups // blocks * ROWS, tiles)
    rows = round_up(int(np.diff(bounds).max()), ROWS)
    sizes = [threads * 36 * (rows * (count + LINE) + LINE) for count in (channels, out_channels)]
    if len(getattr(_scratch, "memory", ())) < sum(sizes):
        _scratch.memory = empty_floats(sum(sizes))
        _scratch.memory.fill(0)
    inputs, outputs, _ = np.split(_scratch.memory, np.cumsum(sizes))
    return bounds, inputs.reshape(threads, 36, -1), outputs.reshape(threads, 36, -1)
