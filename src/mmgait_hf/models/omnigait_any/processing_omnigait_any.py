"""One processor for images, poses and clouds, and for walks that lack some of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature

from mmgait_hf.modalities import FRAME_SIZE, STREAMS, Recording, Stream
from mmgait_hf.processing.clouds import prepare_clouds
from mmgait_hf.processing.frames import ColorNormalization
from mmgait_hf.processing.poses import standardize
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.processing.walks import present_walks


class OmniGaitAnyProcessor(GaitProcessor):
    """In a list of walks, ``None`` says that a walk lacks the stream, which adds ``<stream>_mask`` to the inputs.

    Example:
        >>> inputs = processor(rgb_sils=[walk_a, None], lidar_pcd=[cloud_a, cloud_b])
    """

    clips = 1

    def __init__(
        self,
        streams: Sequence[str] = tuple(STREAMS),
        max_frames: int | None = 720,
        frame_size: int = FRAME_SIZE,
        crop_width: int | None = None,
        color_normalization: ColorNormalization = "imagenet",
        num_points: int = 512,
        encoders: str = "published",
    ) -> None:
        super().__init__(streams, max_frames, frame_size, crop_width, color_normalization)
        self.num_points = num_points
        self.encoders = encoders

    def __call__(self, *unnamed: object, return_tensors: str = "pt", **streams: Any) -> BatchFeature:
        masks = {}
        for name, walks in streams.items():
            if present := present_walks(self._own_stream(name), walks):
                # A real walk stands in, since zeros would skew BatchNorm's statistics in training.
                streams[name] = [present[0] if walk is None else walk for walk in walks]
                masks[f"{name}_mask"] = torch.tensor([walk is not None for walk in walks])
        return BatchFeature({**super().__call__(*unnamed, return_tensors=return_tensors, **streams), **masks})

    def prepare(self, stream: Stream, walk: Recording, rng: np.random.Generator | None) -> np.ndarray:
        if stream.kind == "cloud":
            return prepare_clouds(stream, walk, self.num_points, rng)
        frames = super().prepare(stream, walk, rng)
        if stream.kind == "pose" and self.encoders == "published":  # the third value of a 2D pose is a confidence
            return standardize(frames, 1, 3 if stream.name == "pose3d" else 2, self.joint_graph(stream.name))
        return frames
