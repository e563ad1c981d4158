# mypy: allow-untyped-defs
"""The matrix product inside the convolution kernels.

It is our own because it must run on blocks that are still in cache, from inside a kernel; and on AMD processors
PyTorch's ``bmm`` reaches less than half the speed of its convolutions, which would undo what Winograd saves.
"""

from numba import njit

from mmgait_hf.ops.simd import REGISTER_FLOATS, lanes, load, load_scalar, prefetch, store, zeros

ROWS = 6
"""Rows of the product that stay in registers at once."""
LINE = 16
"""Floats in a cache line."""


def panel_lanes(columns: int) -> tuple[bool, ...]:
    """The widest panel that divides ``columns`` and leaves registers for ``ROWS`` sums."""
    widths = (64, 32, 16) if REGISTER_FLOATS == 16 else (16,)
    return lanes(next(width for width in widths if columns % width == 0))


@njit(nogil=True, cache=True, error_model="numpy", _nrt=False)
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
