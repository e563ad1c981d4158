# mypy: allow-untyped-defs
"""The Numba loops of Winograd's F(4x4, 3x3) (Lavin and Gray, 2016); ``winograd.py`` explains and calls them.

Maps are (frames, height, width, channels). Scratch memory is 36 planes of (tiles, channels), one for each position in
a transformed tile; every row has a spare cache line, so that rows do not compete for the same cache sets.
Each thread takes a block of tiles from input to output while that block is in its cache.
"""

import numpy as np
from numba import njit, prange

from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.matmul import LINE, ONE_LINE, finish_pixel, multiply_panel
from mmgait_hf.ops.simd import inner_loop, load, store, zeros


@njit(inline="always")
def _spread_input(a, b, c, d, e, f):
    """B-transpose times six pixels."""
    odd, even, far_odd, far_even = d - 4 * b, e - 4 * c, d - b, e - c
    return 4 * a - 5 * c + e, even + odd, even - odd, far_even + 2 * far_odd, far_even - 2 * far_odd, 4 * b - 5 * d + f


@njit(inline="always")
def _gather_output(a, b, c, d, e, f):
    """A-transpose times six products."""
    near_sum, near_gap, far_sum, far_gap = b + c, b - c, d + e, d - e
    return a + near_sum + far_sum, near_gap + 2 * far_gap, near_sum + 4 * far_sum, near_gap + 8 * far_gap + f


@njit(inline="always")
def _spread_gradient(a, b, c, d):
    """A times four gradients."""
    near_even, near_odd, far_even, far_odd = a + c, b + d, a + 4 * c, 2 * b + 8 * d
    return a, near_even + near_odd, near_even - near_odd, far_even + far_odd, far_even - far_odd, d


@njit(inline="always")
def _load_six(array, at, step):
    return (
        load(array, at, ONE_LINE),
        load(array, at + step, ONE_LINE),
        load(array, at + 2 * step, ONE_LINE),
        load(array, at + 3 * step, ONE_LINE),
        load(array, at + 4 * step, ONE_LINE),
        load(array, at + 5 * step, ONE_LINE),
    )


@njit(inline="always")
def _store_all(array, at, step, vectors):
    for index in range(len(vectors)):
        store(array, at + index * step, vectors[index])


@njit(inline="always")
def _locate(maps, tile):
    """A tile's frame, and the row and column of its first output pixel."""
    down, across = (maps.shape[1] + 3) // 4, (maps.shape[2] + 3) // 4
    return tile // (down * across), tile // across % down * 4, tile % across * 4


@njit(inline="always")
def _offset(maps, frame, y, x):
    return ((frame * maps.shape[1] + y) * maps.shape[2] + x) * maps.shape[3]


@njit(inline="always")
def _pixel(maps, at, y, x):
    """The vector at ``at``, or zeros if pixel (y, x) lies outside the frame."""
    return load(maps, at, ONE_LINE) if (0 <= y < maps.shape[1]) & (0 <= x < maps.shape[2]) else zeros(ONE_LINE)


@inner_loop
def _spread_tiles(maps, first, count, planes, work, is_gradient):
    """Transform the 6x6 input patches of some tiles, or their 4x4 output gradients, into the planes."""
    channels, plane = maps.shape[3], planes.shape[1]
    size, border = (4, 0) if is_gradient else (6, 1)
    for tile in range(count):
        frame, top, left = _locate(maps, first + tile)
        top, x = top - border, left - border
        for channel in range(0, channels, LINE):
            for row in range(size):
                y = top + row
                at = _offset(maps, frame, y, x) + channel
                a, b = _pixel(maps, at, y, x), _pixel(maps, at + channels, y, x + 1)
                c, d = _pixel(maps, at + 2 * channels, y, x + 2), _pixel(maps, at + 3 * channels, y, x + 3)
                if is_gradient:
                    _store_all(work, row * 6 * LINE, LINE, _spread_gradient(a, b, c, d))
                else:
                    e, f = _pixel(maps, at + 4 * channels, y, x + 4), _pixel(maps, at + 5 * channels, y, x + 5)
                    _store_all(work, row * 6 * LINE, LINE, _spread_input(a, b, c, d, e, f))
            for column in range(6):
                a, b, c, d, e, f = _load_six(work, column * LINE, 6 * LINE)
                spread = _spread_gradient(a, b, c, d) if is_gradient else _spread_input(a, b, c, d, e, f)
                _store_all(planes, column * plane + tile * (channels + LINE) + channel, 6 * plane, spread)


