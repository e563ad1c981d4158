"""Telling from the pixels how events or depth were drawn."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

_SAMPLED_FRAMES = 4
_TOLERANCE = 20
"""Grey levels by which compression may have moved a pixel."""
_MID_GREY = 127
_COLOUR_STEP = 8


class _Bounds(NamedTuple):
    """The shares of pixels that must fit a drawing for it to be possible, likely and certain."""

    possible: float
    likely: float
    certain: float


_BOUNDS = {
    "depth": {"grey": _Bounds(0.7, 0.9, 0.98), "jet": _Bounds(0.35, 0.6, 0.9)},
    "event": {"grey": _Bounds(0.3, 0.45, 0.7), "red-blue": _Bounds(0.7, 0.9, 0.98)},
}


def detect_drawing(stream: str, frames: np.ndarray, expected: str | None = None) -> str | None:
    """Of uint8 (frames, 3, height, width): ``grey``, ``red-blue``, ``jet`` or ``other``; ``None`` if all is black.

    A doubtful case is taken to be the ``expected`` drawing, so that walks near a bound do not split a dataset.
    """
    sample = frames[:: -(-len(frames) // _SAMPLED_FRAMES), :, ::2, ::2]
    shares, bounds = _fitting_shares(stream, sample) or _fitting_shares(stream, frames), _BOUNDS[stream]
    if not shares:
        return None
    if expected in shares and shares[expected] > bounds[expected].possible:
        return expected
    least = {name: own.certain if expected == "other" else own.likely for name, own in bounds.items()}
    return next((name for name in shares if shares[name] > least[name]), "other")


def _fitting_shares(stream: str, frames: np.ndarray) -> dict[str, float]:
    """For each drawing, the share of pixels that fit it. Black is left aside: it pads crops, and is a background."""
    pixels = np.moveaxis(frames, 1, 0).reshape(3, -1)
    lit = pixels.compress(pixels.max(0) > _TOLERANCE, axis=1)
    if not lit.size:
        return {}
    if stream == "depth":
        is_grey = np.ptp(lit, axis=0) <= _TOLERANCE
        return {"grey": is_grey.mean(), "jet": _jet_colours()[*(lit // _COLOUR_STEP)].mean()}
    # The top of a crop shows the background beside the head, in the columns that are not padding.
    top = frames[:, :, : frames.shape[2] // 8 + 1].astype(np.int16)
    is_mid_grey = (np.abs(top - _MID_GREY) <= _TOLERANCE).all(1).mean(1)
    is_shown = (frames > _TOLERANCE).any((1, 2))
    return {"grey": is_mid_grey[is_shown].mean(), "red-blue": (lit[1] <= _TOLERANCE).mean()}


@cache
def _jet_colours() -> np.ndarray:
    """Which cells of the RGB cube are near a colour of JET at any brightness: scaling blends the edges with black."""
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_JET)[..., ::-1]
    cells = (colours * np.linspace(0, 1, 64)[:, None]).reshape(-1, 3).astype(int) // _COLOUR_STEP
    is_jet = np.zeros((256 // _COLOUR_STEP,) * 3, bool)
    for shift in np.ndindex(3, 3, 3):
        is_jet[*(cells + shift - 1).clip(0, len(is_jet) - 1).T] = True
    return is_jet
