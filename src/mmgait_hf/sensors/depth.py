"""Depth frames as MMGait draws them: grey, brighter with distance, with the floor and the room left in."""

import cv2
import numpy as np

from mmgait_hf.modalities import FRAME_SIZE
from mmgait_hf.sensors.align import Box, crop_person

MAX_DISTANCE = 10.0
"""The metres that are white, which is the range of MMGait's depth camera. Anything beyond is black."""
MAX_TORSO_DISTANCE = 9.0
"""The scene of a person who is farther away is moved up to here, so that they do not vanish."""


def crop_depth(metres: np.ndarray, box: Box, size: int = FRAME_SIZE) -> np.ndarray:
    """Turn a float depth frame, 0 where nothing was measured, into a (size, size, 3) crop with equal channels."""
    inside = box.cut(metres)
    height, width = inside.shape
    torso = inside[height // 5 : height // 2 + 1, width // 4 : width - width // 4]
    measured = torso[torso > 0]
    if measured.size == 0:
        return np.zeros((size, size, 3), np.uint8)
    # The nearer quartile is on the person even when much of the box shows the wall behind.
    distance = np.partition(measured, measured.size // 4)[measured.size // 4]
    shown = inside - max(distance - MAX_TORSO_DISTANCE, 0)
    levels = np.where((shown > 0) & (shown <= MAX_DISTANCE), shown * (255 / MAX_DISTANCE), 0).round().astype(np.uint8)
    return cv2.cvtColor(crop_person(levels, Box(0, 0, width, height), size), cv2.COLOR_GRAY2RGB)
