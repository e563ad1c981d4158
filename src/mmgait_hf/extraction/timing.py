"""The order and the times of frames, from their names.

Names can be read in several ways, as ``12.5`` is seconds, milliseconds or frame 5 of take 12. A reading counts only if
it gives a camera's rate, and of those the steadiest wins.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np

from mmgait_hf.data.listing import File, disk_file
from mmgait_hf.data.masks import natural_order
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.tally import Tally

RATES = (1.9, 500)
"""Frames a second that times can have."""
TIME_FILES = ("timestamps.txt", "times.txt")
"""A line for each frame, in its folder or the one above, as KITTI has them."""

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


@dataclass(frozen=True)
class Timeline:
    """The frames of one recording, in order."""

    order: list[int]
    """Their places among the names that were given. A stray name has none."""
    seconds: np.ndarray
    """Since the first frame."""
    stamps: np.ndarray
    """What their names say: seconds on the recorder's clock, or frame numbers."""
    clock: Literal["time", "number", "order"]


def time_names(names: Sequence[str], options: Options, tally: Tally) -> Timeline:
    """Order and time the frames that have these names, with or without a suffix. ``tally`` gets each assumption."""
    stems = [re.sub(r"(\.[a-z][a-z0-9]{1,4})+$", "", name.casefold()) for name in names]
    places = _series(stems, names)
    if strays := len(names) - len(places):
        tally.left_out["files that are named unlike the other frames"] = strays
    places.sort(key=lambda place: natural_order(stems[place]))
    stems = [stems[place] for place in places]
    if len(stems) > 1 and len({_template(stem) for stem in stems}) == 1:
        if len(counts := Counter(stems)) < len(stems):
            twins = [names[places[i]] for i, stem in enumerate(stems) if stem == counts.most_common(1)[0][0]]
            raise MMGaitError(f"has one frame twice, as {twins[0]} and {twins[1]}. Pick one kind with --only")
        if (times := _read_times(stems, options, tally)) is not None:
            return _timeline(places, times, "time", options, tally)
        if (numbers := _read_numbers(stems)) is not None:
            return _timeline(places, numbers, "number", options, tally)
        raise MMGaitError(
            f"has names from {names[places[0]]} to {names[places[-1]]}, in which no number or time is different for "
            "every frame. If they are several walks or cameras, give each a folder, or pick one with --only"
        )
    if len(stems) > 1:
        tally.assumed["recordings without frame numbers to be in the order of their names"] = ""
    return _timeline(places, np.arange(len(places), dtype=float), "order", options, tally)


def time_files(files: Sequence[File], options: Options, tally: Tally) -> Timeline:
    """As `time_names`, for the files of one folder. A list of times beside numbered frames is used."""
    names, by_names = [file.base_name for file in files], Tally()
    timeline = time_names(names, options, by_names)
    if timeline.clock == "time" or (times := _listed_times(files, timeline)) is None:
        return time_names(names, options, tally)
    for reason, count in by_names.left_out.items():
        tally.left_out[reason] = count
    return _timeline(timeline.order, times, "time", options, tally)


def timed_files(files: Sequence[File], options: Options, tally: Tally) -> list[tuple[float, File]]:
    """Each frame's file after its seconds since the first, in order."""
    timeline = time_files(files, options, tally)
    return list(zip(timeline.seconds.tolist(), (files[place] for place in timeline.order), strict=True))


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


def _timeline(
    places: Sequence[int], stamps: np.ndarray, clock: Literal["time", "number", "order"], options: Options, tally: Tally
) -> Timeline:
    order = np.argsort(stamps, kind="stable")
    stamps, step = stamps[order], usual_step(stamps)
    if clock == "time" and (options.fps is None or abs(options.fps * step - 1) < 0.1):
        seconds = stamps - stamps[0]
    else:
        if clock == "time":
            tally.changed["frames whose own times were replaced by --fps"] = len(places)
        elif step > 1:
            tally.assumed["recordings whose numbers skip evenly to have a frame in each file"] = f"steps of {step:g}"
        frames = np.maximum(np.rint(np.diff(stamps) / (step or 1)), 1)
        seconds = np.append(0, frames.cumsum()) / tally.rate(options)
    return Timeline([places[index] for index in order], seconds.round(6), stamps, clock)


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


