"""The processor of the point models: clouds of any size in, a fixed number of normalised points out."""

from collections.abc import Sequence

import numpy as np

from mmgait_hf.modalities import Recording, Stream
from mmgait_hf.processing.processor import GaitProcessor


class CloudProcessor(GaitProcessor):
    """Turns each frame into ``num_points`` rows of x, y, z and height.

    x, y and z are centred and scaled to the unit ball. The height above the frame's lowest point stays in metres,
    which is how the model knows the person's size; so clouds must be in metres, with z up.
    """

    def __init__(
        self, streams: Sequence[str] = ("lidar_pcd",), max_frames: int | None = 720, num_points: int = 1024
    ) -> None:
        super().__init__(streams, max_frames)
        self.num_points = num_points

    def prepare(self, stream: Stream, walk: Recording, rng: np.random.Generator | None) -> np.ndarray:
        return prepare_clouds(stream, walk, self.num_points, rng)


def prepare_clouds(stream: Stream, walk: Recording, num_points: int, rng: np.random.Generator | None) -> np.ndarray:
    """One walk as (frames, num_points, 4)."""
    frames = [frame[:, :3] for frame in walk if len(frame)]
    # A training clip can fall wholly in a gap, and must not end the run.
    frames = frames or [np.zeros((1, 3), np.float32)]
    # A child generator leaves the parent level with other streams', so that shared draws augment them alike.
    rng = rng.spawn(1)[0] if rng else None
    prepared = np.empty((len(walk), num_points, 4), np.float32)
    for row, frame in enumerate(frames):
        axes = _resample(frame, num_points, rng).T.astype(np.float64, order="C")
        prepared[row] = _normalize(axes).T
    # Other frames stand in for the empty ones: a maximum over time sees neither order nor repeats.
    prepared[len(frames) :] = prepared[np.arange(len(frames), len(walk)) % len(frames)]
    return prepared


def _resample(points: np.ndarray, num_points: int, rng: np.random.Generator | None) -> np.ndarray:
    if len(points) == num_points:
        return points
    if rng:
        return points[rng.integers(len(points), size=num_points)]
    # Sorting forgets the scan order, and a fixed shuffle then spreads the choice over the body.
    shuffled = np.random.default_rng(0).permutation(np.lexsort(points.T))
    return points[shuffled[np.arange(num_points) % len(points)]]


def _normalize(axes: np.ndarray) -> np.ndarray:
    """From rows of x, y and z in metres to the same in the unit ball, and a row of heights."""
    centred = axes - axes.mean(1, keepdims=True)
    radius = np.sqrt(np.square(centred).sum(0).max())
    return np.vstack([centred / (radius or 1), axes[2] - axes[2].min()])
