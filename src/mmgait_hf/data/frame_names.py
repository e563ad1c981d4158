"""What the names of a recording's frames say about their order and their times.

Names can be read in several ways, as ``12.5`` is seconds, milliseconds or frame 5 of take 12. A reading counts only if
it gives a camera's rate, and of those the steadiest wins.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np

from mmgait_hf.errors import MMGaitError

RATES = (1.9, 500)
"""Frames a second that times can have."""

_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9, "100 ns ticks": 1e-7}
_USUAL_RATE = 15
_EPOCH_SECONDS = (9e8, 4e9)
_LONGEST_STRIDE = 15
"""Whole numbers that are farther apart than this are times: a gait cannot be seen in every 16th frame."""

_NUMBER = re.compile(r"(?<!\d)\d{1,40}(?:[.,]\d{1,40})?(?!\d)", re.ASCII)
_WHOLE_NUMBER = re.compile(r"(?<!\d)\d{1,40}(?!\d)", re.ASCII)
_FRACTION = r"(?:\D?(?P<fraction>\d{1,20}))?"
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?([0-5]\d)\D?([0-5]\d)" + _FRACTION, re.ASCII
)
_TIME_OF_DAY = re.compile(r"(?<!\d)([0-2]?\d)[-_.:h]([0-5]\d)[-_.:m]([0-5]\d)(?!\d)" + _FRACTION, re.ASCII)
_EPOCH = re.compile(r"(?<!\d)([1-3]\d{9})(?!\d)" + _FRACTION, re.ASCII)
_SECONDS_AND_NANOSECONDS = re.compile(r"(?<!\d)(\d{1,9})[-_.](?P<fraction>\d{1,9})(?=\D*$)", re.ASCII)


class FrameNames(NamedTuple):
    """The frames of one recording, in order."""

    order: list[int]
    """Their places among the names that were given. A stray name has none."""
    stamps: np.ndarray
    """Seconds on the recorder's clock, frame numbers, or only their places."""
    clock: Literal["time", "number", "order"]
    guessed_unit: str = ""
    """Of times that only their pace shows to be times."""


def read_names(names: Sequence[str]) -> FrameNames:
    """Read distinct names, with or without a suffix. It is an error if they are not one series."""
    stems = [re.sub(r"(\.[a-z][a-z0-9]{1,4})+$", "", name.casefold()) for name in names]
    places = sorted(_series(stems, names), key=lambda place: natural_order(stems[place]))
    stems = [stems[place] for place in places]
    if len(stems) < 2 or len(set(map(_template, stems))) > 1:
        return FrameNames(places, np.arange(len(places), dtype=float), "order")
    [(commonest, count)] = Counter(stems).most_common(1)
    if count > 1:
        first, second = (names[place] for place in places[stems.index(commonest) :][:2])
        raise MMGaitError(f"has one frame twice, as {first} and {second}. Pick one kind with --only")
    times, unit = _read_times(stems)
    if (stamps := _read_numbers(_WHOLE_NUMBER, stems) if times is None else times) is None:
        raise MMGaitError(
            f"has names from {names[places[0]]} to {names[places[-1]]}, which hold neither a number for each frame nor "
            "times of 2 to 500 frames a second. Give each walk or camera a folder, or pick one with --only"
        )
    order = np.argsort(stamps)
    return FrameNames([places[index] for index in order], stamps[order], "number" if times is None else "time", unit)


def frame_order(names: Sequence[str]) -> list[int]:
    """The places of all the names, in order of time. Only decimals make that differ from `natural_order`."""
    natural = sorted(range(len(names)), key=lambda place: natural_order(names[place]))
    if any(re.search(r"\d[.,]\d", name) for name in names):
        with suppress(MMGaitError):
            if (frames := read_names(names)).clock == "time":
                return list(dict.fromkeys([*frames.order, *natural]))
    return natural


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts ``2.png`` before ``10.png``."""
    pieces = re.split(r"([0-9]{1,100})", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def read_time(text: str) -> float:
    """A number, or the seconds of a date and time."""
    if ":" in text and (match := _DATE.fullmatch(text)):
        return _whole_seconds(match) + float(f"0.{match['fraction'] or 0}")
    return float(text)


def time_unit(values: np.ndarray) -> tuple[str, float] | None:
    """The name and the seconds of the unit in which these times have a camera's rate, if there is one."""
    step = usual_step(values)
    epochs = {name: unit for name, unit in _UNITS.items() if _is_epoch(values, unit) and name != "100 ns ticks"}
    fitting = [(name, unit) for name, unit in (epochs or _UNITS).items() if _is_rate(step * unit)]
    return min(fitting, key=lambda found: abs(np.log(step * found[1] * _USUAL_RATE)), default=None)


def usual_step(values: np.ndarray) -> float:
    """The lower median of the steps between the different values, which dropped frames do not move."""
    steps = np.diff(np.unique(values))
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 0.0


def _template(stem: str) -> str:
    return re.sub(r"\d+(?:[.,]\d+)*", "#", stem)


def _series(stems: Sequence[str], names: Sequence[str]) -> list[int]:
    """The places of the names that differ only in their numbers. All of them, if few do."""
    templates = list(map(_template, stems))
    (first, most), *others = Counter(templates).most_common(2)
    if others and others[0][1] >= max(3, len(stems) / 10):
        examples = " and ".join(names[templates.index(template)] for template in (first, others[0][0]))
        raise MMGaitError(f"holds several series of frames, such as {examples}. Pick one with --only, as '*Color*'")
    return [place for place, template in enumerate(templates) if template == first or most <= len(stems) / 2]


