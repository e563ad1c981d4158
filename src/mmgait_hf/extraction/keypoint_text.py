"""Keypoints as text: tables with a header, and rows of bare numbers such as YOLO's and Gait3D's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.keypoint_frames import (
    CONFIDENCE_NAMES,
    PERSON_NAMES,
    TIME_NAMES,
    Frame,
    KeypointFile,
    Person,
    pick_values,
)
from mmgait_hf.extraction.sources import Role
from mmgait_hf.extraction.tables import TABLE_SUFFIXES, Table

TEXT_SUFFIXES = (".txt", *TABLE_SUFFIXES)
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
    re.compile(rf"(?P<joint>.+?)(?:position|pos)?(?P<value>{_VALUE})"),
    re.compile(rf"(?P<value>{_VALUE})(?P<joint>.+)"),
)
_START_BYTES = 1 << 16


def text_role(path: Path) -> Role:
    with path.open("rb") as file:
        start = file.read(_START_BYTES).decode("utf-8-sig", "replace")
    if not start.strip():
        return "frame" if path.suffix.lower() == ".txt" else None  # YOLO's label of a picture without people
    try:
        rows = _number_rows(start if len(start) < _START_BYTES // 2 else start.rpartition("\n")[0])
    except ValueError:
        has_joints = re.search(r"(?i)landmark|joint|keypoint|knee|(\b|_)[xy]_?\d|\d_?[xy]\b|\bx\b\W+y\b", start)
        return "recording" if has_joints else None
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
    try:
        rows = _number_rows(path.read_text(encoding="utf-8-sig"))
    except ValueError:
        return _read_table(Table(path, _is_header), dimensions)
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
        if (line := line.partition("#")[0].strip(" ")).strip(" \t,;"):
            cells = (
                re.split(r" *[;\t] *", line.replace(",", "."))
                if re.search("[;\t]", line)
                else re.split(" *, *| +", line)
            )
            cells = cells if cells[-1] else cells[:-1]
            rows.append(np.array([cell.strip('"') or "nan" for cell in cells], np.float64))
    return rows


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
    return len(_joint_columns(names)) >= _FEWEST_JOINTS or bool(
        {"x", "y"} <= set(names) and _among(names, _JOINT_COLUMNS)
    )


def _joint_columns(names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each joint's column for each of its values, from headings such as ``nose_x``, ``HipLeftX`` or ``x11``."""
    readings = []
    for pattern in _HEADINGS:
        joints: dict[str, dict[str, str]] = defaultdict(dict)
        for match in filter(None, map(pattern.fullmatch, names)):
            joints[match["joint"]].setdefault(match["value"] if match["value"] in "xyz" else "confidence", match[0])
        readings.append({joint: columns for joint, columns in joints.items() if {"x", "y"} <= columns.keys()})
    return max(readings, key=len)


def _read_table(table: Table, dimensions: int) -> KeypointFile:
    """A row for each pose, or a row for each joint."""
    frame, time, person = (_among(table.names, names) for names in (("frame",), TIME_NAMES, PERSON_NAMES))
    joints = _joint_columns(table.names)
    is_wide = len(joints) >= _FEWEST_JOINTS
    if not is_wide:
        columns = {value: value for value in "xyz" if value in table.names}
        joints = {"": columns | ({"confidence": name} if (name := _among(table.names, CONFIDENCE_NAMES)) else {})}
    shared = [value for value in ("x", "y", "z", "confidence") if all(value in each for each in joints.values())]
    numbers = table.numbers([columns[value] for value in shared for columns in joints.values()])
    by_value = dict(zip(shared, np.split(numbers, len(shared), axis=1), strict=True))
    poses = pick_values(by_value["x"], by_value["y"], by_value.get("z"), by_value.get("confidence"), dimensions)

    labels = [_label(text) for text in _texts(table, frame, len(poses))]
    times = table.numbers([time])[:, 0].tolist() if time else [None] * len(poses)
    rows = list(zip(labels, times, _texts(table, person, len(poses)), strict=True))
    if is_wide:
        people = (Person(pose, tuple(joints), row[2]) for pose, row in zip(poses, rows, strict=True))
        return KeypointFile([Frame([person], *row[:2]) for person, row in zip(people, rows, strict=True)])
    groups: list[tuple[tuple[str | int | None, float | None, str | None], dict[str, np.ndarray]]] = []
    latest: dict[object, dict[str, np.ndarray]] = {}
    for row, name, values in zip(
        rows, _texts(table, _among(table.names, _JOINT_COLUMNS), len(poses)), poses, strict=True
    ):
        key = (row[1] if row[0] is None else row[0], row[2])
        if key not in latest or name in latest[key]:  # a joint that comes again starts another pose
            latest[key] = {}
            groups.append((row, latest[key]))
        latest[key][name or ""] = values[0]
    return KeypointFile([Frame([Person(np.array(list(j.values())), tuple(j), row[2])], *row[:2]) for row, j in groups])


def _texts(table: Table, column: str | None, rows: int) -> list[str | None]:
    return [cells[0] for _, cells in table.rows([column])] if column else [None] * rows


def _label(text: str | None) -> str | int | None:
    """A frame's number, or its name."""
    return int(match[1]) if text and (match := re.fullmatch(r"(\d+)(?:[.,]0*)?", text)) else text


def _among(names: Sequence[str], wanted: Sequence[str]) -> str | None:
    return next((name for name in wanted if name in names), None)
