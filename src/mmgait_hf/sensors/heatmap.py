"""2D poses drawn as limb and joint heatmaps, by SkeletonGait's convention."""

import cv2
import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE, NUM_JOINTS
from mmgait_hf.ops.jit import jit

_HEAD = [(0, 1), (0, 2), (1, 3), (2, 4), (0, 5), (0, 6)]
_ARMS = [(5, 7), (7, 9), (6, 8), (8, 10)]
_TRUNK_AND_LEGS = [(5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16)]
LIMBS = np.array(_HEAD + _ARMS + _TRUNK_AND_LEGS)
"""Pairs of COCO-17 joints."""
HIPS = [11, 12]

_JOINTS = np.arange(NUM_JOINTS).repeat(2).reshape(-1, 2)  # a joint is drawn as a limb of no length
_CANVAS = 128
_BODY_HEIGHT = 85
_SIGMA = 8.0
_UNLIT = -20.0
_NEIGHBOURS = 4
_SEARCH_FRAMES = 500


def draw_heatmaps(poses: np.ndarray, size: int = FRAME_SIZE) -> np.ndarray:
    """Turn (T, 17, 3) COCO poses of x, y and confidence into uint8 (T, 2, size, size) maps of limbs and joints.

    A coordinate that is 0 or not finite was not detected, and is filled in from similar frames. A joint that no frame
    has, such as the far ear from the side, is not drawn.
    """
    if poses.shape[1:] != (NUM_JOINTS, 3):
        raise MMGaitError(f"Poses must have shape (frames, 17, 3): COCO's x, y and confidence. Got {poses.shape}.")
    poses = np.where(np.isfinite(poses), poses, 0).astype(np.float64)
    points = _fill_gaps(poses[..., :2].reshape(len(poses), 2 * NUM_JOINTS)).reshape(-1, NUM_JOINTS, 2)
    is_known = np.count_nonzero(points, axis=-1) > 0
    poses[~is_known, 2] = 0
    hips = points[:, HIPS].sum(1, keepdims=True) / is_known[:, HIPS].sum(1).clip(1)[:, None, None]
    centred = np.where(is_known[..., None], points - hips, 0)
    heights = np.ptp(centred[..., 1], axis=1) * is_known[:, HIPS].any(1)
    maps = np.zeros((len(poses), 2, size, size), np.uint8)
    for frame in np.flatnonzero(heights):
        joints = centred[frame] * (_BODY_HEIGHT / heights[frame]) + _CANVAS // 2
        for channel, segments in enumerate((LIMBS, _JOINTS)):
            glow = np.full((_CANVAS, _CANVAS), _UNLIT, np.float32)
            _draw_log_glow(glow, joints, poses[frame, :, 2].copy(), segments)
            maps[frame, channel] = _crop(np.floor(cv2.exp(glow) * 256).clip(max=255), size)
    return maps


def _crop(levels: np.ndarray, size: int) -> np.ndarray:
    """Scale the square that spans the lit rows and is centred on the hips."""
    lit = np.flatnonzero(levels.any(axis=1))
    if lit.size:
        half = (lit[-1] - lit[0] + 1) // 2
        levels = levels[lit[0] : lit[-1] + 1, _CANVAS // 2 - half : _CANVAS // 2 + half + 1]
    return cv2.resize(levels, (size, size), interpolation=cv2.INTER_AREA)


def _fill_gaps(values: np.ndarray) -> np.ndarray:
    """Replace each 0 by the inverse-distance mean of that column in the most similar frames that have it."""
    filled, known = values.copy(), values != 0
    for frame in np.flatnonzero(~known.all(1) & known.any(1)):
        nearby = slice(max(frame - _SEARCH_FRAMES, 0), frame + _SEARCH_FRAMES)
        shared = known[nearby] & known[frame]
        distances = np.sqrt((shared * (values[nearby] - values[frame]) ** 2).sum(1) / shared.sum(1).clip(1))
        for column in np.flatnonzero(~known[frame]):
            donors = np.flatnonzero(known[nearby, column] & shared.any(1))
            donors = donors[distances[donors].argsort()[:_NEIGHBOURS]]
            if donors.size:
                filled[frame, column] = np.average(
                    values[nearby][donors, column], weights=1 / (distances[donors] + 1e-9)
                )
    return filled


@jit(fastmath=True, error_model="numpy")
def _draw_log_glow(glow: np.ndarray, joints: np.ndarray, confidence: np.ndarray, segments: np.ndarray) -> None:
    """Keep each pixel's brightest Gaussian. Comparing logarithms leaves one exponential a pixel, not one a limb."""
    f32, reach = np.float32, 3 * _SIGMA
    for segment in range(len(segments)):
        first, second = segments[segment, 0], segments[segment, 1]
        peak = min(confidence[first], confidence[second])
        if peak < 1e-3:
            continue
        x0, y0, x1, y1 = joints[first, 0], joints[first, 1], joints[second, 0], joints[second, 1]
        squared_length = (x1 - x0) ** 2 + (y1 - y0) ** 2
        if squared_length < 1:
            x1, y1, peak, squared_length = x0, y0, confidence[first], 1.0
        dx, dy, scale, log_peak = f32(x1 - x0), f32(y1 - y0), f32(1 / squared_length), f32(np.log(peak))
        left, right = max(int(min(x0, x1) - reach), 0), max(int(max(x0, x1) + reach) + 1, 0)
        for row in range(max(int(min(y0, y1) - reach), 0), min(int(max(y0, y1) + reach) + 1, _CANVAS)):
            line, y, start = glow[row, left:right], f32(row - y0), f32(left - x0)
            for column in range(len(line)):
                x = start + f32(np.int32(column))
                along = min(max((x * dx + y * dy) * scale, f32(0)), f32(1))
                off_x, off_y = x - along * dx, y - along * dy
                line[column] = max(line[column], log_peak - (off_x * off_x + off_y * off_y) * f32(0.5 / _SIGMA**2))
