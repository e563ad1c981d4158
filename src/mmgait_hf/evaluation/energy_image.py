"""The gait energy image: a walk's mean aligned silhouette. It learns nothing, so every model should beat it."""

import numpy as np
import torch

from mmgait_hf.evaluation.embedding import Embedder, Recordings
from mmgait_hf.modalities import STREAMS, Recording
from mmgait_hf.models.configuration import GaitConfig


def energy_image(silhouettes: Recording) -> np.ndarray:
    """The mean of aligned uint8 silhouettes (T, height, width), from 0 to 1."""
    return np.asarray(silhouettes).mean(0, dtype=np.float32) / 255


def _embed(recordings: Recordings, outputs: list[str]) -> dict[str, torch.Tensor]:
    images = {stream: np.stack([energy_image(walk) for walk in recordings[stream]]) for stream in outputs}
    return {stream: torch.from_numpy(stack).flatten(1)[:, None] for stream, stack in images.items()}


ENERGY_IMAGE = Embedder(
    "gait energy image",
    GaitConfig(streams=[name for name, stream in STREAMS.items() if stream.is_silhouette], distance="euclidean"),
    _embed,
)
