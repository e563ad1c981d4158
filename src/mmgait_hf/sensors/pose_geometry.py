"""What the shape of a standing body says about its poses: the order of the joints, the axis that is up, the unit."""

from collections.abc import Iterable
from typing import NamedTuple, cast, get_args

import numpy as np

from mmgait_hf.sensors.skeletons import JointOrder, Skeleton, convert_joints, get_skeleton
from mmgait_hf.sensors.space import BODY_HEIGHTS, METRES, Axis, Units, to_z_up

_SAMPLED_FRAMES = 48
_LEAST_SHARE = 1 / 3
"""Of the frames, in which the joints must lie like a standing body's."""
_PARTS = ("shoulder", "hip", "knee", "ankle", "elbow")
_PAIRS = Skeleton("a body", (*(f"{side}_{part}" for part in _PARTS for side in ("left", "right")), "nose", "nose"))
# In lengths of the trunk, for each of the pairs. The bounds are wide enough for a Kinect's noise and a high camera.
_LOWEST = np.array([0.7, -0.3, -1.9, -3.4, -0.2, 0.9])[:, None]
_HIGHEST = np.array([1.3, 0.3, -0.2, -0.6, 1.7, 2.1])[:, None]
_FARTHEST_ASIDE = np.array([0.8, 0.6, 1.2, 2.0, 1.4, 0.9])[:, None]


class Body(NamedTuple):
    """Poses that lie like a standing person in one skeleton."""

    skeleton: Skeleton
    share: float
    """Of the frames that have the joints to judge by, those that fit."""
    up: Axis
    height: float
    """From the ankles to the top joint of the head, in the poses' unit."""


class PoseAxes(NamedTuple):
    """The convention of 3D poses. The default is ours."""

    up: Axis = "-y"
    units: Units | None = "m"
    """``None`` is a scale without a name, such as a network's normalised output."""


def detect_joint_order(poses: np.ndarray, dimensions: int | None = None) -> JointOrder | None:
    """The order of (frames, 17, values) poses, or ``None`` if they are no standing body in either order.

    Without ``dimensions``, a third value may be z or a confidence.
    """
    body = find_body(poses[..., : dimensions or 3]) or (None if dimensions else find_body(poses[..., :2]))
    return cast(JointOrder, body.skeleton.name) if body else None


def detect_axes(poses: np.ndarray) -> PoseAxes | None:
    """The convention of (frames, 17, 3) 3D poses in either order, or ``None`` if they are no standing body."""
    body = find_body(poses)
    return PoseAxes(body.up, units_of(body.height)) if body else None


def convert_axes(poses: np.ndarray, source: PoseAxes, target: PoseAxes) -> np.ndarray:
    """Rotate 3D poses, so that left stays left, and scale them if both units are known."""
    if source == target:
        return poses
    scale = METRES[source.units] / METRES[target.units] if source.units and target.units else 1
    return poses @ (to_z_up("m", source.up) @ to_z_up("m", target.up).T * np.float32(scale))


def to_camera_axes(poses: np.ndarray, units: Units = "m", up: Axis = "-y") -> np.ndarray:
    """(..., 17, 3) Human3.6M poses as the ``pose3d`` stream has them: metres from the pelvis, with y down."""
    return convert_axes(poses - poses[..., :1, :], PoseAxes(up, units), PoseAxes()).astype(np.float32, copy=False)


def units_of(height: float) -> Units | None:
    """The metric unit in which a body is this tall."""
    metric: tuple[Units, ...] = ("m", "cm", "mm")
    return next((unit for unit in metric if BODY_HEIGHTS[0] <= height * METRES[unit] <= BODY_HEIGHTS[1]), None)


