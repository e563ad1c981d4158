# mypy: allow-untyped-defs
"""The Numba side of ``joint_convolution``. A frame is finished while its products are still in the nearest cache."""

from typing import Any

import numpy as np
from numba import float32, njit, prange

from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.matmul import LINE, ONE_LINE, ROWS, finish_pixel, multiply_panel
from mmgait_hf.ops.simd import load

RELU, MISH = 1, 2
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}


@jit(**_OPTIONS)
def pack_panels(kernel, scale, panels):
    """Lay the scaled (out, in, taps) kernel out as (panel, tap, in, out within the panel), padded with zeros."""
    count, taps, depth, width = panels.shape
    for panel in range(count):
        for channel in range(depth):
            for tap in range(taps):
                for lane in range(width):
                    column = panel * width + lane
                    is_real = column < len(kernel)
                    panels[panel, tap, channel, lane] = kernel[column, channel, tap] * scale[column] if is_real else 0


@jit(parallel=True, **_OPTIONS)
def convolve(values, spans, panels, shift, residual, activation, out, threads, lanes):
    """``spans`` has, for each output frame, the start of its walk, the frame at its centre, and the walk's end."""
    for thread in prange(threads):
        frames = len(out) * thread // threads, len(out) * (thread + 1) // threads
        _convolve_frames(values, spans, panels, shift, residual, activation, out, frames[0], frames[1], lanes)


@jit(**_OPTIONS)
def _convolve_frames(values, spans, panels, shift, residual, activation, out, first, last, lanes):
    _, joints, depth = values.shape
    count, taps, _, width = panels.shape
    channels, columns = len(shift), count * width
    # Products come ROWS joints at a time. The last group overlaps the one before, so it has rows of its own.
    whole = (joints - 1) // ROWS * ROWS
    products = np.empty((whole + ROWS, columns), np.float32)
    for frame in range(first, last):
        start, centre, end = spans[frame, 0], spans[frame, 1], spans[frame, 2]
        earliest = max(centre - taps // 2, start)
        for panel in range(count):
            for source in range(earliest, min(centre + taps // 2 + 1, end)):
                weights_at = (panel * taps + source - centre + taps // 2) * depth * width, width
                for joint, row, rows in ((0, 0, whole), (joints - ROWS, whole, ROWS)):
                    values_at = (source * joints + joint) * depth, depth, 1
                    at, adds = (row * columns + panel * width, columns), source > earliest
                    multiply_panel(values, values_at, panels, weights_at, products, at, rows, depth, adds, lanes)
        if channels % LINE == 0 and activation != MISH:
            slope = float32(activation != RELU)
            for joint in range(joints):
                row = joint if joint < whole else joint + len(products) - joints
                for channel in range(0, channels, LINE):
                    line, to = load(products, row * columns + channel, ONE_LINE), (frame * joints + joint) * channels
                    finish_pixel(line, (shift, residual, slope), channel, out, to + channel)
            continue
        for joint in range(joints):
            row = joint if joint < whole else joint + len(products) - joints
            for channel in range(channels):
                out[frame, joint, channel] = products[row, channel] + shift[channel]
        flat = out[frame].reshape(-1)
        if len(residual):
            added = residual[frame].reshape(-1)
            for at in range(len(flat)):
                flat[at] += added[at]
        if activation == RELU:
            for at in range(len(flat)):
                flat[at] = float32(0) if flat[at] < 0 else flat[at]
        elif activation == MISH:
            for at in range(len(flat)):
                flat[at] = _mish(flat[at])


@jit(parallel=True, **_OPTIONS)
def mix(weights, values, out, threads, lanes):
    """``out[frame] = weights[frame] @ values[frame]``; a single matrix of weights serves all frames."""
    for thread in prange(threads):
        _mix_frames(weights, values, out, len(out) * thread // threads, len(out) * (thread + 1) // threads, lanes)


@jit(**_OPTIONS)
def _mix_frames(weights, values, out, first, last, lanes):
    (_, rows, joints), channels, width = weights.shape, values.shape[2], len(lanes)
    columns = -(-channels // width) * width
    left, right = np.zeros((rows + ROWS, joints), np.float32), np.zeros((joints, columns), np.float32)
    products = np.empty((rows + ROWS, columns), np.float32)
    for frame in range(first, last):
        if frame == first or len(weights) > 1:
            _copy(weights[frame % len(weights)], left, rows, joints)
        _copy(values[frame], right, joints, channels)
        for column in range(0, columns, width):
            at = column, columns
            multiply_panel(left, (0, joints, 1), right, at, products, at, rows, joints, False, lanes)
        _copy(products, out[frame], rows, channels)


@njit(inline="always")
def _copy(source, target, rows, columns):
    for row in range(rows):
        for column in range(columns):
            target[row, column] = source[row, column]


@njit(inline="always")
def _mish(x):
    """With e = exp(x), tanh(softplus(x)) = e (e + 2) / (e (e + 2) + 2). A call to ``exp`` would not vectorise."""
    x = float32(-24) if x < -24 else x
    y = (float32(12) if x > 12 else x) * float32(1 / 32)
    # exp(y) - 1 by its series, then five squarings. Leaving out the 1 keeps the low digits.
    m = float32(1 / 120) + y * (float32(1 / 720) + y * float32(1 / 5040))
    m = y * (float32(1) + y * (float32(1 / 2) + y * (float32(1 / 6) + y * (float32(1 / 24) + y * m))))
    m *= m + float32(2)
    e = m * (m + float32(2)) + float32(1)
    e *= e
    e *= e
    e *= e
    gain = e * (e + float32(2))
    return x * (gain / (gain + float32(2)))
