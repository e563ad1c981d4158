"""Augmentation of point clouds, on the device."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveFloat

from mmgait_hf.modalities import Stream
from mmgait_hf.processing.packed import Packed, to_device
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.settings import Probability, Settings


class CloudAugmentation(Settings):
    """Mirroring and scaling, each with its own probability for a sequence. The heights in metres stay as they are."""

    flip: Probability = 0.0
    """Negate y."""
    scale: Probability = 0.0
    """Multiply x, y and z by a factor within ``scale_range``, drawn anew for each frame."""
    scale_range: tuple[PositiveFloat, PositiveFloat] = (0.8, 1.25)

    def apply(
        self, frames: Packed, stream: Stream, processor: GaitProcessor, rngs: Sequence[np.random.Generator]
    ) -> Packed:
        """Augment what a ``CloudProcessor`` packed."""
        factors = np.concatenate([self._factors(length, rng) for length, rng in zip(frames.lengths, rngs, strict=True)])
        return frames.with_values(frames.values * to_device(factors[:, None], frames.values.device))

    def _factors(self, length: int, rng: np.random.Generator) -> np.ndarray:
        factors = np.ones((length, 4), np.float32)
        if rng.random() < self.flip:
            factors[:, 1] = -1
        if rng.random() < self.scale:
            factors[:, :3] *= rng.uniform(min(self.scale_range), max(self.scale_range), (length, 1))
        return factors
