"""Whether poses can be a walker's: their shape, axes, scale and confidence, and what is missing from them.

Axes, scale and confidence are judged only where the joints lie like a body. Any other numbers pass as they are.
"""

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import NUM_JOINTS, Stream
from mmgait_hf.sensors.pose_geometry import Body, find_body

LOST_FRAMES = "frames without a pose"
_LARGEST = float(np.finfo(np.float32).max)
_FEWEST_PIXELS = 4
"""A body is taller than this in pixels, and shorter in fractions of a picture or in metres."""
_CONFIDENCES = (-0.1, 1.5)
"""The peak of a network's heatmap can be a little outside 0..1."""
_STRAY_SHARE = 0.02


def check_poses(stream: Stream, poses: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """One walk as finite (frames, 17, 3) floats, and what was changed. Good poses are returned without a copy.

    3D poses keep their axes and unit, since those of MMGait's release are not published.
    """
    changes: list[str] = []
    is_2d = stream.name == "pose2d"
    poses = _one_person(poses, is_2d, changes)
    poses = poses.astype(np.result_type(poses, np.float32), copy=False)
    if not np.abs(poses).max(initial=0) <= _LARGEST:
        changes.append(f"NaN or infinite joints {'set to zeros' if is_2d else 'filled in from the frames around them'}")
        poses = np.where((np.abs(poses) <= _LARGEST).all(-1, keepdims=True), poses, np.nan)
    if is_2d and (is_marked := (poses[..., :2] == -1).all(-1, keepdims=True)).any():
        changes.append("joints at -1, -1 set to zeros")
        poses = np.where(is_marked, np.nan, poses)
    if is_2d:
        poses = check_2d(poses, find_body(poses[..., :2]), changes)
    elif _are_confidences(poses[..., 2]):
        check_3d(poses, find_body(poses))
    is_found = (np.abs(poses[..., : 2 if is_2d else 3]) > 0).any((1, 2))
    if is_2d:
        is_found &= (np.abs(poses[..., 2]) > 0).any(1)
    if not is_found.any():
        raise MMGaitError(f"got {len(poses)} frames, but none holds a pose: their joints are all zeros or NaN")
    if not is_found.all():
        changes.append(f"{LOST_FRAMES} left out")
        poses = poses[is_found]
    if np.isnan(poses).any():
        poses = np.nan_to_num(poses) if is_2d else fill_joints(poses)
    return np.ascontiguousarray(poses), changes


def check_2d(
    poses: np.ndarray, body: Body | None, changes: list[str], picture_size: tuple[int, int] | None = None
) -> np.ndarray:
    """(poses, 17, 3) as pixels with x right and y down, and a confidence of 0..1. Zeros and NaN are missing joints."""
    return _in_pixels(_with_confidence(poses, changes), body, picture_size, changes) if body else poses


def check_3d(poses: np.ndarray, body: Body | None) -> None:
    """Refuse 2D poses that were given as 3D ones."""
    if body and body.height > 10 * _FEWEST_PIXELS and _are_confidences(poses[..., 2]):
        raise MMGaitError("has pixels and a confidence in place of x, y and z, so the poses are pose2d")


def are_fractions(poses: np.ndarray) -> bool:
    """Whether x and y lie in a picture whose sides are 1. Estimators place some joints a little outside it."""
    low, high = np.nanpercentile(poses[..., :2], (10, 90))
    return bool(low > -0.05 and high < 1.05)


def fill_joints(poses: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
    """Interpolate the NaN joints of one walk's 3D poses. As zeros they would jump to the origin, which may be far off.

    A joint moves with the body meanwhile. One that no frame has is put in the middle of the body.
    """
    is_seen = ~np.isnan(poses).any(-1, keepdims=True)
    times = np.arange(len(poses)) if times is None else times
    usual = _mean(poses - poses[:, [is_seen.sum(0).argmax()]], 0)
    middle = _mean(poses - (usual - _mean(usual, 1)), 1)
    middle = np.where(np.isnan(middle), _mean(poses, 1), middle)
    offsets = np.nan_to_num(poses - middle)
    for joint in np.flatnonzero(is_seen.any(0) & ~is_seen.all(0)):
        seen = is_seen[:, joint, 0]
        offsets[:, joint] = np.transpose([np.interp(times, times[seen], axis) for axis in offsets[seen, joint].T])
    return np.where(is_seen, poses, offsets + middle)


def _mean(values: np.ndarray, axis: int) -> np.ndarray:
    """Like `np.nanmean`, without its warning where all are NaN."""
    counts = (~np.isnan(values)).sum(axis, keepdims=True)
    return np.nansum(values, axis, keepdims=True) / np.where(counts, counts, np.nan).astype(values.dtype)


def _one_person(array: np.ndarray, is_2d: bool, changes: list[str]) -> np.ndarray:
    poses = array[None] if array.ndim == 2 else array
    if poses.ndim == 4 and 1 in poses.shape[:2]:
        poses = poses.reshape(-1, *poses.shape[2:])
    if is_2d and poses.shape[1:] == (NUM_JOINTS, 2):
        changes.append("confidence 1 added to joints without one")
        poses = np.concatenate([poses, np.ones_like(poses[..., :1])], -1)
    if poses.shape[1:] != (NUM_JOINTS, 3):
        raise MMGaitError(f"got shape {array.shape}. For other skeletons or several people, use `mmgait extract`")
    return poses


def _with_confidence(poses: np.ndarray, changes: list[str]) -> np.ndarray:
    confidence = poses[..., 2][(np.abs(poses[..., :2]) > 0).any(-1)]
    low, high = float(confidence.min()), float(confidence.max())
    if low == high == 0:
        changes.append("confidence 1 given to joints that all had 0")
        return np.concatenate([poses[..., :2], poses[..., :2].any(-1, keepdims=True)], -1)
    if _are_confidences(confidence):
        return poses
    if high == 2 and np.isin(confidence, (0, 1, 2)).all():
        changes.append("visibility flags 0, 1 and 2 scaled to confidences 0, 0.5 and 1")
        return poses / np.array([1, 1, 2], np.float32)
    if low >= 0 and np.median(confidence[confidence > 0]) > 20 and high <= 100 * _CONFIDENCES[1]:
        changes.append("confidence scaled from 0..100 to 0..1")
        return poses / np.array([1, 1, 100], np.float32)
    raise MMGaitError(
        f"has third values from {low:.3g} to {high:.3g}, but a confidence is 0..1. If they are z coordinates, the "
        "poses are pose3d. If they are logits or other scores, turn them into 0..1 or leave them out"
    )


def _in_pixels(poses: np.ndarray, body: Body, picture_size: tuple[int, int] | None, changes: list[str]) -> np.ndarray:
    if body.up == "x":
        raise MMGaitError("has people who lie sideways, with the head towards larger x. Turn the poses upright")
    if body.up == "-x":
        changes.append("coordinates swapped from (y, x) to (x, y) order")
        poses = poses[..., [1, 0, 2]]
    if body.height < _FEWEST_PIXELS:
        if not are_fractions(poses):
            raise MMGaitError(
                f"has a body {body.height:.2g} units tall, but 2D poses are in pixels. Scale them to pixels"
            )
        if picture_size is None:
            raise MMGaitError(
                "has x and y as fractions of a picture of unknown size, which distorts the body. "
                "Give `mmgait extract` the --picture-size W H, or multiply x by the width and y by the height"
            )
        changes.append("fractions of the picture scaled to pixels")
        poses = poses * np.array([*picture_size, 1], np.float32)
    if body.up == "y":
        if picture_size is None:
            raise MMGaitError(
                "has people upside down: y must point down, as in a picture. If it points up, "
                "give `mmgait extract` the --picture-size W H, or subtract y from the picture's height"
            )
        changes.append("y turned to point down")
        poses = poses.copy()
        poses[..., 1] = np.where(poses[..., :2].any(-1), picture_size[1] - poses[..., 1], 0)
    return poses


def _are_confidences(values: np.ndarray) -> bool:
    return bool(((values < _CONFIDENCES[0]) | (values > _CONFIDENCES[1])).sum() <= _STRAY_SHARE * values.size)
