"""Keypoints as text: tables, and rows of bare numbers such as those of YOLO, Gait3D and NTU RGB+D."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.dates import read_moment
from mmgait_hf.extraction.headings import SECONDS, XYZ, column_name
from mmgait_hf.extraction.keypoint_frames import (
    CONFIDENCE_NAMES,
    FRAME_NAMES,
    PERSON_NAMES,
    TIME_NAMES,
    Frame,
    KeypointFile,
    Person,
    first_of,
    frame_label,
    pick_values,
)
from mmgait_hf.extraction.sources import Role
from mmgait_hf.extraction.tables import TABLE_SUFFIXES, Table

TEXT_SUFFIXES = (".txt", ".skeleton", *TABLE_SUFFIXES)
_FEWEST_JOINTS = 12
"""Arms and legs."""
_YOLO_BOX = 5
"""Numbers before the joints: the class and the box. A confidence and a track id may follow the joints."""
_GAIT3D_NUMBERS = 2 + 17 * 3
"""The picture's size, then the joints."""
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
_START_BYTES = 1 << 16
_JOINT_HEADING = re.compile(r"(?i)landmark|joint|keypoint|knee|(\b|_)[xy]_?\d|\d_?[xy]\b|\bx\b\W+y\b")
_NAMED_POINT = re.compile(r"[a-zA-Z][\w -]*([,;\t] *-?\d[\d.,eE-]*){3}\s*")

_Row = tuple[str | int | None, float | None, str]
"""The frame, its time and the person."""


