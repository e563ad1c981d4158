"""Keypoints in a table, with a row for each pose or for each joint."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmgait_hf.extraction.dates import read_moment
from mmgait_hf.extraction.headings import SECONDS, XYZ, column_name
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
)
from mmgait_hf.extraction.tables import Table

FEWEST_JOINTS = 12
"""Arms and legs."""
_JOINT_NAMES = ("joint", "landmark", "keypoint", "name", "part", "bodypart")
_JOINT_COLUMNS = (
    *(name + ending for name in _JOINT_NAMES for ending in ("", "name", "type", "id", "index", "idx")),
    *("id", "index", "idx"),
)
_VALUE = "|".join(("x", "y", "z", *CONFIDENCE_NAMES, "v", "c", "s"))
_HEADINGS = (
    re.compile(rf"(?P<joint>.+?)(?:position|pos)?(?P<value>{_VALUE})(?:[cm]?m|px)?"),
    re.compile(rf"(?P<value>{_VALUE})(?P<joint>.+)"),
)
_WORDS = {"tracked": 1.0, "inferred": 0.5, "nottracked": 0.0} | dict.fromkeys(("na", "none", "null"), np.nan)
"""Kinect's tracking states, and missing values."""
_Row = tuple[str | int | None, float | None, str]
"""The frame, its time and the person."""


def read_table(path: Path, dimensions: int, has_header: bool = True) -> KeypointFile:
    """Without a header, a row is a joint's name, x, y and z."""
    table = Table(path, _is_header) if has_header else Table(path, XYZ, ("joint", *XYZ))
    places = {name: place for place, name in enumerate(table.names)}
    joints = _joint_columns(table.names)
    if len(joints) < FEWEST_JOINTS:
        joints = {"": {"confidence": first_of(places, CONFIDENCE_NAMES)} | {axis: places.get(axis) for axis in XYZ}}
    shared = [value for value in (*XYZ, "confidence") if all(each.get(value) is not None for each in joints.values())]
    numbers = table.numbers([columns[value] for value in shared for columns in joints.values()], _read_word)
    by_value = dict(zip(shared, np.split(numbers, len(shared), axis=1), strict=True))
    poses = pick_values(by_value["x"], by_value["y"], by_value.get("z"), by_value.get("confidence"), dimensions)

    def texts(names: Sequence[str]) -> list[str]:
        place = first_of(places, names)
        return [""] * len(poses) if place is None else [cells[0] for _, cells in table.rows([place])]

    times: list[float | None] = [None] * len(poses)
    unit = None
    if (place := first_of(places, TIME_NAMES)) is not None:
        times = table.numbers([place], lambda _, text: read_moment(text).seconds)[:, 0].tolist()
        unit = SECONDS.get(table.headings[place].unit or "")
    rows = list(
        zip(map(frame_label, texts(FRAME_NAMES), texts(PICTURE_NAMES)), times, texts(PERSON_NAMES), strict=True)
    )
    if "" in joints:
        found = _gather_joints(rows, [frame_label(text) for text in texts(_JOINT_COLUMNS)], poses[:, 0])
    else:
        found = [(row, pose, tuple(joints)) for row, pose in zip(rows, poses, strict=True)]
    frames = [Frame([Person(pose, names, track or None)], label, time) for (label, time, track), pose, names in found]
    return KeypointFile(frames, time_unit=unit)


def _is_header(names: Sequence[str]) -> bool:
    return {"x", "y"} <= set(names) or len(_joint_columns(names)) >= FEWEST_JOINTS


def _joint_columns(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The place of each value of each joint, from headings such as ``nose_x``, ``HipLeftX`` or ``x11``."""
    readings = []
    for pattern in _HEADINGS:
        joints: dict[str, dict[str, int]] = defaultdict(dict)
        for place, match in enumerate(map(pattern.fullmatch, names)):
            if match:
                joints[match["joint"]].setdefault(match["value"] if match["value"] in XYZ else "confidence", place)
        readings.append({joint: columns for joint, columns in joints.items() if {"x", "y"} <= columns.keys()})
    return max(readings, key=len)


def _gather_joints(
    rows: Sequence[_Row], names: Sequence[str | int | None], values: np.ndarray
) -> list[tuple[_Row, np.ndarray, tuple[str, ...]]]:
    """Poses from a row for each joint. A joint that comes again starts another pose. Nameless ones are counted."""
    poses: list[tuple[_Row, dict[str, int]]] = []
    latest: dict[object, dict[str, int]] = {}
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        key = (row[1] if row[0] is None else row[0], row[2])
        if key not in latest or str(name) in latest[key]:
            latest[key] = {}
            poses.append((row, latest[key]))
        latest[key][str(len(latest[key]) if name is None else name)] = index
    return [(row, values[list(joints.values())], tuple(joints)) for row, joints in poses]


def _read_word(place: int, text: str) -> float:
    if (word := column_name(text)) not in _WORDS:
        raise ValueError(text)
    return _WORDS[word]
