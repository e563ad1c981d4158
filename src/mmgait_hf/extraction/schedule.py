"""Sensors share no clock, so two tables cut them into the same walks: when each recording began, and each walk."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.sources import check_walk
from mmgait_hf.extraction.tables import Table
from mmgait_hf.modalities import FRAME_RATE, Walk

T = TypeVar("T")

_TIME_OF_DAY = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")


class Slot(NamedTuple):
    start: float
    end: float
    walk: Walk


class Schedule:
    """Without a table of ``starts``, every recording begins at 0 seconds."""

    def __init__(self, walks: Path, starts: Path | None) -> None:
        self._forms = {} if starts else {"seconds": "0 (there is no --starts)"}
        self.slots = sorted(
            Slot(self._seconds(start, where), self._seconds(end, where), check_walk(Walk(*names), where))
            for where, (*names, start, end) in _read(walks, "--walks", (*Walk._fields, "start", "end"))
        )
        _check_slots(self.slots, walks)
        self._table, self._starts = starts, dict[Path, float]()
        for where, (name, start) in _read(starts, "--starts", ("recording", "start")) if starts else ():
            path, seconds = (starts or walks).parent / name.replace("\\", "/"), self._seconds(start, where)
            if self._starts.setdefault(path.resolve(), seconds) != seconds:
                raise MMGaitError(f"{where} gives {name!r} a second start. Keep one row for each recording.")

    def start_of(self, recording: Path, default: float | None = None) -> float:
        start = self._starts.get(recording.resolve(), default) if self._table else 0.0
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

    def _seconds(self, text: str, where: str) -> float:
        try:
            form, seconds = _parse_time(text.replace(",", "."))
        except ValueError:
            raise MMGaitError(
                f"{where} has the time {text!r}. Write seconds (12.5), a time of day (14:03:12.5), "
                "or an ISO date and time (2026-05-01 14:03:12.5)."
            ) from None
        self._forms.setdefault(form, f"{text!r} ({where})")
        if len(self._forms) > 1:
            raise MMGaitError(f"The times {' and '.join(self._forms.values())} are on different clocks. Use one form.")
        return seconds


def _parse_time(text: str) -> tuple[str, float]:
    if match := _TIME_OF_DAY.fullmatch(text):
        hours, minutes, seconds = map(float, match.groups())
        return "time of day", 3600 * hours + 60 * minutes + seconds
    if ":" in text:
        moment = datetime.fromisoformat(text)
        return "zoned date" if moment.tzinfo else "date", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return "seconds", float(text)


def _read(path: Path, option: str, columns: Sequence[str]) -> list[tuple[str, list[str]]]:
    if not path.is_file():
        raise MMGaitError(f"{option} {path} is not a file. Name a CSV table with the columns {', '.join(columns)}.")
    try:
        return [(f"{path} line {line}", cells) for line, cells in Table(path, columns).rows(columns)]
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
