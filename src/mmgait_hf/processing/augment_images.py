"""Augmentation of image streams, on the device. One draw serves all the frames of a sequence."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional as F

from mmgait_hf.modalities import Stream
from mmgait_hf.processing.packed import Packed, to_device
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.settings import Probability, Settings


class ImageAugmentation(Settings):
    """Perspective, the model's crop, a horizontal flip, then rotation; each with its own probability."""

    perspective: Probability = 0.0
    flip: Probability = 0.0
    rotation: Probability = 0.0
    max_degrees: NonNegativeFloat = 10.0
    rotate_as_published: bool = False
    """Swap the centre's x and y, and fill the corners with the mean colour instead of black, as the reference does."""

    def apply(
        self, frames: Packed, stream: Stream, processor: GaitProcessor, rngs: Sequence[np.random.Generator]
    ) -> Packed:
        """Augment uint8 clips of equal length. ``frames`` may be overwritten."""
        frame_format = processor.frame_format
        clips = frames.stacked()
        # Drawn before anything that depends on the stream, so that equal generators move all streams alike.
        chances = np.array([rng.random(3) for rng in rngs]) < (self.perspective, self.flip, self.rotation)
        warped, flipped, rotated = (np.flatnonzero(chosen) for chosen in chances.T)

        _warp(clips, warped, [_perspective(rngs[row], *clips.shape[-2:]) for row in warped.tolist()])
        clips = frame_format.crop(clips).contiguous()
        rows = to_device(flipped, clips.device)
        clips[rows] = clips[rows].flip(-1)
        fill = frame_format.statistics(stream)[0] if self.rotate_as_published else None
        _warp(clips, rotated, [self._rotation(rngs[row], *clips.shape[-2:]) for row in rotated.tolist()], fill)
        return frames.with_values(clips.flatten(0, 1))

    def _rotation(self, rng: np.random.Generator, height: int, width: int) -> np.ndarray:
        centre = (height // 2, width // 2) if self.rotate_as_published else ((width - 1) / 2, (height - 1) / 2)
        degrees = rng.uniform(-self.max_degrees, self.max_degrees)
        return np.vstack([cv2.getRotationMatrix2D(centre, -degrees, 1), [0, 0, 1]])


def _perspective(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Stretch a quadrilateral, whose corners lie up to 9 pixels (of 64) inside the sides, over the frame."""
    corners = np.array([[0, 0], [0, height], [width, 0], [width, height]], np.float32)
    insets = rng.integers(max(width // 44 * 10, 1), size=4)
    moved = corners.copy()
    moved[:, 0] = *insets[:2], *(width - 1 - insets[2:])
    return cv2.getPerspectiveTransform(corners, moved)


def _warp(clips: Tensor, rows: np.ndarray, matrices: list[np.ndarray], fill: np.ndarray | None = None) -> None:
    """Resample these clips in place. Each 3x3 matrix maps an output pixel to where it is read from."""
    if not len(rows):
        return
    height, width = clips.shape[-2:]
    pixels = np.stack([*np.meshgrid(np.arange(width), np.arange(height)), np.ones((height, width))], -1)
    sources = pixels.reshape(-1, 3) @ np.stack(matrices).transpose(0, 2, 1)
    grid = sources[..., :2] / sources[..., 2:] / (width - 1, height - 1) * 2 - 1
    grid = to_device(grid.reshape(-1, height, width, 2).astype(np.float32), clips.device)

    chosen = to_device(rows, clips.device)
    background = torch.zeros(()) if fill is None else to_device(fill[:, None, None], clips.device)
    values = clips[chosen].float().sub_(background)
    # A clip's frames share one grid, so they go through as the channels of one image.
    values = F.grid_sample(values.flatten(1, 2), grid, align_corners=True).view_as(values)
    clips[chosen] = values.add_(background).round_().to(clips.dtype)
