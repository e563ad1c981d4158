"""The times of --walks and --starts, on one clock."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.dates import DAY, read_day, read_moment

_SERIAL_1970 = 25_569
"""Spreadsheets count days from the end of 1899."""
_SERIAL_DATES = (30_000, 80_000)
_SERIAL_DECIMALS = 6
"""Of a day, which are 0.09 seconds."""
_SHORTEST_WALK = 0.01
_MINUTES_AND_SECONDS = re.compile(r"(\d{1,4}):([0-5]\d[.,]\d+)")
_ISO_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")
_WRITE_IN_FULL = "Write it in full, as 14:03:12.5 or 2026-05-01 14:03:12.5, in a cell that is formatted as text."


class Cell(NamedTuple):
    text: str
    where: str

    def refused(self, why: str) -> MMGaitError:
        return MMGaitError(f"{self.where} has the time {self.text[:80]!r}{why}")


class _Time(NamedTuple):
    form: str
    seconds: float
    day: str = ""
    """A date that is still to be added."""


def read_times(walks: Sequence[Cell], starts: Sequence[Cell] | None) -> tuple[list[float], list[float]]:
    """The seconds of each walk's start and end in turn, and of each recording's start."""
    lengths = np.diff(np.reshape([_number(cell) for cell in walks], (-1, 2)))
    # No walk is this short in seconds, so the numbers are a spreadsheet's days.
    in_days = bool(((lengths > 0) & (lengths < _SHORTEST_WALK)).sum() > lengths.size / 2)
    walk_times = [_read(cell, in_days, is_elapsed=starts is None) for cell in walks]
    walk_form = walk_times[0].form if walks else "seconds"
    start_times = [_read(cell, walk_form != "seconds" and _is_serial(cell)) for cell in starts or ()]

    cells, times = [*walks, *(starts or ())], walk_times + start_times
    forms = {"seconds": "0 (there is no --starts)"} if starts is None else {}
    for cell, time in zip(cells, times, strict=True):
        forms.setdefault(time.form, f"{cell.text!r} ({cell.where})")
        if len(forms) > 1:
            raise MMGaitError(f"The times {' and '.join(forms.values())} are on different clocks. Use one form.")

    is_one_day = len({time.day for time in times}) == 1  # then it does not matter which
    walk_seconds = _add_days(walks, walk_times, is_one_day)
    start_seconds = _add_days(starts or (), start_times, is_one_day)
    return _pass_midnight(walk_seconds, start_seconds) if "time of day" in forms else (walk_seconds, start_seconds)


def _read(cell: Cell, in_days: bool, is_elapsed: bool = False) -> _Time:
    if math.isfinite(number := _number(cell)):
        return _from_serial(cell) if in_days else _Time("seconds", number)
    if match := _MINUTES_AND_SECONDS.fullmatch(cell.text):
        if is_elapsed:
            return _Time("seconds", 60 * int(match[1]) + float(match[2].replace(",", ".")))
        raise cell.refused(f", which has no hours; spreadsheets hide them. {_WRITE_IN_FULL}")
    try:
        moment = read_moment(cell.text)
        if moment.day:
            read_day(moment.day)
    except ValueError:
        raise cell.refused(
            ". Write seconds (12.5), a time of day (14:03:12.5), or a date and time (2026-05-01 14:03:12.5)."
        ) from None
    if not moment.has_seconds and not _ISO_DATE.fullmatch(moment.day):
        raise cell.refused(f", which lacks its seconds or its hours; spreadsheets hide them. {_WRITE_IN_FULL}")
    if is_elapsed and not moment.day and moment.seconds < 3600:
        return _Time("seconds", moment.seconds)
    return _Time("zoned " * moment.is_zoned + ("date" if moment.day else "time of day"), moment.seconds, moment.day)


def _number(cell: Cell) -> float:
    try:
        return number if math.isfinite(number := float(cell.text.replace(",", "."))) else math.nan
    except ValueError:
        return math.nan


def _is_serial(cell: Cell) -> bool:
    return 0 < _number(cell) < 1 or _SERIAL_DATES[0] < _number(cell) < _SERIAL_DATES[1]


def _from_serial(cell: Cell) -> _Time:
    days = _number(cell)
    seconds = round(days % 1 * DAY, 3)
    if round(days, _SERIAL_DECIMALS - 1) == days and not seconds.is_integer():
        raise cell.refused(f", a spreadsheet's count of days that is rounded to about a second. {_WRITE_IN_FULL}")
    return _Time("time of day", seconds) if days < 1 else _Time("date", (days // 1 - _SERIAL_1970) * DAY + seconds)


def _add_days(cells: Sequence[Cell], times: Sequence[_Time], is_one_day: bool) -> list[float]:
    """One table has one order of day and month, which any day after the 12th shows."""
    readings = [read_day(time.day) if time.day else {"day first": 0, "month first": 0} for time in times]
    orders = ["day first", "month first"]
    for cell, reading in zip(cells, readings, strict=True):
        if not (orders := [order for order in orders if order in reading]):
            raise cell.refused(f", but earlier dates have day and month the other way round. {_WRITE_IN_FULL}")
    for cell, reading in zip(cells, readings, strict=True):
        if len(days := sorted({reading[order] for order in orders})) > 1 and not is_one_day:
            both = " or ".join(datetime.fromtimestamp(day, UTC).strftime("%Y-%m-%d") for day in days)
            raise cell.refused(f", whose date is {both}. {_WRITE_IN_FULL}")
    return [reading[orders[0]] + time.seconds for reading, time in zip(readings, times, strict=True)]


def _pass_midnight(walks: list[float], starts: list[float]) -> tuple[list[float], list[float]]:
    """Where over half a day lies between two times, the earlier ones are of the next morning."""
    times = np.unique([*walks, *starts])
    gaps = np.diff(times)
    if not len(gaps) or gaps.max() <= DAY / 2 or times[-1] >= DAY:
        return walks, starts
    morning = times[gaps.argmax()]
    if max(starts, default=0) <= morning:  # every recording began before the gap, and one ran through it
        return walks, starts
    return [time + DAY * (time <= morning) for time in walks], [time + DAY * (time <= morning) for time in starts]
