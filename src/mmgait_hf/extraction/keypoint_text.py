"""Keypoints as text: what kind a file is, and rows of bare numbers such as YOLO's, Gait3D's and NTU RGB+D's."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.keypoint_frames import USUAL_PEOPLE, Frame, KeypointFile, Person
from mmgait_hf.extraction.keypoint_tables import FEWEST_JOINTS, read_table
from mmgait_hf.extraction.sources import Role
from mmgait_hf.extraction.tables import TABLE_SUFFIXES

TEXT_SUFFIXES = (".txt", ".skeleton", *TABLE_SUFFIXES)
_YOLO_BOX = 5
"""Numbers before the joints: the class and the box. A confidence and a track id may follow the joints."""
_GAIT3D_NUMBERS = 2 + 17 * 3
"""The picture's size, then the joints."""
_START_BYTES = 1 << 16
_JOINT_HEADING = re.compile(r"(?i)landmark|joint|keypoint|knee|(\b|_)[xy]_?\d|\d_?[xy]\b|\bx\b\W+y\b")
_NUMBER_CELL = re.compile(r'(?:[,;\t] ?"?|\d )-?\d')
_NAMED_POINT = re.compile(r"[a-zA-Z][\w -]*([,;\t] *-?\d[\d.,eE-]*){3}\s*")


def text_role(path: Path) -> Role:
    if path.suffix.lower() == ".skeleton":
        return "recording"
    with path.open("rb") as file:
        start = file.read(_START_BYTES).decode("utf-8-sig", "replace")
    if not start.strip():
        return "frame" if path.suffix.lower() == ".txt" else None  # YOLO's label of a picture without people
    try:
        rows = _number_rows(start if len(start) < _START_BYTES // 2 else start.rpartition("\n")[0])
    except ValueError:  # a header, a faulty number, or prose
        counts = [len(_NUMBER_CELL.findall(line)) for line in start.splitlines()]
        if _JOINT_HEADING.search(start) and sum(counts) >= 2 * FEWEST_JOINTS:
            return "either" if len(start) < _START_BYTES // 2 and _has_few_poses(path) else "recording"
        poses = sum(count >= 2 * FEWEST_JOINTS for count in counts)
        return "recording" if poses > 1 else "frame" if poses else None
    if not rows or sum(map(len, rows)) < 2 * FEWEST_JOINTS or max(map(len, rows)) < 2:
        return None
    if len(rows) == 1 or _is_yolo(rows[0]) or len(rows[0]) <= _YOLO_BOX:
        return "frame"
    return "either" if len(rows) <= USUAL_PEOPLE and len(start) < _START_BYTES // 2 else "recording"


def read_text_frame(path: Path, dimensions: int, counts: Sequence[int]) -> Frame:
    """A table, or a line of numbers for each person or for each joint of one person."""
    text = path.read_text(encoding="utf-8-sig")
    if table := _read_if_table(path, text, dimensions):
        if len({frame.label for frame in table.frames}) > 1:
            raise MMGaitError("holds several frames. Keep whole walks in another folder than single frames")
        time = table.frames[0].time if table.frames else None
        return Frame([person for frame in table.frames for person in frame.people], time=time)
    rows = _number_rows(text)
    if rows and len(rows[0]) <= _YOLO_BOX:
        if len(rows[0]) == _YOLO_BOX and _is_yolo(rows[0]):
            raise MMGaitError("has YOLO's boxes without keypoints. Use a pose model")
        return Frame([Person(np.array(rows))])
    return Frame([_person_of(row, counts) for row in rows])


def read_text(path: Path, dimensions: int, counts: Sequence[int]) -> KeypointFile:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".skeleton":
        return _read_ntu(_number_rows(text), dimensions)
    if table := _read_if_table(path, text, dimensions):
        return table
    rows = _number_rows(text)
    if rows and np.array_equal(rows[0], np.arange(len(rows[0]))):  # pandas' header for unnamed columns
        del rows[0]
    elif rows and np.isnan(rows[0][0]) and np.array_equal(rows[0][1:], np.arange(len(rows[0]) - 1)):  # with its index
        rows = [row[1:] for row in rows[1:]]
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


def _read_if_table(path: Path, text: str, dimensions: int) -> KeypointFile | None:
    if _NAMED_POINT.fullmatch(text[:200].partition("\n")[0]):
        return read_table(path, dimensions, has_header=False)
    return read_table(path, dimensions) if _JOINT_HEADING.search(text[:_START_BYTES]) else None


def _has_few_poses(path: Path) -> bool:
    """Whether a small table could be one frame."""
    try:
        frames = read_text(path, 2, ()).frames
    except (MMGaitError, ValueError):
        return False
    return len(frames) <= USUAL_PEOPLE and len({frame.label for frame in frames}) == 1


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
