"""Depth frames as colour images of the person's relief."""

import cv2
import numpy as np

from mmgait_hf.modalities import FRAME_SIZE
from mmgait_hf.sensors.align import Box, crop_person

RELIEF = 0.6
"""Metres in front of and behind the torso that the colours span. Anything beyond is black."""

_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_JET)[..., ::-1].copy()
_COLOURS[[0, -1]] = 0


def crop_depth(metres: np.ndarray, box: Box, size: int = FRAME_SIZE) -> np.ndarray:
    """Turn a float depth frame, 0 where nothing was measured, into a (size, size, 3) RGB crop: near is red."""
    inside = box.cut(metres)
    height, width = inside.shape
    torso = inside[height // 5 : height // 2 + 1, width // 4 : width - width // 4]
    measured = torso[torso > 0]
    if measured.size == 0:
        return np.zeros((size, size, 3), np.uint8)
    # The nearer quartile is on the person even when much of the box shows the wall behind.
    distance = np.partition(measured, measured.size // 4)[measured.size // 4]
    levels = np.where(inside > 0, (distance + RELIEF - inside) * (128 / RELIEF), 0).clip(0, 255).astype(np.uint8)
    return crop_person(cv2.applyColorMap(levels, _COLOURS), Box(0, 0, width, height), size)
