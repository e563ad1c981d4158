# mypy: allow-untyped-defs
"""The matrix product inside the convolution kernels, and how they finish a pixel.

The product is our own because it must run on blocks that are still in cache, from inside a kernel; and on AMD
processors PyTorch's ``bmm`` reaches less than half the speed of its convolutions, which would undo what Winograd saves.
"""

import numpy as np
from numba import njit
from torch import Tensor

from mmgait_hf.ops.simd import REGISTER_FLOATS, inner_loop, lanes, leaky_relu, load, load_scalar, prefetch, store, zeros
from mmgait_hf.ops.threads import pixels_of

ROWS = 6
"""Rows of the product that stay in registers at once."""
LINE = 16
"""Floats in a cache line."""
ONE_LINE = lanes(LINE)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def panel_lanes(columns: int) -> tuple[bool, ...]:
    """The widest panel that divides ``columns`` and leaves registers for ``ROWS`` sums."""
    widths = (64, 32, 16) if REGISTER_FLOATS == 16 else (16,)
    return lanes(next(width for width in widths if columns % width == 0))


@inner_loop
def multiply_panel(left, left_at, right, right_at, out, out_at, rows, depth, accumulate, width):
    """``out (+)= left @ right``, where ``right`` is one vector wide and ``rows`` is rounded up to ``ROWS``.

    ``left_at`` is (offset, row stride, column stride); ``right_at`` and ``out_at`` are (offset, row stride).
    """
    (left_start, row_step, column_step), (right_start, right_step), (out_start, out_step) = left_at, right_at, out_at
    # What follows this panel in memory is the next one. Fetching it gradually hides the wait for large weights.
    ahead, ahead_step = right_start + depth * right_step, min(len(width) * ROWS // rows + 1, LINE)
    for row in range(0, rows, ROWS):
        s0 = s1 = s2 = s3 = s4 = s5 = zeros(width)
        for k in range(depth):
            at = left_start + row * row_step + k * column_step
            factors = load(right, right_start + k * right_step, width)
            prefetch(right, ahead)
            ahead += ahead_step
            s0 = s0 + load_scalar(left, at) * factors
            s1 = s1 + load_scalar(left, at + row_step) * factors
            s2 = s2 + load_scalar(left, at + 2 * row_step) * factors
            s3 = s3 + load_scalar(left, at + 3 * row_step) * factors
            s4 = s4 + load_scalar(left, at + 4 * row_step) * factors
            s5 = s5 + load_scalar(left, at + 5 * row_step) * factors
        at = out_start + row * out_step
        _put(out, at, s0, accumulate, width)
        _put(out, at + out_step, s1, accumulate, width)
        _put(out, at + 2 * out_step, s2, accumulate, width)
        _put(out, at + 3 * out_step, s3, accumulate, width)
        _put(out, at + 4 * out_step, s4, accumulate, width)
        _put(out, at + 5 * out_step, s5, accumulate, width)


@njit(inline="always")
def _put(out, at, total, accumulate, width):
    store(out, at, total + load(out, at, width) if accumulate else total)


def finishing_terms(
    channels: int, expected_channels: int, out: Tensor, bias: Tensor | None, residual: Tensor | None, slope: float
) -> tuple[np.ndarray, np.ndarray, np.float32]:
    """What ``finish_pixel`` takes. The shapes are checked here, because the kernels check no bounds."""
    if channels != expected_channels:
        raise ValueError(f"The convolution takes {expected_channels} channels, but got {channels}.")
    return (
        np.zeros(out.shape[1], np.float32) if bias is None else bias.detach().expand(out.shape[1]).contiguous().numpy(),
        np.empty((0, 0, 0, 0), np.float32) if residual is None else pixels_of(residual.float().expand_as(out)),
        np.float32(slope),
    )


@njit(inline="always")
def finish_pixel(pixel, terms, channel, out, at):
    """Add the bias and residual to one line of channels, activate it and store it."""
    bias, residual, slope = terms
    pixel = pixel + load(bias, channel, ONE_LINE)
    if residual.size:
        pixel = pixel + load(residual, at, ONE_LINE)
    store(out, at, leaky_relu(pixel, slope))
