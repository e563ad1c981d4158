"""Cropping, scaling and centring a person, by OpenGait's convention."""

from typing import NamedTuple

import cv2
import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE

BLANK_SUM = 10_000
"""A mask whose grey levels sum to no more than this, about 39 white pixels, shows nobody."""


class Box(NamedTuple):
    """A rectangle of pixels, as OpenCV gives them."""

    left: int
    top: int
    width: int
    height: int

    def cut(self, frame: np.ndarray) -> np.ndarray:
        """A view of the part of ``frame`` that lies inside the box."""
        bottom, right = max(self.top + self.height, 0), max(self.left + self.width, 0)
        inside = frame[max(self.top, 0) : bottom, max(self.left, 0) : right]
        if inside.size == 0:
            raise MMGaitError(f"{self} covers no pixel of a {frame.shape[1]}x{frame.shape[0]} frame.")
        return inside

    def touches(self, frame: np.ndarray, slack: int = 1) -> np.ndarray:
        """Whether the box comes within ``slack`` pixels of the frame's left, right, bottom and top edge."""
        right, bottom = frame.shape[1] - self.left - self.width, len(frame) - self.top - self.height
        return np.array([self.left, right, bottom, self.top]) <= slack


def align_silhouette(mask: np.ndarray, size: int = FRAME_SIZE) -> np.ndarray | None:
    """Turn one grey uint8 frame into a (size, size) silhouette, or ``None`` if it is blank.

    The person fills the height, and the column that halves their area is in the middle.
    """
    left, top, width, height = cv2.boundingRect(mask)
    rows = mask[top : top + height]
    if height == 0 or cv2.sumElems(rows[:, left : left + width])[0] <= BLANK_SUM:
        return None
    scaled_width = max(int(size * (rows.shape[1] / height)), 1)
    return centre_square(cv2.resize(rows, (scaled_width, size), interpolation=cv2.INTER_CUBIC))


def align_figure(pixels: np.ndarray) -> np.ndarray | None:
    """`align_silhouette` for a tight crop. A margin keeps the rounding of its width from squeezing the person."""
    return align_silhouette(np.pad(pixels, ((0, 0), (len(pixels) // 2,) * 2))) if pixels.size else None


def centre_square(band: np.ndarray) -> np.ndarray:
    """Cut a square out of a grey or colour uint8 band, around the column that halves its brightness."""
    size, width = band.shape[:2]
    mass = cv2.reduce(band.reshape(size, -1), 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).reshape(width, -1).sum(1).cumsum()
    return _cut_square(band, int(mass.searchsorted(mass[-1] // 2, side="right")) - size // 2)


def crop_person(frame: np.ndarray, box: Box, size: int = FRAME_SIZE) -> np.ndarray:
    """Scale the part of a grey or colour frame inside ``box`` to height ``size``, and pad it with black to a square."""
    inside = box.cut(frame)
    width = max(round(size * inside.shape[1] / inside.shape[0]), 1)
    # Area averaging is slow, and only needed where bilinear sampling would skip pixels.
    method = cv2.INTER_AREA if len(inside) > 2 * size else cv2.INTER_LINEAR
    return _cut_square(cv2.resize(inside, (width, size), interpolation=method), (width - size) // 2)


def _cut_square(band: np.ndarray, left: int) -> np.ndarray:
    size, width = band.shape[:2]
    start, stop = max(left, 0), min(left + size, width)
    square = np.zeros((size, size, *band.shape[2:]), band.dtype)
    square[:, start - left : stop - left] = band[:, start:stop]
    return square
