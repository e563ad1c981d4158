# mypy: allow-untyped-defs
"""Any convolution on the CPU as a matrix product of patches, for inference where Winograd does not apply.

It multiplies no faster than PyTorch's, but finishes each pixel while it is in cache, lays its weights out only once,
and writes to huge pages. The plain version is ``F.conv2d``.
"""

import numpy as np
from einops import rearrange
from numba import prange
from torch import Tensor

from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.matmul import LINE, ONE_LINE, finish_pixel, finishing_terms, multiply_panel, panel_lanes
from mmgait_hf.ops.simd import REGISTER_FLOATS, inner_loop, load, load_scalar, store, zeros
from mmgait_hf.ops.threads import empty_floats, empty_maps, kernel_threads, pixels_of

BLOCK_PIXELS = 96
BLOCK_DEPTH = 384
"""So much of a panel of weights stays in the second-level cache beside the patches."""


def wins(kernel: Tensor) -> bool:
    return bool(REGISTER_FLOATS) and len(kernel) % (2 * LINE) == 0


def arrange_weights(kernel: Tensor) -> np.ndarray:
    """The kernel in the order that the loops read: (panels, height, width, in, lanes)."""
    taps = rearrange(kernel.detach(), "(panel lane) c h w -> panel h w c lane", lane=len(panel_lanes(len(kernel))))
    weights = empty_floats(*taps.shape)
    weights[:] = taps.numpy()
    return weights


def convolve_arranged(
    maps: Tensor, weights: np.ndarray, stride: int, bias: Tensor | None, residual: Tensor | None, slope: float
) -> Tensor:
    """Convolve, add the bias and residual, and scale what is negative by ``slope``. No gradients."""
    frames, channels, height, width = maps.shape
    out_channels, depth = len(weights) * weights.shape[-1], weights[0, ..., 0].size
    out = empty_maps(frames, out_channels, -(-height // stride), -(-width // stride))
    terms = finishing_terms(channels, weights.shape[3], out, bias, residual, slope)
    with kernel_threads() as threads:
        patches = empty_floats(threads, BLOCK_PIXELS, depth + LINE)
        products = empty_floats(threads, BLOCK_PIXELS, out_channels + LINE)
        _convolve(pixels_of(maps), weights, stride, terms, pixels_of(out), patches, products, panel_lanes(out_channels))
    return out


@inner_loop
def _gather_patches(maps, weights, stride, out, first, count, patches):
    size, out_shape = weights.shape[1:3], out.shape
    _, height, width, channels = maps.shape
    for row in range(count):
        pixel = first + row
        frame, y, x = pixel // (out_shape[1] * out_shape[2]), pixel // out_shape[2] % out_shape[1], pixel % out_shape[2]
        top, left, to = y * stride - size[0] // 2, x * stride - size[1] // 2, 0
        for y in range(top, top + size[0]):
            at, run = ((frame * height + y) * width + left) * channels, size[1] * channels
            if run <= LINE and 0 <= y < height and 0 <= left <= width - size[1] and at + LINE <= maps.size:
                # A first layer's row of taps fits one vector. The next row overwrites what it carries beyond them.
                store(patches, row * patches.shape[1] + to, load(maps, at, ONE_LINE))
                to += run
                continue
            for x in range(left, left + size[1]):
                inside, at = (0 <= y < height) & (0 <= x < width), ((frame * height + y) * width + x) * channels
                if channels % LINE:
                    for channel in range(channels):
                        patches[row, to + channel] = load_scalar(maps, at + channel) if inside else 0
                else:
                    for channel in range(0, channels, LINE):
                        values = load(maps, at + channel, ONE_LINE) if inside else zeros(ONE_LINE)
                        store(patches, row * patches.shape[1] + to + channel, values)
                to += channels


@inner_loop
def _multiply_block(patches, weights, count, products, width):
    depth = patches.shape[1] - LINE
    for panel in range(len(weights)):
        for start in range(0, depth, BLOCK_DEPTH):
            left_at, right_at = (start, patches.shape[1], 1), ((panel * depth + start) * len(width), len(width))
            out_at, steps = (panel * len(width), products.shape[1]), min(BLOCK_DEPTH, depth - start)
            multiply_panel(patches, left_at, weights, right_at, products, out_at, count, steps, start > 0, width)


@inner_loop
def _finish_block(products, first, count, terms, out):
    channels = out.shape[3]
    for row in range(count):
        for channel in range(0, channels, LINE):
            pixel = load(products, row * products.shape[1] + channel, ONE_LINE)
            finish_pixel(pixel, terms, channel, out, (first + row) * channels + channel)


@jit(parallel=True)
def _convolve(maps, weights, stride, terms, out, patches, products, width):
    threads, pixels = len(patches), out.size // out.shape[3]
    bias, residual, slope = terms
    for thread in prange(threads):
        stop = (np.intp(thread) + 1) * pixels // threads
        for first in range(np.intp(thread) * pixels // threads, stop, BLOCK_PIXELS):
            count = min(BLOCK_PIXELS, stop - first)
            _gather_patches(maps, weights, stride, out, first, count, patches[thread])
            _multiply_block(patches[thread], weights, count, products[thread], width)
            _finish_block(products[thread], first, count, (bias, residual, slope), out)
