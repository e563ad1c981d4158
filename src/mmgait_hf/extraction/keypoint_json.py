"""Keypoints in JSON, as OpenPose, AlphaPose, MMPose, MediaPipe, Ultralytics, COCO and Azure Kinect write them.

They differ in their keys and in how they nest frames, people and joints, so one walk through the nesting reads all.
"""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mmgait_hf.extraction.headings import column_name
from mmgait_hf.extraction.keypoint_frames import (
    CONFIDENCE_NAMES,
    FRAME_NAMES,
    PERSON_NAMES,
    PICTURE_NAMES,
    TIME_NAMES,
    Frame,
    KeypointFile,
    Person,
    first_of,
    frame_label,
    pick_values,
    read_time,
)
from mmgait_hf.extraction.sources import Role
from mmgait_hf.sensors.skeletons import joint_name

_FRAMES = ("frames", "instanceinfo", "annotations", "results", "data")
_PEOPLE = ("people", "instances", "bodies", "persons", "poses")
_POSES_2D = ("posekeypoints2d", "posekeypoints", "keypoints2d", "poselandmarks", "landmarks", "landmark", "keypoints")
_POSES_3D = ("posekeypoints3d", "keypoints3d", "poseworldlandmarks", "worldlandmarks", "jointpositions")
POSE_NAMES = {2: (*_POSES_2D, "joints", "pose"), 3: (*_POSES_3D, *_POSES_2D, "joints", "pose")}
_KNOWN_START = re.compile(
    rb'^\W*$|^[^\w[]*\[[\s\[]*[-\dnN]|^\W*\{\s*"[^"\d]*\d[^"]*"\s*:\s*\[\s*\['
    rb'|keypoint|landmark|joint|"(people|instances|bodies|frames|annotations|images|x|nose)"',
    re.IGNORECASE,
)
_JOINT_LIST = re.compile(rb'\W*"(joints|keypoints)"\s*:\s*\[\s*"\D')
"""A file for --skeleton."""
_LARGEST_FRAME_BYTES = 1 << 18
_MOST_VALUES = 5
"""Of one joint: x, y, z, visibility and presence."""

_key = lru_cache(maxsize=4096)(column_name)


def json_role(path: Path) -> Role:
    with path.open("rb") as file:
        start = file.read(_LARGEST_FRAME_BYTES)
    if not _KNOWN_START.search(start) or _JOINT_LIST.match(start):
        return None
    try:
        return "frame" if _frames_in(json.loads(start)) is None else "recording"
    except (ValueError, RecursionError):  # long or damaged
        return "frame" if not start or re.match(rb'[^[]*"people"', start[:256]) else "recording"


def read_json_frame(path: Path, dimensions: int) -> Frame:
    return _frame(json.loads(path.read_bytes()), None, dimensions)


def read_json(path: Path, dimensions: int) -> KeypointFile:
    content = json.loads(path.read_bytes())
    top = _fields(content)
    frames = [_frame(node, label, dimensions) for label, node in _frames_in(content) or [(None, content)]]
    if images := {image["id"]: image for image in top.get("images", ())}:  # a COCO dataset
        top |= next(iter(images.values()))
        frames = [frame._replace(label=images[frame.label].get("file_name", frame.label)) for frame in frames]
    size = [first_of(top, (side, f"image{side}", f"frame{side}", f"video{side}")) for side in ("width", "height")]
    fps = first_of(top, ("fps", "framerate"))
    return KeypointFile(frames, (int(size[0]), int(size[1])) if all(size) else None, float(fps) if fps else None)


def _frames_in(node: Any) -> Iterable[tuple[str | None, Any]] | None:
    """Each frame after its key, or ``None`` if the node is itself one frame."""
    if isinstance(node, dict):
        if (inner := first_of(_fields(node), _FRAMES)) is not None:
            return _frames_in(inner)
        return node.items() if node and all(re.search(r"\d", key) for key in node) else None
    if not isinstance(node, list) or not node or _is_pose(node):
        return None
    fields = _fields(node[0])
    is_detection = fields.keys() & {"bbox", "box"} and not fields.keys() & {*FRAME_NAMES, *TIME_NAMES}
    return None if is_detection else ((None, frame) for frame in node)


def _frame(node: Any, label: str | None, dimensions: int) -> Frame:
    fields = _fields(node)
    name, time = first_of(fields, FRAME_NAMES), first_of(fields, TIME_NAMES)
    name = frame_label(label if name is None else name, first_of(fields, PICTURE_NAMES))
    return Frame(_people(node, dimensions), name, read_time(time))


def _people(node: Any, dimensions: int) -> list[Person]:
    if not node:
        return []
    if isinstance(node, list):
        if _is_pose(node):
            return [_person(node, [first_of(_fields(joint), ("name", "part")) for joint in node], dimensions)]
        return [person for each in node for person in _people(each, dimensions)]
    fields = _fields(node)
    if "x" in fields:  # Ultralytics: a list for each value
        return [Person(_joint(node, dimensions))]
    if keys := [key for key in (*_PEOPLE, *POSE_NAMES[dimensions]) if key in fields]:
        people = _people(next(filter(None, (fields[key] for key in keys)), None), dimensions)
        track, scores = first_of(fields, PERSON_NAMES), first_of(fields, CONFIDENCE_NAMES[::-1])
        if len(people) == 1 and isinstance(scores, list) and people[0].values.shape[1:] == (dimensions,):
            people = [people[0]._replace(values=np.column_stack([people[0].values, np.ravel(scores)]))]
        if len(people) == 1 and track not in (None, -1, [-1]):
            people = [people[0]._replace(track=str(track))]
        return people
    joints = {name: joint for name, joint in node.items() if _is_joint(joint)}
    if not any(joint_name(name) or name[-1:].isdigit() for name in joints) and fields.keys() - {
        *FRAME_NAMES,
        *TIME_NAMES,
    }:
        raise ValueError(f"it has the keys {', '.join(list(node)[:6])}, and no keypoints")
    return [_person(list(joints.values()), list(joints), dimensions)] if joints else []


def _person(joints: list[Any], names: list[Any], dimensions: int) -> Person:
    if all(isinstance(joint, int | float | None) for joint in joints):
        return Person(np.array(joints, np.float64))
    rows = [None if joint is None else _joint(joint, dimensions) for joint in joints]
    missing = np.full_like(next(row for row in rows if row is not None), np.nan)
    values = np.stack([missing if row is None else row for row in rows])
    return Person(values, tuple(names) if all(isinstance(name, str) for name in names) else ())


def _joint(node: Any, dimensions: int) -> np.ndarray:
    if isinstance(node, list):
        return np.array(node, np.float64)
    fields = _fields(node) | _fields(node.get("position"))
    return pick_values(fields["x"], fields["y"], fields.get("z"), first_of(fields, CONFIDENCE_NAMES), dimensions)


def _is_pose(items: list[Any]) -> bool:
    """Whether a list holds one person's joints or numbers, and not people or frames."""
    first = next((item for item in items if item is not None and item != []), None)
    return isinstance(first, int | float) or _is_joint(first)


def _is_joint(node: Any) -> bool:
    if isinstance(node, dict):
        return "position" in node or not isinstance(_fields(node).get("x", []), list)
    return (
        isinstance(node, list)
        and 2 <= len(node) <= _MOST_VALUES
        and all(isinstance(value, int | float | None) for value in node)
    )


def _fields(node: Any) -> dict[str, Any]:
    return {_key(key): value for key, value in node.items()} if isinstance(node, dict) else {}