@inner_loop
def _gather_tiles(planes, first, count, work, terms, out):
    """Transform the planes of products into 4x4 output pixels, and finish them."""
    _, height, width, channels = out.shape
    plane = planes.shape[1]
    for tile in range(count):
        frame, top, left = _locate(out, first + tile)
        for channel in range(0, channels, LINE):
            for column in range(6):
                a, b, c, d, e, f = _load_six(planes, column * plane + tile * (channels + LINE) + channel, 6 * plane)
                _store_all(work, column * LINE, 6 * LINE, _gather_output(a, b, c, d, e, f))
            for row in range(min(4, height - top)):
                a, b, c, d, e, f = _load_six(work, row * 6 * LINE, LINE)
                pixels = _gather_output(a, b, c, d, e, f)
                for column in range(4):
                    if left + column < width:
                        at = _offset(out, frame, top + row, left + column) + channel
                        finish_pixel(pixels[column], terms, channel, out, at)


@jit(parallel=True)
def convolve_blocks(maps, weights, terms, out, bounds, inputs, products, width):
    """``weights`` is (36, panels, in, lanes). Block i is tiles ``bounds[i]`` up to ``bounds[i + 1]``."""
    threads, channels, out_channels = len(inputs), maps.shape[3], out.shape[3]
    bias, residual, slope = terms
    for thread in prange(threads):
        spread, product, work = inputs[thread], products[thread], np.empty(36 * LINE, np.float32)
        blocks = (len(bounds) - 1) // threads
        for block in range(np.intp(thread) * blocks, (np.intp(thread) + 1) * blocks):
            first, count = bounds[block], bounds[block + 1] - bounds[block]
            if count == 0:
                continue
            _spread_tiles(maps, first, count, spread, work, False)
            for position in range(36):
                for column in range(0, out_channels, len(width)):
                    left_at = position * spread.shape[1], channels + LINE, 1
                    right_at = (position * out_channels + column) * channels, len(width)
                    out_at = position * product.shape[1] + column, out_channels + LINE
                    multiply_panel(spread, left_at, weights, right_at, product, out_at, count, channels, False, width)
            _gather_tiles(product, first, count, work, (bias, residual, slope), out)


@jit(parallel=True)
def correlate_blocks(maps, gradient, bounds, inputs, gradients, sums, width):
    """Each thread's gradient of the transformed weights, into ``sums`` of (threads, 36, padded in, out)."""
    threads, channels, out_channels = len(inputs), maps.shape[3], gradient.shape[3]
    for thread in prange(threads):
        spread, errors, total = inputs[thread], gradients[thread], sums[thread]
        work = np.empty(36 * LINE, np.float32)
        blocks = (len(bounds) - 1) // threads
        for index in range(blocks):
            block = np.intp(thread) * blocks + index
            first, count = bounds[block], bounds[block + 1] - bounds[block]
            _spread_tiles(maps, first, count, spread, work, False)
            _spread_tiles(gradient, first, count, errors, work, True)
            for position in range(36):
                for column in range(0, out_channels, len(width)):
                    left_at = position * spread.shape[1], 1, channels + LINE
                    right_at = position * errors.shape[1] + column, out_channels + LINE
                    out_at = position * total.shape[1] * out_channels + column, out_channels
                    multiply_panel(spread, left_at, errors, right_at, total, out_at, channels, count, index > 0, width)