def find_body(points: np.ndarray, skeletons: Iterable[Skeleton | str] = get_args(JointOrder)) -> Body | None:
    """The one skeleton in which (frames, joints, 2 or 3) points are clearly a body. Zeros and NaN are missing."""
    points = _sample(points)
    candidates = [each for each in map(get_skeleton, skeletons) if len(each.joints) == points.shape[1]]
    bodies = sorted(filter(None, (_fit(points, each) for each in candidates)), key=lambda body: -body.share)
    return bodies[0] if len(bodies) == 1 or (bodies and bodies[0].share > 2 * bodies[1].share) else None


def shows_trunk_and_legs(points: np.ndarray, skeleton: Skeleton) -> bool:
    """Whether enough joints were detected for `find_body` to judge."""
    return bool(_can_judge(_pairs(_sample(points), skeleton)).any())


def is_mirrored(points: np.ndarray, skeleton: Skeleton) -> bool:
    """Whether the feet of 3D poses point backwards, as with left-handed axes or swapped sides. Knees are too noisy."""
    toes = [place for place, joint in enumerate(skeleton.joints) if joint.endswith(("foot", "foot_index", "big_toe"))]
    if len(toes) != 2:
        return False
    points = _sample(points)
    pairs = _pairs(points, skeleton)
    forward = np.cross((pairs[:, :2, 0] - pairs[:, :2, 1]).sum(1), _middle(pairs[:, 0]) - _middle(pairs[:, 1]))
    feet = points[:, toes].mean(1) - _middle(pairs[:, 3])
    lengths = np.linalg.norm(feet, axis=-1) * np.linalg.norm(forward, axis=-1)
    return bool(((feet * forward).sum(-1) < -0.1 * lengths - 1e-9).mean() > 0.6)


def _sample(points: np.ndarray) -> np.ndarray:
    points = points.reshape(-1, *points.shape[-2:])
    points = points[:: len(points) // _SAMPLED_FRAMES + 1].astype(np.float64)
    points[~(points.any(-1) & (np.abs(points) < 1e30).all(-1))] = np.nan
    return points


def _pairs(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """(frames, parts, left and right, coordinates)."""
    return convert_joints(points, skeleton, _PAIRS).reshape(len(points), len(_LOWEST), 2, points.shape[-1])


def _middle(pair: np.ndarray) -> np.ndarray:
    """Between left and right, or the one that was detected."""
    return (np.fmin.reduce(pair, axis=-2) + np.fmax.reduce(pair, axis=-2)) / 2


def _can_judge(pairs: np.ndarray) -> np.ndarray:
    is_seen = np.isfinite(pairs[..., 0])
    return is_seen[:, :3].any(-1).all(-1) & (is_seen[:, :-1].sum((1, 2)) >= 6)


def _fit(points: np.ndarray, skeleton: Skeleton) -> Body | None:
    pairs = _pairs(points, skeleton)
    can_judge = _can_judge(pairs)
    points, pairs = points[can_judge], pairs[can_judge]
    hips = _middle(pairs[:, 1])
    trunk = _middle(pairs[:, 0]) - hips
    length = np.linalg.norm(trunk, axis=-1, keepdims=True).clip(1e-30)
    upward, offsets = trunk / length, (pairs - hips[:, None, None]) / length[:, None, None]
    along = (offsets * upward[:, None, None]).sum(-1)
    aside = np.sqrt(((offsets**2).sum(-1) - along**2).clip(0))
    is_misplaced = (along < _LOWEST) | (along > _HIGHEST) | (aside > _FARTHEST_ASIDE)  # NaN compares as false
    fits = ~is_misplaced.any((1, 2))
    if not fits.any() or fits.mean() < _LEAST_SHARE:
        return None
    direction = upward[fits].mean(0)
    axis = int(np.abs(direction).argmax())
    levels = convert_joints(points[fits], skeleton, "coco17") @ (direction / np.linalg.norm(direction).clip(1e-30))
    height = np.median(np.fmax.reduce(levels, axis=1) - np.fmin.reduce(levels, axis=1))
    return Body(skeleton, float(fits.mean()), cast(Axis, "-" * int(direction[axis] < 0) + "xyz"[axis]), float(height))
