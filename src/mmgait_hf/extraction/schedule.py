"""Sensors share no clock, so two tables cut them into the same walks: when each recording began, and each walk."""

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.schedule_times import Cell, read_times
from mmgait_hf.extraction.sources import check_walk
from mmgait_hf.extraction.tables import Table
from mmgait_hf.modalities import FRAME_RATE, Walk

T = TypeVar("T")


class Slot(NamedTuple):
    start: float
    end: float
    walk: Walk


class Schedule:
    """Without a table of ``starts``, every recording begins at 0 seconds."""

    def __init__(self, walks: Path, starts: Path | None) -> None:
        walk_rows = _read(walks, "--walks", (*Walk._fields, "start", "end"))
        start_rows = _read(starts, "--starts", ("recording", "start")) if starts else []
        walk_times, start_times = read_times(
            [Cell(text, where) for where, cells in walk_rows for text in cells[-2:]],
            [Cell(start, where) for where, (_, start) in start_rows] if starts else None,
        )
        self.slots = sorted(
            Slot(start, end, check_walk(Walk(*map(_composed, cells[:-2])), where))
            for (where, cells), start, end in zip(walk_rows, walk_times[::2], walk_times[1::2], strict=True)
        )
        _check_slots(self.slots, walks)
        self._table, self._starts = starts, dict[str, float]()
        for (where, (name, _)), seconds in zip(start_rows, start_times, strict=True):
            if not name or "\0" in name:
                raise MMGaitError(f"{where} has the recording {name!r}. Write its path from the table's folder.")
            if self._starts.setdefault(_key((starts or walks).parent / name.replace("\\", "/")), seconds) != seconds:
                raise MMGaitError(f"{where} gives {name!r} a second start. Keep one row for each recording.")

    def start_of(self, recording: Path, default: float | None = None) -> float:
        start = self._starts.get(_key(recording), default) if self._table else 0.0
        if start is None:
            raise MMGaitError(f"has no row in {self._table}. Add one, with its path from that table's folder")
        return start

    def cut(self, frames: Iterable[tuple[int, T]]) -> Iterator[tuple[Walk, Iterator[tuple[int, T]]]]:
        """The frames of each walk, from its start to just before its end."""

        def walk_at(frame: tuple[int, T]) -> Walk | None:
            seconds = frame[0] / FRAME_RATE + 1e-4
            latest = bisect_right(self.slots, seconds, key=lambda slot: slot.start) - 1
            return self.slots[latest].walk if latest >= 0 and seconds < self.slots[latest].end else None

        return ((walk, group) for walk, group in groupby(frames, walk_at) if walk)


def _composed(text: str) -> str:
    """macOS writes an accent as a character of its own."""
    return unicodedata.normalize("NFC", text)


def _key(path: Path) -> str:
    return _composed(str(path.resolve()))


def _read(path: Path, option: str, columns: Sequence[str]) -> list[tuple[str, list[str]]]:
    if not path.is_file():
        raise MMGaitError(f"{option} {path} is not a file. Name a CSV table with the columns {', '.join(columns)}.")
    try:
        if not (rows := list(Table(path, columns).rows(columns))):
            raise MMGaitError("has no rows under its header")
        return [(f"{path} line {line}", cells) for line, cells in rows]
    except MMGaitError as error:
        raise MMGaitError(f"{option} {path} {error}.") from error


def _check_slots(slots: list[Slot], path: Path) -> None:
    seen = set()
    for start, end, walk in slots:
        if end <= start or walk in seen:
            problem = "is listed twice" if walk in seen else "does not end after its start"
            raise MMGaitError(f"In {path}, the walk {walk} {problem}. Give each walk one row, with its start first.")
        seen.add(walk)
    for first, second in pairwise(slots):
        if second.start < first.end:
            raise MMGaitError(f"In {path}, {second.walk} starts before {first.walk} ends. Walks must not overlap.")
