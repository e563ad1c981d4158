"""The processor for pose streams."""

from collections.abc import Sequence

import numpy as np

from mmgait_hf.modalities import Recording, Stream
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.processing.skeleton import COCO, JointGraph

# A pose whose height is less than this share of its coordinates has none but rounding noise.
FLAT = 1e-6


class PoseProcessor(GaitProcessor):
    """Packs poses as float32 (frames, 17, 3). Models derive their features on the device, after augmentation."""

    follows_joint_order = False

    def __init__(
        self,
        streams: Sequence[str] = ("pose2d",),
        max_frames: int | None = 720,
        middle_frames: int | None = None,
        fill_gaps: bool = False,
        body_height: float | None = None,
        clips: int = 1,
    ) -> None:
        super().__init__(streams, max_frames)
        self.middle_frames = middle_frames
        self.fill_gaps = fill_gaps
        self.body_height = body_height
        self.clips = clips

    def prepare(self, stream: Stream, walk: Recording, rng: np.random.Generator | None) -> np.ndarray:
        poses = super().prepare(stream, walk, rng)
        if rng is None and self.middle_frames:
            poses = poses[max(len(poses) - self.middle_frames, 0) // 2 :][: self.middle_frames]
        if rng is None and self.fill_gaps:
            poses = fill_gaps(poses)
        return standardize(poses, self.body_height) if self.body_height else poses


def fill_gaps(poses: np.ndarray) -> np.ndarray:
    """Move undetected joints, whose x is 0, to their frame's mean with confidence 0. Each move shifts that mean."""
    filled, missing = poses.copy(), poses[..., 0] == 0
    for joint in np.flatnonzero(missing.any(0)):
        frames = missing[:, joint]
        filled[frames, joint] = filled[frames].mean(1) * (1, 1, 0)
    return filled


def standardize(poses: np.ndarray, height: float, axes: int = 2, graph: JointGraph = COCO) -> np.ndarray:
    """Scale each frame's first ``axes`` to this height in y, about the middle of its shoulders.

    A flat frame becomes zeros.
    """
    points = poses[..., :axes].astype(np.float64)
    heights = np.ptp(points[..., 1:2], axis=1, keepdims=True)
    heights[heights <= FLAT * np.abs(points).max((1, 2), keepdims=True)] = np.inf
    scaled = (points - points[:, graph.shoulders].mean(1, keepdims=True)) * (height / heights)
    return np.concatenate([scaled, poses[..., axes:]], -1, dtype=np.float32)