def text_role(path: Path) -> Role:
    if path.suffix.lower() == ".skeleton":
        return "recording"
    with path.open("rb") as file:
        start = file.read(_START_BYTES).decode("utf-8-sig", "replace")
    if not start.strip():
        return "frame" if path.suffix.lower() == ".txt" else None  # YOLO's label of a picture without people
    try:
        rows = _number_rows(start if len(start) < _START_BYTES // 2 else start.rpartition("\n")[0])
    except ValueError:
        if _JOINT_HEADING.search(start):
            return "recording"
        # Rows of numbers with a fault are read, so that it is named.
        rows = [np.zeros(len(re.findall(r"\d\.\d", line))) for line in start.splitlines()]
        rows = [row for row in rows if len(row) >= 2 * _FEWEST_JOINTS]
    if not rows or sum(map(len, rows)) < 2 * _FEWEST_JOINTS or max(map(len, rows)) < 2:
        return None
    return "frame" if len(rows) == 1 or _is_yolo(rows[0]) or len(rows[0]) <= _YOLO_BOX else "recording"


def read_text_frame(path: Path, counts: Sequence[int]) -> Frame:
    """A line for each person, or for each joint of one person."""
    rows = _number_rows(path.read_text(encoding="utf-8-sig"))
    if rows and len(rows[0]) <= _YOLO_BOX:
        if len(rows[0]) == _YOLO_BOX and _is_yolo(rows[0]):
            raise MMGaitError("has YOLO's boxes without keypoints. Use a pose model")
        return Frame([Person(np.array(rows))])
    return Frame([_person_of(row, counts) for row in rows])


def read_text(path: Path, dimensions: int, counts: Sequence[int]) -> KeypointFile:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".skeleton":
        return _read_ntu(_number_rows(text), dimensions)
    if _NAMED_POINT.fullmatch(text[:200].partition("\n")[0]):
        return _read_table(Table(path, XYZ, ("joint", *XYZ)), dimensions)
    if _JOINT_HEADING.search(text[:_START_BYTES]):
        return _read_table(Table(path, _is_header), dimensions)
    rows = _number_rows(text)
    if rows and np.array_equal(rows[0], np.arange(len(rows[0]))):  # pandas' header for unnamed columns
        del rows[0]
    return KeypointFile([Frame([_person_of(row, counts)]) for row in rows])


def unflatten(values: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """One pose as (joints, values), if it is a row of the values of one of these numbers of joints."""
    if values.ndim == 2:
        return values
    for each in (3, 2, 4, 5):
        if values.ndim == 1 and len(values) / each in counts:
            return values.reshape(-1, each)
    raise MMGaitError(
        f"has poses of {values.size} numbers, which fit no skeleton. Leave out other columns or give them a header, "
        "and give --skeleton a file that names the joints"
    )


def _number_rows(text: str) -> list[np.ndarray]:
    rows = []
    for line in text.splitlines():
        if line.strip(" \t,;") and not line.startswith("# "):
            line, has_decimal_commas = line.strip(" "), ";" in line or "\t" in line
            cells = re.split("[;\t]", line.replace(",", ".")) if has_decimal_commas else re.split(" *, *| +", line)
            cells = cells if cells[-1] else cells[:-1]
            rows.append(np.array([cell.strip('" ') or "nan" for cell in cells], np.float64))
    return rows


def _read_ntu(rows: list[np.ndarray], dimensions: int) -> KeypointFile:
    """Each count precedes what it counts. A joint has x, y and z, then its place in the depth and colour pictures."""
    lines, frames = iter(rows), []
    columns = [0, 1, 2] if dimensions == 3 else [5, 6]
    for _ in range(int(next(lines)[0])):
        people = []
        for _ in range(int(next(lines)[0])):
            next(lines)  # the body's id, which is too long for a float, and its hands
            people.append(Person(np.array([next(lines)[columns] for _ in range(int(next(lines)[0]))])))
        frames.append(Frame(people))
    return KeypointFile(frames, fps=30)


def _is_yolo(row: np.ndarray) -> bool:
    box = row[1:_YOLO_BOX]
    return len(box) == _YOLO_BOX - 1 and row[0].is_integer() and bool(((box > 0) & (box <= 1.1)).all())


def _person_of(row: np.ndarray, counts: Sequence[int]) -> Person:
    if _is_yolo(row):
        sizes = (count * each for each in (3, 2) for count in counts)
        size = next((size for size in sizes if 0 <= len(row) - _YOLO_BOX - size <= 2), len(row))
        return Person(row[_YOLO_BOX:][:size])
    return Person(row[2:] if len(row) == _GAIT3D_NUMBERS else row)


def _is_header(names: Sequence[str]) -> bool:
    is_long = {"x", "y"} <= set(names) and not set(names).isdisjoint(_JOINT_COLUMNS)
    return is_long or len(_joint_columns(names)) >= _FEWEST_JOINTS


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


def _read_table(table: Table, dimensions: int) -> KeypointFile:
    """A row for each pose, or a row for each joint."""
    places = {name: place for place, name in enumerate(table.names)}
    joints = _joint_columns(table.names)
    if len(joints) < _FEWEST_JOINTS:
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
    rows = list(zip(map(frame_label, texts(FRAME_NAMES)), times, texts(PERSON_NAMES), strict=True))
    if "" in joints:
        found = _gather_joints(rows, [str(frame_label(text)) for text in texts(_JOINT_COLUMNS)], poses[:, 0])
    else:
        found = [(row, pose, tuple(joints)) for row, pose in zip(rows, poses, strict=True)]
    frames = [Frame([Person(pose, names, track or None)], label, time) for (label, time, track), pose, names in found]
    return KeypointFile(frames, time_unit=unit)


def _gather_joints(
    rows: Sequence[_Row], names: Sequence[str], values: np.ndarray
) -> list[tuple[_Row, np.ndarray, tuple[str, ...]]]:
    """Poses from a row for each joint. A joint that comes again starts another pose."""
    poses: list[tuple[_Row, dict[str, int]]] = []
    latest: dict[object, dict[str, int]] = {}
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        key = (row[1] if row[0] is None else row[0], row[2])
        if key not in latest or name in latest[key]:
            latest[key] = {}
            poses.append((row, latest[key]))
        latest[key][name] = index
    return [(row, values[list(joints.values())], tuple(joints)) for row, joints in poses]


def _read_word(place: int, text: str) -> float:
    if (word := column_name(text)) not in _WORDS:
        raise ValueError(text)
    return _WORDS[word]