def _read_times(stems: Sequence[str], options: Options, tally: Tally) -> np.ndarray | None:
    """Seconds, if the names hold times."""
    readings = [(seconds, "") for seconds in _clock_readings(stems)]
    counters = _read_numbers(stems)
    is_counted = counters is not None and usual_step(counters) <= _LONGEST_STRIDE
    for column in _columns(_NUMBER, stems):
        values = np.array([float(match[0].replace(",", ".")) for match in column])
        has_decimals = not all(match[0].isdigit() for match in column)
        if not (unit := time_unit(values)):
            continue
        if _is_epoch(values, unit[1]):
            readings.append((values * unit[1], ""))
        # Beside a frame counter, any other number could be anything.
        elif (has_decimals and np.ptp(np.floor(values)) > 0) or (not is_counted and options.fps is None):
            readings.append((values * unit[1], unit[0]))
    fitting = [(seconds, unit) for seconds, unit in readings if _are_frame_times(seconds)]
    if not fitting:
        return None
    seconds, unit_name = min(fitting, key=lambda reading: round(_unsteadiness(reading[0]), 3))
    if unit_name:
        rate = 1 / usual_step(seconds)
        tally.assumed[f"recordings to have {unit_name} in their names; if not, state --fps"] = f"{rate:.3g} Hz"
    return seconds


def _clock_readings(stems: Sequence[str]) -> Iterator[np.ndarray]:
    """Each way to read the names as whole seconds and a part of a second."""
    for pattern in (_DATE, _EPOCH, _TIME_OF_DAY, _SECONDS_AND_NANOSECONDS):
        for column in _columns(pattern, stems):
            try:
                whole = np.array([_whole_seconds(*map(int, match.groups()[:-1])) for match in column])
            except ValueError:
                continue
            if pattern is _TIME_OF_DAY and np.ptp(whole) > 43_200:
                whole += 86_400 * (whole < 43_200)  # it ran past midnight
            digits = [match["fraction"] or "0" for match in column]
            counts = np.array([float(text) for text in digits])
            if pattern is _SECONDS_AND_NANOSECONDS:
                if counts.max() >= 1e8:
                    yield whole + counts / 1e9
                continue
            is_counter = usual_step(counts) == 1 and (counts.max() > 9 or len(digits[0]) > 1)
            if not is_counter:
                yield whole + np.array([float(f"0.{text}") for text in digits])
                # Without its leading zeros, as programs print it by mistake.
                yield from (whole + counts / unit for unit in (1e3, 1e6, 1e9) if unit / 10 <= counts.max() < unit)
            elif pattern is not _TIME_OF_DAY and len(np.unique(whole)) > 2:
                yield _spread_over_seconds(whole, counts)


def _whole_seconds(*fields: int) -> float:
    if len(fields) == 6:
        return (datetime(*fields) - datetime(1970, 1, 1)) / timedelta(seconds=1)  # type: ignore[arg-type]
    return float(np.polyval(fields, 60.0))


def _spread_over_seconds(whole: np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Times of frames that are named by their second and a counter."""
    order = np.lexsort((counters, whole))
    _, firsts, second, counts = np.unique(whole[order], return_index=True, return_inverse=True, return_counts=True)
    rates = counts.astype(float)
    rates[[0, -1]] = np.maximum(rates[[0, -1]], np.median(counts[1:-1]))
    firsts[0] -= rates[0] - counts[0]  # the recording began late in its first second
    return (whole[order] + (np.arange(len(order)) - firsts[second]) / rates[second])[np.argsort(order)]


def _read_numbers(stems: Sequence[str]) -> np.ndarray | None:
    """The number that is different in every name. Of several, the one with the smallest steps."""
    columns = [[int(match[0]) for match in column] for column in _columns(_WHOLE_NUMBER, stems)]
    # A float cannot tell long numbers apart.
    shifts = [min(column) * (max(column) > 2**53) for column in columns]
    numbers = [np.array([n - shift for n in column], float) for column, shift in zip(columns, shifts, strict=True)]
    return min((each for each in numbers if len(np.unique(each)) == len(each)), key=usual_step, default=None)


def _columns(pattern: re.Pattern[str], stems: Sequence[str]) -> Iterator[tuple[re.Match[str], ...]]:
    """The first match of every name, then the second, and so on."""
    return zip(*(pattern.finditer(stem) for stem in stems), strict=False)


def _listed_times(files: Sequence[File], timeline: Timeline) -> np.ndarray | None:
    folder = Path(files[0].address).parent
    for path in (place / name for place in (folder, folder.parent) for name in TIME_FILES):
        if not path.is_file():
            continue
        with suppress(MMGaitError, ValueError):
            text = disk_file(path.name, str(path), path.stat().st_size).read(64 << 20).decode("utf-8-sig")
            lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
            values = np.array([_listed_time(line) for line in lines])
            if len(values) != len(timeline.order) and timeline.stamps[-1] < len(values):
                values = values[timeline.stamps.astype(int)]  # some frames were deleted
            if len(values) == len(timeline.order) and (np.diff(values) > 0).all() and (unit := time_unit(values)):
                return values * unit[1]
    return None


def _listed_time(line: str) -> float:
    if match := _DATE.fullmatch(line) if ":" in line else None:
        return _whole_seconds(*map(int, match.groups()[:-1])) + float(f"0.{match['fraction'] or 0}")
    return float(line)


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
