"""Keypoints that another tool estimated, as tracks of COCO-17 poses."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np

from mmgait_hf.extraction.keypoints import EXPECTED, keypoint_role, read_keypoints
from mmgait_hf.extraction.options import Pose3dOptions, PoseOptions
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.take import Take, Track
from mmgait_hf.sensors.pose_geometry import to_camera_axes
from mmgait_hf.sensors.skeletons import convert_joints
from mmgait_hf.sensors.tracking import Sighting, follow, upright_box

PoseOptionsT = TypeVar("PoseOptionsT", bound=PoseOptions)


class Poses(Take[PoseOptionsT]):
    """A joint that was not detected becomes all zeros, as the models and the heatmaps expect."""

    expected = EXPECTED
    advice = "A pose needs a third of its joints."
    dimensions: ClassVar[int]

    def __init__(self, source: Source, options: PoseOptionsT) -> None:
        super().__init__(source, options)
        self._numbers, self._places, poses = read_keypoints(source, self.dimensions)
        self._poses = convert_joints(
            poses, str(options.skeleton or "coco17"), "coco17" if self.dimensions == 2 else "h36m17"
        )

    @classmethod
    def role_of(cls, path: Path, options: PoseOptionsT) -> Role:
        return keypoint_role(path)

    def frames(self) -> Iterator[tuple[float, np.ndarray]]:
        numbers, firsts = np.unique(self._numbers, return_index=True)
        return zip(numbers / self.options.rate, np.split(np.arange(len(self._poses)), firsts[1:]), strict=False)

    def follow(self, frames: Iterable[tuple[int, np.ndarray]]) -> Iterator[Track]:
        name = f"pose{self.dimensions}d"
        steps = (
            (tick, [Sighting(self.box(index), {name: np.nan_to_num(self._poses[index])}.copy) for index in indices])
            for tick, indices in frames
        )
        for trail in follow(steps, self.left_out):
            yield from self.tracks_of(trail)

    def box(self, index: int) -> np.ndarray:
        low, high = np.nanmin(self._poses[index, :, :2], axis=0), np.nanmax(self._poses[index, :, :2], axis=0)
        return upright_box([*low, *(high - low)])


class Poses2d(Poses[PoseOptions]):
    options_type = PoseOptions
    dimensions = 2

    @classmethod
    def offered(cls, options: PoseOptions) -> Sequence[str]:
        return ["pose2d", "heatmap"]


class Poses3d(Poses[Pose3dOptions]):
    options_type = Pose3dOptions
    dimensions = 3

    def __init__(self, source: Source, options: Pose3dOptions) -> None:
        super().__init__(source, options)
        if len(self._poses):
            self._poses = to_camera_axes(self._poses[..., :3], options.units, options.up)

    @classmethod
    def offered(cls, options: Pose3dOptions) -> Sequence[str]:
        return ["pose3d"]

    def box(self, index: int) -> np.ndarray:
        """3D poses are often relative to the hips, so only their order in the file tells people apart."""
        return np.array([2.0 * self._places[index], 0, 2 * self._places[index] + 1, 1])
