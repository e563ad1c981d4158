"""Frames of any size as the squares that models take."""

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Stream
from mmgait_hf.sensors.align import Box, align_silhouette, crop_person

FILLED_HEIGHT = 0.9
"""The share of its frame's rows that an aligned figure reaches."""


def resize_frames(stream: Stream, frames: np.ndarray, size: int, changes: list[str]) -> np.ndarray:
    """Scale crops of a person to ``size`` rows and pad them to a square. Masks of a whole scene are aligned."""
    height, width = frames.shape[-2:]
    if height == width == size:
        return frames
    if stream.is_silhouette and (width > height or np.median(frames.any(2).mean(1)) < FILLED_HEIGHT):
        changes.append(f"{height}x{width} masks aligned on the person, to {size}x{size}")
        aligned = [frame for mask in frames if (frame := align_silhouette(mask, size)) is not None]
        if not aligned:
            raise MMGaitError(f"got {len(frames)} blank masks, without a figure in any of them")
        return np.stack(aligned)
    if width > height:
        raise MMGaitError(
            f"got {height}x{width} frames, which are wider than a crop of one person. For whole scenes, "
            "use `mmgait extract`"
        )
    changes.append(f"{height}x{width} frames {'padded' if height == size else 'resized'} to {size}x{size}")
    planes = [crop_person(plane, Box(0, 0, width, height), size) for plane in frames.reshape(-1, height, width)]
    return np.stack(planes).reshape(*frames.shape[:-2], size, size)
