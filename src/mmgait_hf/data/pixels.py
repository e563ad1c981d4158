"""Pixels of any type and range as uint8."""

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Stream
from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.depth import crop_depth

CLEARLY_8_BIT = 32
"""Floats that stay under this could as well be metres or standard scores."""
OVERSHOOT = 0.02
"""How far rounding and resizing carry floats past black or white, as a share of the range."""
STATED_OVERSHOOT = 0.25
"""The same where white is known. Beyond it, clipping would destroy the picture."""
DEPTH_UNITS = {"millimetres": 1e-3, "metres": 1.0}
DEPTH_METRES = (0.5, 20.0)
"""The typical distance in a depth frame."""


def as_uint8(stream: Stream, frames: np.ndarray, white: float | None, changes: list[str]) -> np.ndarray:
    """``white`` is the value of white in the whole stream. One walk does not show whether it is 1."""
    if frames.dtype == np.uint8:
        return frames
    if frames.dtype == bool:
        changes.append("0/1 mask scaled to 0/255")
        return frames * np.uint8(255)
    may_be_distances = stream.name == "depth" and not (white and frames.max() <= white * (1 + STATED_OVERSHOOT))
    if may_be_distances and (drawn := _draw_depth(frames, changes)) is not None:
        return drawn
    low, high = float(frames.min()), float(frames.max())
    if not np.isfinite([low, high]).all():
        raise MMGaitError("got NaN or infinite values")
    is_whole = frames.dtype.kind != "f" or np.array_equal(np.rint(frames), frames)
    if stream.is_silhouette and is_whole and low >= 0:
        return _mask_levels(frames, high, changes)
    if frames.dtype.kind != "f" and 0 <= low <= high <= 255 and (white or 0) <= 255:
        return frames.astype(np.uint8)
    white = _white(stream, low, high, white, is_whole)
    if white != 255:
        changes.append(f"pixels scaled from 0..{white:g} to 0..255")
        frames = np.multiply(frames, 255 / white, dtype=np.float64)
    elif not is_whole:
        changes.append("fractional pixels rounded to the nearest of 0..255")
    if min(low, white - high) * 255 / white < -0.5:
        changes.append(f"pixels clipped to 0..{white:g}")
    return np.rint(frames.clip(0, 255)).astype(np.uint8)


def stream_white(high: float, stated: float | None) -> float | None:
    """The value of white in a stream whose brightest pixel is ``high``. What the user stated counts where it fits."""
    if stated and stated / 3 <= high <= stated * (1 + STATED_OVERSHOOT):
        return stated
    if high <= 1 + OVERSHOOT:
        return 1
    return 255 if CLEARLY_8_BIT <= high <= 255 * (1 + OVERSHOOT) else stated


def _white(stream: Stream, low: float, high: float, white: float | None, is_whole: bool) -> float:
    def fits(value: float, overshoot: float) -> bool:
        return -value * overshoot <= low and high <= value * (1 + overshoot)

    may_be_unit = fits(1, OVERSHOOT) and high > 0
    if stream.is_silhouette and may_be_unit:
        return 1
    if white and fits(white, STATED_OVERSHOOT) and not (may_be_unit and white >= CLEARLY_8_BIT):
        return white
    if not fits(255, OVERSHOOT) or low < -OVERSHOOT * high:
        raise MMGaitError(
            f"got values from {low:g} to {high:g}. Pass pixels that are not normalised, "
            "or give `mmgait prepare` the value of white as --float-max"
        )
    if high >= CLEARLY_8_BIT or (is_whole and not may_be_unit):
        return 255
    advice = f"unlike the stream's other walks, whose white is {white:g}. " if white else ""
    raise MMGaitError(
        f"got floats from {low:g} to {high:g}, whose scale is unclear. {advice.capitalize()}Convert them to uint8, "
        "times 255 if 1 is white" + ("" if white else ", or give `mmgait prepare` a --float-max")
    )


def _mask_levels(frames: np.ndarray, high: float, changes: list[str]) -> np.ndarray:
    """Rounding up keeps a low label apart from the background."""
    if high <= 255:
        return frames.astype(np.uint8)
    changes.append(f"0/{high:g} mask scaled to 0/255")
    return np.ceil(frames.astype(np.float64) * 255 / high).astype(np.uint8)


def _draw_depth(frames: np.ndarray, changes: list[str]) -> np.ndarray | None:
    """Distances as the depth stream's pictures, or ``None`` if these (T, C, H, W) frames are pictures already."""
    distances = np.nan_to_num(frames[:, 0], posinf=0).astype(np.float32)
    high, (height, width) = distances.max(), distances.shape[1:]
    is_metres = 1.5 < high < CLEARLY_8_BIT and not np.array_equal(np.rint(distances), distances)
    if not (is_metres or high > 2 * 255) or distances.min() < 0 or width > height:
        return None
    units = "metres" if is_metres else "millimetres"
    distances *= DEPTH_UNITS[units]
    is_grey = np.array_equal(frames[:, 0], frames[:, -1], equal_nan=True)
    if not is_grey or not DEPTH_METRES[0] <= np.median(distances[distances > 0]) <= DEPTH_METRES[1]:
        return None
    changes.append(f"distances taken as {units} and drawn in grey")
    return np.stack([crop_depth(frame, Box(0, 0, width, height), height) for frame in distances]).transpose(0, 3, 1, 2)
