"""Augmentation of image streams, on the device. One draw serves all the frames of a sequence."""

from collections.abc import Sequence

import cv2
import numpy as np
from pydantic import NonNegativeFloat
from torch import Tensor

from mmgait_hf.modalities import Stream
from mmgait_hf.ops.warp import warp_clips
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
        clips.index_copy_(0, rows, clips.index_select(0, rows).flip(-1))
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
    if len(rows):
        arrays = rows, np.array(matrices, np.float32), np.zeros(clips.shape[2], np.float32) if fill is None else fill
        warp_clips(clips, *(to_device(array, clips.device) for array in arrays))
