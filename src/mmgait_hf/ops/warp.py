"""Bilinear warps of uint8 clips, with one 3x3 matrix for all the frames of a clip."""

import numpy as np
import torch
from numba import float32, prange
from torch import Tensor
from torch.nn import functional as F

from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.threads import kernel_threads, kernels_apply


def warp_clips(clips: Tensor, rows: Tensor, matrices: Tensor, fill: Tensor) -> None:
    """Resample these rows of (clips, frames, channels, height, width) in place.

    Each matrix maps an output pixel to where it is read from. Beyond the frame lies each channel's ``fill``.
    """
    if kernels_apply(matrices, fill) and clips.dtype == torch.uint8 and clips.is_contiguous():
        with kernel_threads():
            _warp(clips.numpy(), rows.numpy(), matrices.numpy(), fill.numpy())
    else:
        warp_clips_plainly(clips, rows, matrices, fill)


def warp_clips_plainly(clips: Tensor, rows: Tensor, matrices: Tensor, fill: Tensor) -> None:
    height, width = clips.shape[-2:]
    y, x = torch.arange(height, device=clips.device)[:, None], torch.arange(width, device=clips.device)
    from_x, from_y, scale = (a * x + b * y + c for a, b, c in matrices.permute(1, 2, 0)[..., None, None])
    grid = torch.stack([from_x / (width - 1), from_y / (height - 1)], -1) / scale[..., None] * 2 - 1
    background = fill[:, None, None]
    values = clips[rows].float().sub_(background)
    # A clip's frames share one grid, so they go through as the channels of one image.
    values = F.grid_sample(values.flatten(1, 2), grid, align_corners=True).view_as(values)
    clips[rows] = values.add_(background).round_().to(clips.dtype)


@jit(parallel=True)
def _warp(clips: np.ndarray, rows: np.ndarray, matrices: np.ndarray, fill: np.ndarray) -> None:
    for index in prange(len(rows)):
        _warp_clip(clips[rows[index]], matrices[index], fill)


@jit(error_model="numpy", fastmath={"contract"})
def _warp_clip(clip: np.ndarray, matrix: np.ndarray, fill: np.ndarray) -> None:
    """Pixel by pixel, with the frames innermost: they share their weights, so that loop vectorises."""
    frames, channels, height, width = clip.shape
    planes = clip.reshape(frames * channels, height * width)
    source = np.empty((height * width + 1, len(planes)), np.uint8)  # the last pixel stands for all beyond the frame
    result = np.empty((height * width, len(planes)), np.uint8)
    for plane in range(len(planes)):
        source[-1, plane] = np.uint8(fill[plane % channels] + 0.5)
        for pixel in range(height * width):
            source[pixel, plane] = planes[plane, pixel]

    def at(y: int, x: int) -> int:
        return y * width + x if 0 <= y < height and 0 <= x < width else height * width

    for pixel in range(height * width):
        y, x = pixel // width, pixel % width
        scale = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
        from_x = (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]) / scale
        from_y = (matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]) / scale
        top, left = int(np.floor(from_y)), int(np.floor(from_x))
        down, right = float32(from_y - top), float32(from_x - left)
        a, b, c, d = at(top, left), at(top, left + 1), at(top + 1, left), at(top + 1, left + 1)
        for plane in range(len(planes)):
            upper = float32(source[a, plane]) * (float32(1) - right) + float32(source[b, plane]) * right
            lower = float32(source[c, plane]) * (float32(1) - right) + float32(source[d, plane]) * right
            result[pixel, plane] = np.int32(upper + (lower - upper) * down + float32(0.5))

    for plane in range(len(planes)):
        for pixel in range(height * width):
            planes[plane, pixel] = result[pixel, plane]
