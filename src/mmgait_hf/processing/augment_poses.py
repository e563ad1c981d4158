"""Augmentation of pose streams: drawn on the host, applied on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import NonNegativeFloat

from mmgait_hf.modalities import NUM_JOINTS, Stream
from mmgait_hf.processing.packed import Packed, to_device
from mmgait_hf.processing.pose_features import swap_sides
from mmgait_hf.processing.poses import PoseProcessor
from mmgait_hf.settings import Probability, Settings


class PoseAugmentation(Settings):
    """Noise is a standard deviation in the units of the processed poses, so after any ``body_height``."""

    swap_sides: Probability = 0.0
    """For each frame: exchange left and right joints, as pose estimators do by mistake."""
    reverse: Probability = 0.0
    mirror: Probability = 0.0
    """Reflect each frame about its mean x."""
    point_noise: NonNegativeFloat = 0.0
    """On every value, the confidence included."""
    joint_noise: NonNegativeFloat = 0.0
    """An offset of x and y for each joint, constant over a clip."""

    def apply(
        self, frames: Packed, stream: Stream, processor: PoseProcessor, rngs: Sequence[np.random.Generator]
    ) -> Packed:
        """Augment poses. Each of a walk's ``processor.clips`` has its own draws."""
        draws = [
            self._draw(rows, rng)
            for start, length, rng in zip(frames.starts, frames.lengths, rngs, strict=True)
            for rows in np.array_split(start + np.arange(length), processor.clips)
        ]
        device = frames.values.device
        rows, swapped, mirrored, noise = (to_device(np.concatenate(part), device) for part in zip(*draws, strict=True))
        poses = torch.where(swapped, swap_sides(frames, processor.joint_graph(stream.name)).values, frames.values)[rows]
        x = poses[..., :1]
        poses[..., :1] = torch.where(mirrored, 2 * x.mean(1, keepdim=True) - x, x)
        return frames.with_values(poses.add_(noise))

    def _draw(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """For each frame of a clip: its source row, whether it is swapped, whether it is mirrored, and its noise."""
        reverse, mirror = rng.random(2) < (self.reverse, self.mirror)
        swapped = rng.random((len(rows), 1, 1)) < self.swap_sides
        noise = np.zeros((len(rows), NUM_JOINTS, 3), np.float32)
        if self.point_noise:
            noise += self.point_noise * rng.standard_normal(noise.shape, np.float32)
        noise[..., :2] += self.joint_noise * rng.standard_normal((NUM_JOINTS, 2), np.float32)
        return rows[::-1] if reverse else rows, swapped, np.full_like(swapped, mirror), noise