def _read_times(stems: Sequence[str]) -> tuple[np.ndarray | None, str]:
    """Seconds, if the names hold times, and their unit if it is a guess."""
    readings = [(seconds, "") for seconds in _clock_readings(stems)]
    counters = _read_numbers(_NUMBER, stems)
    if counters is not None and usual_step(counters) > _LONGEST_STRIDE:
        counters = None
    for column in _columns(_NUMBER, stems):
        values = np.array([float(match[0].replace(",", ".")) for match in column])
        if not (unit := time_unit(values)):
            continue
        if _is_epoch(values, unit[1]):
            readings.append((values * unit[1], ""))
        elif counters is None:
            if values.min() < 1 or np.ptp(np.floor(values)) > 0:  # not take 1, frame 05
                readings.append((values * unit[1], unit[0]))
        # Beside a frame counter, only a decimal number that grows with it is a time.
        elif (values % 1).any() and (np.diff(values[np.argsort(counters)]) > 0).all():
            readings.append((values * unit[1], unit[0]))
    fitting = [(seconds, guess) for seconds, guess in readings if _are_frame_times(seconds)]
    return min(fitting, key=lambda reading: round(_unsteadiness(reading[0]), 3), default=(None, ""))


def _clock_readings(stems: Sequence[str]) -> Iterator[np.ndarray]:
    """Each way to read the names as whole seconds and a part of a second."""
    for pattern in (_DATE, _EPOCH, _TIME_OF_DAY, _SECONDS_AND_NANOSECONDS):
        for column in _columns(pattern, stems):
            try:
                whole = np.array(list(map(_whole_seconds, column)))
            except ValueError:
                continue
            if pattern is _TIME_OF_DAY and np.ptp(whole) > 43_200:
                whole += 86_400 * (whole < 43_200)  # it ran past midnight
            digits = [match["fraction"] or "0" for match in column]
            counts = np.array(digits, float)
            if pattern is _SECONDS_AND_NANOSECONDS:
                yield from [whole + counts / 1e9] * bool(counts.max() >= 1e8)
            elif not _are_counters(whole, counts, digits):
                yield whole + np.array([f"0.{text}" for text in digits], float)
                # Without its leading zeros, as programs print it by mistake.
                yield from (whole + counts / unit for unit in (1e3, 1e6, 1e9) if unit / 10 <= counts.max() < unit)
            elif pattern is not _TIME_OF_DAY and len(np.unique(whole)) > 2:
                yield _spread_over_seconds(whole, counts)


def _whole_seconds(match: re.Match[str]) -> float:
    fields = list(map(int, match.groups()[:-1]))
    if len(fields) == 6:
        return (datetime(*fields) - datetime(1970, 1, 1)) / timedelta(seconds=1)  # type: ignore[arg-type]
    return float(sum(field * 60**power for power, field in enumerate(reversed(fields))))


def _are_counters(whole: np.ndarray, counts: np.ndarray, digits: Sequence[str]) -> bool:
    """Whether the number after the seconds counts frames, from the start of the recording or of each second."""
    if not np.ptp(whole):
        return usual_step(counts) <= _LONGEST_STRIDE and len(digits[-1]) > 1
    steps = np.diff(counts[np.lexsort((counts, whole))])[np.diff(np.sort(whole)) == 0]
    return len(steps) > 0 and np.median(steps) == 1 and max(map(len, digits)) > 1


def _spread_over_seconds(whole: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Times of frames that are named by their second and a counter."""
    order = np.lexsort((counters, whole))
    _, firsts, second, counts = np.unique(whole[order], return_index=True, return_inverse=True, return_counts=True)
    rates = counts.astype(float)
    rates[[0, -1]] = np.maximum(rates[[0, -1]], np.median(counts[1:-1]))
    firsts[0] -= rates[0] - counts[0]  # the recording began late in its first second
    return (whole[order] + (np.arange(len(order)) - firsts[second]) / rates[second])[np.argsort(order)]


def _read_numbers(pattern: re.Pattern[str], stems: Sequence[str]) -> np.ndarray | None:
    """The whole number that is different in every name. Of several, the one with the smallest steps."""
    columns = [[match[0] for match in column] for column in _columns(pattern, stems)]
    numbers = [np.array(column, float) for column in columns if all(map(str.isdigit, column))]
    return min((each for each in numbers if len(np.unique(each)) == len(each)), key=usual_step, default=None)


def _columns(pattern: re.Pattern[str], stems: Sequence[str]) -> Iterator[tuple[re.Match[str], ...]]:
    """The first match of every name, then the second, and so on."""
    return zip(*(pattern.finditer(stem) for stem in stems), strict=False)


def _is_epoch(values: np.ndarray, unit: float) -> bool:
    return bool(_EPOCH_SECONDS[0] < values.min() * unit < _EPOCH_SECONDS[1])


def _is_rate(step: float) -> bool:
    return step * RATES[0] <= 1 <= step * RATES[1]


def _are_frame_times(seconds: np.ndarray) -> bool:
    return _is_rate(usual_step(seconds)) and len(np.unique(seconds)) == len(seconds)


def _unsteadiness(seconds: np.ndarray) -> float:
    """How far the steps lie from the usual one."""
    frames = np.diff(np.sort(seconds)) / usual_step(seconds)
    return float(np.abs(np.log(frames)).mean())
