"""Keypoints that another tool estimated, as tracks: COCO-17 in 2D, and Human3.6M's 17 joints in 3D."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.keypoints import EXPECTED, Keypoints, keypoint_role, read_keypoints
from mmgait_hf.extraction.options import Pose3dOptions, PoseOptions
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.take import Take, Track
from mmgait_hf.sensors.plausibility.poses import LOST_FRAMES, are_fractions, check_2d, check_3d, fill_joints
from mmgait_hf.sensors.pose_geometry import (
    Body,
    PoseAxes,
    convert_axes,
    find_body,
    is_mirrored,
    shows_trunk_and_legs,
    to_camera_axes,
    units_of,
)
from mmgait_hf.sensors.skeletons import SKELETONS, Skeleton, convert_joints, joint_matrix
from mmgait_hf.sensors.space import BODY_HEIGHTS, METRES, implausible
from mmgait_hf.sensors.tracking import Sighting, Trail, follow, upright_box

PoseOptionsT = TypeVar("PoseOptionsT", bound=PoseOptions)

_MEDIAPIPE = SKELETONS["mediapipe33"]
_LEAST_JOINTS = 1 / 3
_PERSONAL_SPACE = 0.35
"""Metres. Two people's hips are never nearer than this on the floor."""


class Poses(Take[PoseOptionsT]):
    expected = EXPECTED
    advice = "A pose needs a third of its joints."
    dimensions: ClassVar[int]

    def __init__(self, source: Source, options: PoseOptionsT) -> None:
        super().__init__(source, options)
        keypoints = read_keypoints(source, options, self.dimensions, self.tally)
        self.restarts = keypoints.restarts
        poses = self._mark_missing(keypoints.poses)
        if np.isnan(poses).all():
            poses = np.full((len(poses), 17, 3), np.nan, np.float32)
        else:
            poses = self._convert(poses, self._find_body(poses, keypoints.skeleton), keypoints)
        kept = np.flatnonzero(np.isfinite(poses[..., 0]).mean(1) >= _LEAST_JOINTS)
        self._seconds, self._frames, self._poses = keypoints.seconds, keypoints.frames[kept], poses[kept]
        self.left_out[LOST_FRAMES] = len(self._seconds) - len(np.unique(self._frames))
        self._boxes = self._find_boxes(keypoints, kept)

    @classmethod
    def role_of(cls, path: Path, options: PoseOptionsT) -> Role:
        return keypoint_role(path)

    def frames(self) -> Iterator[tuple[float, range]]:
        bounds = np.searchsorted(self._frames, np.arange(len(self._seconds) + 1))
        return zip(self._seconds.tolist(), (range(*pair) for pair in pairwise(bounds)), strict=True)

    def follow(self, frames: Iterable[tuple[int, range]]) -> Iterator[Track]:
        name = f"pose{self.dimensions}d"
        steps = (
            (tick, [Sighting(self._boxes[index], {name: self._poses[index]}.copy) for index in indices])
            for tick, indices in frames
        )
        for trail in follow(steps, self.left_out):
            poses = self._complete(np.stack([frame[name] for frame in trail.frames]), trail)
            trail.frames = [{name: pose} for pose in poses]
            yield from self.tracks_of(trail)

    @abstractmethod
    def _convert(self, poses: np.ndarray, body: Body, keypoints: Keypoints) -> np.ndarray:
        """The file's poses in the stream's joints, axes and unit. Missing joints stay NaN."""

    @abstractmethod
    def _find_boxes(self, keypoints: Keypoints, kept: np.ndarray) -> Sequence[np.ndarray] | np.ndarray:
        """For each pose, the box by which it is tracked."""

    @abstractmethod
    def _complete(self, poses: np.ndarray, trail: Trail) -> np.ndarray:
        """One track's poses, without NaN."""

    def _mark_missing(self, poses: np.ndarray) -> np.ndarray:
        """Coordinates and a confidence, which are all NaN for a joint that was not detected."""
        joints, values = poses.shape[1:]
        if joints == len(_MEDIAPIPE.joints) and values > 3:  # x, y, z, visibility, and perhaps presence
            poses = poses[..., [*range(self.dimensions), 3]]
        elif joints == len(_MEDIAPIPE.joints) and values == 3 and (poses[..., 2] < 0).any():
            poses = poses[..., : self.dimensions]
        if poses.shape[2] - self.dimensions not in (0, 1):
            needed = f"{', '.join('xyz'[: self.dimensions])} and perhaps a confidence"
            raise MMGaitError(
                f"has poses of shape {(joints, values)}, but each joint needs {needed}. Expected {EXPECTED}"
            )
        if poses.shape[2] == self.dimensions:
            poses = np.concatenate([poses, np.ones_like(poses[..., :1])], -1)
        points, confidence = poses[..., :-1], poses[..., -1]
        is_missing = ~points.any(-1) | (points == -1).all(-1)
        if self.dimensions == 3 and len(poses):  # the joint that is always at the origin is the root
            is_present = ~is_missing.all(1) & np.isfinite(points).all(-1).any(1)
            if len(roots := np.flatnonzero(is_missing[is_present].all(0) & confidence[is_present].any(0))) == 1:
                is_missing[is_present, roots[0]] = False
        if (confidence > 0).any():
            is_missing |= confidence == 0
        return np.where((is_missing | ~np.isfinite(poses).all(-1))[..., None], np.nan, poses)

    def _find_body(self, poses: np.ndarray, stated: Skeleton | None) -> Body:
        """The poses in the skeleton in which they lie like a body."""
        count, points = poses.shape[1], poses[np.isfinite(poses[..., 0]).mean(1) > 0, :, :-1]
        fitting = [each for each in SKELETONS.values() if len(each.joints) == count]
        if (stated and len(stated.joints) != count) or not (stated or fitting):
            raise MMGaitError(
                f"has {count} joints{f', but {stated.name} has {len(stated.joints)}' if stated else ''}. "
                f"Give --skeleton {''.join(f'{each.name}, or ' for each in fitting)}a file that names the joints"
            )
        if stated and (body := find_body(points, [stated])):
            return body
        if body := find_body(points, fitting):
            if stated:
                likely = body.skeleton.name
                raise MMGaitError(
                    f"was read as {stated.name}, but its joints lie like {likely}. Give --skeleton {likely}"
                )
            if body.skeleton != fitting[0]:
                self.tally.assumed[f"recordings to have the skeleton {body.skeleton.name}, by the body's shape"] = ""
            return body
        candidates = [stated] if stated else fitting
        if not any(shows_trunk_and_legs(points, each) for each in candidates):
            raise MMGaitError("has no poses with shoulders, hips and knees. A gait needs the whole body in view")
        raise MMGaitError(
            f"has {count} joints that are no standing body as {' or '.join(each.name for each in candidates)}. "
            "State their order with --skeleton, which also takes a file that names the joints. "
            f"If they are not {self.dimensions}D, give --sensor pose{5 - self.dimensions}d"
        )


