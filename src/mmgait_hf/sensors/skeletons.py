"""Other skeletons as COCO-17."""

from typing import Literal

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.sensors.heatmap import HIPS
from mmgait_hf.sensors.space import BODY_HEIGHTS, Axis, Units, implausible, to_z_up

Skeleton = Literal["coco17", "openpose18", "openpose25", "h36m17"]

_COCO_JOINTS = {
    "coco17": list(range(17)),
    "openpose18": [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10],
    "openpose25": [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11],
    "h36m17": [9, 10, 10, 10, 10, 11, 14, 12, 15, 13, 16, 4, 1, 5, 2, 6, 3],  # its head stands in for eyes and ears
}
_USUAL: dict[int, Skeleton] = {17: "coco17", 18: "openpose18", 25: "openpose25"}
JOINT_COUNTS = tuple(_USUAL)
_Z_UP_TO_CAMERA = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], np.float32)


def to_coco(poses: np.ndarray, skeleton: Skeleton | None, dimensions: int) -> np.ndarray:
    """Reorder (poses, joints, values), in which a joint that was not detected is NaN."""
    count = poses.shape[1]
    skeleton = skeleton or _USUAL.get(count)
    if skeleton is None or not skeleton.endswith(str(count)):
        fitting = ", ".join(name for name in _COCO_JOINTS if name.endswith(str(count))) or "none"
        raise MMGaitError(
            f"has {count} joints. Of the --skeleton choices {', '.join(_COCO_JOINTS)}, that fits {fitting}"
        )
    if count == 17 and (likely := _likely_order(poses[..., :dimensions])) not in (None, skeleton):
        raise MMGaitError(f"was read as {skeleton}, but its joints lie like {likely}. Give --skeleton {likely}")
    return poses[:, _COCO_JOINTS[skeleton]]


def to_camera_axes(poses: np.ndarray, units: Units, up: Axis) -> np.ndarray:
    """3D COCO poses as metres from the middle of the hips, with y down."""
    poses = poses @ (to_z_up(units, up) @ _Z_UP_TO_CAMERA)
    height = float(np.median(_extent(poses[..., 1])))
    if not BODY_HEIGHTS[0] <= height <= BODY_HEIGHTS[1]:
        raise implausible(f"the body is {height:.3g} m tall", units, up)
    if np.nansum(poses[:, 5:7, 1] - poses[:, HIPS, 1]) > 0:
        raise implausible("the body is upside down", units, up)
    return poses - poses[:, HIPS].mean(1, keepdims=True)


def _likely_order(points: np.ndarray) -> Skeleton | None:
    """Joints 0 and 3 are COCO's nose and ear, but Human3.6M's pelvis and foot."""
    share = np.linalg.norm(points[:, 3] - points[:, 0], axis=-1) / _extent(points).max(-1).clip(1e-9)
    share = share[np.isfinite(share)]
    if not share.size:
        return None
    return "h36m17" if np.median(share) > 0.35 else "coco17"


def _extent(values: np.ndarray) -> np.ndarray:
    """Over the joints that were detected."""
    return np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
