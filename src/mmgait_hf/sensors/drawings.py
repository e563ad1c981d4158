"""Telling from the pixels how events or depth were drawn."""

from functools import cache

import cv2
import numpy as np

_SAMPLED_FRAMES = 4
_TOLERANCE = 20
"""Grey levels by which compression may have moved a pixel."""
_MID_GREY = 127
_COLOUR_STEP = 8


def detect_drawing(stream: str, frames: np.ndarray) -> str | None:
    """Of uint8 (frames, 3, height, width): ``grey``, ``red-blue``, ``jet`` or ``other``; ``None`` if all is black."""
    sample = frames[:: -(-len(frames) // _SAMPLED_FRAMES), :, ::2, ::2]
    return _classify(stream, sample) or _classify(stream, frames)


def _classify(stream: str, frames: np.ndarray) -> str | None:
    """Black is left aside: it pads crops, and it is the background of most drawings."""
    pixels = np.moveaxis(frames, 1, 0).reshape(3, -1)
    lit = pixels.compress(pixels.max(0) > _TOLERANCE, axis=1)
    if not lit.size:
        return None
    if (np.ptp(lit, axis=0) <= _TOLERANCE).mean() > 0.9:
        mid_grey = np.count_nonzero(np.abs(lit[1].astype(np.int16) - _MID_GREY) <= _TOLERANCE)
        has_background = mid_grey > max(0.3 * lit.shape[1], 0.1 * pixels.shape[1])
        return "grey" if stream == "depth" or has_background else "other"
    if stream == "event":
        return "red-blue" if (lit[1] <= _TOLERANCE).mean() > 0.9 else "other"
    return "jet" if _jet_colours()[*(lit // _COLOUR_STEP)].mean() > 0.6 else "other"


@cache
def _jet_colours() -> np.ndarray:
    """Which cells of the RGB cube are near a colour of JET at any brightness: scaling blends the edges with black."""
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_JET)[..., ::-1]
    cells = (colours * np.linspace(0, 1, 64)[:, None]).reshape(-1, 3).astype(int) // _COLOUR_STEP
    is_jet = np.zeros((256 // _COLOUR_STEP,) * 3, bool)
    for shift in np.ndindex(3, 3, 3):
        is_jet[*(cells + shift - 1).clip(0, len(is_jet) - 1).T] = True
    return is_jet