class Poses2d(Poses[PoseOptions]):
    options_type = PoseOptions
    dimensions = 2

    @classmethod
    def offered(cls, options: PoseOptions) -> Sequence[str]:
        return ["pose2d", "heatmap"]

    def _convert(self, poses: np.ndarray, body: Body, keypoints: Keypoints) -> np.ndarray:
        changes: list[str] = []
        size = self.options.picture_size or keypoints.picture_size
        poses = check_2d(convert_joints(poses, body.skeleton, "coco17", 2), body, changes, size)
        self.changed.update(f"recordings: {change}" for change in changes)
        return np.where(poses[..., 2:] > 0, poses, np.nan)

    def _find_boxes(self, keypoints: Keypoints, kept: np.ndarray) -> list[np.ndarray]:
        low, high = np.fmin.reduce(self._poses[..., :2], axis=1), np.fmax.reduce(self._poses[..., :2], axis=1)
        return list(map(upright_box, np.hstack([low, high - low], dtype=np.float64)))

    def _complete(self, poses: np.ndarray, trail: Trail) -> np.ndarray:
        self.changed["joints that were not detected, set to zeros"] += int(np.isnan(poses[..., 0]).sum())
        return np.nan_to_num(poses)


class Poses3d(Poses[Pose3dOptions]):
    options_type = Pose3dOptions
    dimensions = 3

    @classmethod
    def offered(cls, options: Pose3dOptions) -> Sequence[str]:
        return ["pose3d"]

    def _convert(self, poses: np.ndarray, body: Body, keypoints: Keypoints) -> np.ndarray:
        points = poses[..., :3]
        check_3d(points, body)
        if body.up == "-y" and are_fractions(points):
            raise MMGaitError(
                "has x and y as fractions of a picture. Give --sensor pose2d, or save MediaPipe's world landmarks"
            )
        if is_mirrored(points, body.skeleton):
            reason = "recordings to be meant as mirror images: the feet point backwards for these axes and sides"
            self.tally.assumed[reason] = "negate one horizontal axis if they are not"
        converted = convert_joints(points, _detected(body.skeleton, points), "h36m17")
        return convert_axes(converted, self._find_axes(body), PoseAxes())

    def _find_axes(self, body: Body) -> PoseAxes:
        """The axis and the unit that the body shows. What the user states must agree with them."""
        stated = self.options.model_fields_set
        units, up = self.options.units, self.options.up
        if "up" not in stated and body.up != up:
            up = body.up
            self.changed[f"recordings: turned from {up} up to y down"] = 1
        if "units" not in stated and (found := units_of(body.height)) not in (None, units):
            units = found or units
            self.changed[f"recordings: scaled from {units} to metres, by the body's height"] = 1
        if body.up != up:
            lying = "is upside down" if body.up[-1] == up[-1] else "lies flat"
            raise MMGaitError(
                f"Read with --up {up}, the body {lying}. Its head is towards {body.up}: give --up {body.up}"
            )
        if not BODY_HEIGHTS[0] <= (height := body.height * METRES[units]) <= BODY_HEIGHTS[1]:
            raise implausible(f"the body is {height:.3g} m tall", units, up)
        return PoseAxes(up, units)

    def _find_boxes(self, keypoints: Keypoints, kept: np.ndarray) -> np.ndarray:
        """A square on the floor if the poses have places, or else a made-up square for each of the file's people."""
        together = np.flatnonzero(np.diff(self._frames) == 0)
        tracks = [keypoints.tracks[index] for index in kept]
        floor = np.nanmean(self._poses[..., ::2], axis=1)
        if not len(together):
            people = np.zeros_like(kept)
        elif None not in tracks:
            people = np.unique(np.array(tracks), return_inverse=True)[1]
        elif np.median(np.linalg.norm(floor[together + 1] - floor[together], axis=1)) > _PERSONAL_SPACE:
            return np.hstack([floor - _PERSONAL_SPACE, floor + _PERSONAL_SPACE])
        else:
            people = kept - np.searchsorted(keypoints.frames, self._frames)
            self._check_order(people)
        return 2 * people[:, None] * (1, 0, 1, 0) + (0.0, 0, 1, 1)

    def _check_order(self, people: np.ndarray) -> None:
        """Refuse a file in which a pose carries on another person's far better than its own."""
        self.tally.assumed["recordings to list their people in the same order in every frame"] = ""
        frames = [indices for _, indices in self.frames() if indices]
        for earlier, later in pairwise(frames):
            moves = np.linalg.norm(self._poses[later][:, None] - self._poses[earlier], axis=-1)
            moves = np.nan_to_num(moves).mean(-1)
            own = np.where(people[later][:, None] == people[earlier], moves, np.inf).min(1)
            if (np.isfinite(own) & (own > 3 * moves.min(1) + 0.02)).any():
                raise MMGaitError(
                    f"has people who change places in its list at {self._seconds[self._frames[later[0]]]:.1f} s, and "
                    "neither positions nor track ids to follow them by. Save each person in a file of their own"
                )

    def _complete(self, poses: np.ndarray, trail: Trail) -> np.ndarray:
        if missing := int(np.isnan(poses[..., 0]).sum()):
            self.changed["joints that were not detected, filled in from the frames around them"] += missing
            poses = fill_joints(poses, np.array(trail.ticks))
        return to_camera_axes(poses)


def _detected(skeleton: Skeleton, points: np.ndarray) -> Skeleton:
    """The skeleton without the joints that no frame has, if rules can derive them, as the head from the nose."""
    is_seen = np.isfinite(points[..., 0]).any(0)
    fewer = Skeleton(
        skeleton.name, tuple(name * bool(seen) for name, seen in zip(skeleton.joints, is_seen, strict=True))
    )
    try:
        joint_matrix(fewer, "h36m17")
    except MMGaitError:
        return skeleton
    return fewer
