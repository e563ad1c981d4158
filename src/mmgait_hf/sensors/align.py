"""Cropping, scaling and centring a person, by OpenGait's convention."""

import cv2
import numpy as np

from mmgait_hf.modalities import FRAME_SIZE

BLANK_SUM = 10_000
"""A mask whose grey levels sum to no more than this, about 39 white pixels, shows nobody."""


def align_silhouette(mask: np.ndarray, size: int = FRAME_SIZE) -> np.ndarray | None:
    """Turn one grey uint8 frame into a (size, size) silhouette, or ``None`` if it is blank.

    The person fills the height, and the column that halves their area is in the middle.
    """
    left, top, width, height = cv2.boundingRect(mask)
    rows = mask[top : top + height]
    if height == 0 or cv2.sumElems(rows[:, left : left + width])[0] <= BLANK_SUM:
        return None
    return scale_and_centre(rows, size)


def scale_and_centre(rows: np.ndarray, size: int = FRAME_SIZE) -> np.ndarray:
    """Scale a grey or colour band of rows to height ``size``, and cut a square around its median column."""
    width = max(int(size * (rows.shape[1] / rows.shape[0])), 1)
    band = cv2.resize(rows, (width, size), interpolation=cv2.INTER_CUBIC)
    mass = cv2.reduce(band.reshape(size, -1), 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).reshape(width, -1).sum(1).cumsum()
    left = int(mass.searchsorted(mass[-1] // 2, side="right")) - size // 2
    start, stop = max(left, 0), min(left + size, width)
    square = np.zeros((size, size, *rows.shape[2:]), np.uint8)
    square[:, start - left : stop - left] = band[:, start:stop]
    return square
