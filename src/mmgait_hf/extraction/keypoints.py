"""Keypoint files."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mmgait_hf.data.listing import check_size
from mmgait_hf.data.masks import natural_order
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.numpy_files import NUMPY_SUFFIXES, is_sequence, load_array
from mmgait_hf.extraction.sources import Role, Source

MAX_KEYPOINT_BYTES = 256 << 20
MAX_PEOPLE = 200
"""In one frame. Matching them to the tracks takes time that grows with the cube of their number."""
EXPECTED = (
    "a NumPy or JSON array of (frames, joints, values) or (frames, people, joints, values), "
    "a folder of OpenPose's JSON files, or a JSON list of COCO results"
)


def keypoint_role(path: Path) -> Role:
    if path.suffix.lower() in NUMPY_SUFFIXES:
        return "recording" if is_sequence(path) else "frame"
    if path.suffix.lower() != ".json":
        return None
    with path.open("rb") as file:
        start = file.read(256)
    return (
        "frame" if b'"people"' in start else "recording" if start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"[" else None
    )


def read_keypoints(source: Source, dimensions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every pose's frame number and place among that frame's people, and the (poses, joints, dimensions + 1) poses.

    The last value is the confidence. A joint that was not detected is NaN.
    """
    paths = [Path(file.address) for file in source.files]
    check_size(max(file.size for file in source.files), MAX_KEYPOINT_BYTES)
    try:
        frames: Iterable[tuple[int, Any]]
        if keypoint_role(paths[0]) == "frame":
            frames = enumerate(_read_frame(path, dimensions) for path in paths)
        else:
            frames = _read_sequence(paths[0], dimensions)
        found = [(number, place, pose) for number, people in frames for place, pose in enumerate(_few(people))]
        numbers, places, poses = (np.array([entry[part] for entry in found]) for part in range(3))
        poses = poses.astype(np.float32)
    except MMGaitError:
        raise
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise MMGaitError(f"is not {EXPECTED} ({str(error)[:100]})") from error
    if not found:
        poses = np.empty((0, 17, dimensions))
    if poses.ndim != 3 or poses.shape[2] - dimensions not in (0, 1):
        values = f"{', '.join('xyz'[:dimensions])} and perhaps a confidence"
        raise MMGaitError(f"has poses of shape {poses.shape[1:]}, but each joint needs {values}. Expected {EXPECTED}")
    if poses.shape[2] == dimensions:
        poses = np.pad(poses, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    elif np.nanmin(poses[..., -1], initial=0) < -0.1:
        raise MMGaitError("has negative confidences. If they are z coordinates, give --sensor pose3d")
    # In 3D, one joint at the origin is the root, not a miss.
    is_zero = ~poses[..., :dimensions].any(-1)
    is_zero &= is_zero.all(-1, keepdims=True) | (dimensions == 2)
    poses[is_zero | (poses[..., -1] <= 0) | ~np.isfinite(poses).all(-1)] = np.nan
    seen = np.isfinite(poses[..., 0]).mean(1) >= 1 / 3
    return numbers[seen], places[seen], poses[seen]


def _few(people: Any) -> Any:
    if len(people) > MAX_PEOPLE:
        raise MMGaitError(f"has {len(people):,} people in one frame, over the limit of {MAX_PEOPLE}")
    return people


def _read_frame(path: Path, dimensions: int) -> list[np.ndarray]:
    if path.suffix.lower() in NUMPY_SUFFIXES:
        return [np.array(load_array(path))]
    people = json.loads(path.read_bytes())["people"]
    return [np.reshape(person[f"pose_keypoints_{dimensions}d"], (-1, dimensions + 1)) for person in people]


def _read_sequence(path: Path, dimensions: int) -> Iterator[tuple[int, Any]]:
    is_numpy = path.suffix.lower() in NUMPY_SUFFIXES
    content = load_array(path, MAX_KEYPOINT_BYTES) if is_numpy else json.loads(path.read_bytes())
    if not (len(content) and isinstance(content[0], dict)):
        array = np.asarray(content, np.float32)
        return enumerate(array if array.ndim == 4 else array[:, None])
    frames: dict[int, list[np.ndarray]] = {}
    for result in content:
        numbers = [piece for piece in natural_order(Path(str(result["image_id"])).stem)[0] if isinstance(piece, int)]
        if not numbers:
            raise MMGaitError(f"has the image_id {result['image_id']!r}, but needs one that ends in the frame's number")
        frames.setdefault(numbers[-1], []).append(np.reshape(result["keypoints"], (-1, 3)))
    return iter(sorted(frames.items()))
