"""Which rows of a table of points make a frame, and when it was taken.

Frame numbers tell frames apart, and times give their rate. Loggers stamp the time of arrival, which comes late and in
bunches, so the numbers also say how the frames are spaced.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmgait_hf.data.frame_names import RATES, time_unit, usual_step
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.dates import DAY
from mmgait_hf.extraction.headings import SECONDS, Heading, time_part
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.tally import Tally

_FASTEST_RATE = 125
"""Frames a second. Times that change faster are those of packets or of points."""
_SCAN_RATES = (4, 66)
"""Of a LiDAR. Other steps between its times are those of packets, perhaps in a smaller unit."""
_MOST_POINTS_A_SECOND = {"lidar": 5e6, "radar": 3e4}
_RESTART_SECONDS = 5.0
"""The pause assumed where a clock starts again, so that no track crosses it."""
_LATE_FRAMES = 5
"""A frame number that goes back by more has started again."""
_COUNTER_SIZES = (1 << 8, 1 << 16)
_LAG = 20
"""Frames over which a bunch evens out."""
_BURST_GAP, _LONGEST_BURST = 0.02, 0.15
_STATE_UNIT = "State its unit in the heading or in --columns, as time_s, time_ms, time_us or time_ns"


class Clock(NamedTuple):
    """A time for each row."""

    values: np.ndarray
    unit: float | None
    """In seconds, if the file states it."""


class Frames(NamedTuple):
    rows: list[np.ndarray]
    seconds: np.ndarray
    """Since the first frame."""
    restarts: int


def time_columns(headings: Sequence[Heading]) -> dict[int, float | None]:
    """The places of the columns that hold a time or a part of one, with their units in seconds."""
    units = [time_part(heading) for heading in headings]
    # By themselves, h, m and s could be anything.
    for place in reversed(range(len(headings))):
        following = units[place + 1] if place + 1 < len(units) else None
        if headings[place].name in ("m", "mm") and following == "s":
            units[place] = "min"
        elif headings[place].name != "time" and (units[place], following) not in (("h", "min"), ("min", "s")):
            units[place] = None if units[place] in ("h", "min") else units[place]
    return {
        place: SECONDS[unit] if unit else None
        for place, (heading, unit) in enumerate(zip(headings, units, strict=True))
        if heading.name == "time" or (unit and (heading.name != "s" or (place and units[place - 1] == "min")))
    }


def join_clocks(columns: dict[int, Clock]) -> list[Clock]:
    """Add up neighbours such as hours, minutes and seconds, or seconds and nanoseconds."""
    clocks: list[Clock] = []
    for place, (values, unit) in columns.items():
        larger = columns.get(place - 1)
        is_part = larger and unit and (larger.unit or 1) > unit and not (values * unit > (larger.unit or 1)).any()
        if is_part and larger and unit and not (larger.values % 1 > 0).any():
            clocks[-1] = Clock(clocks[-1].values * (clocks[-1].unit or 1) + values * unit, 1.0)
        else:
            clocks.append(Clock(values, unit))
    return [Clock(_pass_midnight(values), unit) if unit == 1 else Clock(values, unit) for values, unit in clocks]


def group_rows(
    numbers: np.ndarray | None, clocks: Sequence[Clock], sensor: str, options: Options, tally: Tally
) -> Frames:
    """Frames from each row's frame number, its times, or both."""
    clock = max(clocks, key=lambda clock: _has_variety(clock.values), default=None)
    key = numbers if numbers is not None else clock.values if clock else np.empty(0)
    rows = np.flatnonzero(np.abs(key) < 1e30)
    if not len(rows):
        raise MMGaitError("has no rows" + " with a frame number or a time" * bool(len(key)))
    tally.left_out["rows without a frame number or a time"] = len(key) - len(rows)
    if numbers is None and clock:
        frames = _by_times(Clock(key[rows], clock.unit), sensor, options, tally)
    else:
        frames = _by_numbers(key[rows], [Clock(values[rows], unit) for values, unit in clocks], options, tally)
    return frames._replace(rows=[rows[each] for each in frames.rows], seconds=frames.seconds.round(6))


def _by_numbers(numbers: np.ndarray, clocks: Sequence[Clock], options: Options, tally: Tally) -> Frames:
    if (size := numbers.max() + 1) in _COUNTER_SIZES:
        numbers = numbers + size * np.append(0, np.diff(numbers) == 1 - size).cumsum()
    order, runs = _sort_runs(numbers, _LATE_FRAMES * usual_step(numbers))
    firsts = _firsts(numbers[order], runs)
    counts, is_restart = np.diff(numbers[order][firsts]), np.diff(runs[firsts]) > 0
    counts[is_restart] = 1
    for values, unit in clocks:
        stamps = np.fmin.reduceat(values[order], firsts)
        if (steps := _steps_by_stamps(Clock(stamps, unit), counts, is_restart, options, tally)) is not None:
            is_restart &= steps < _RESTART_SECONDS  # after a pause, the stamps still say when each frame was
            break
    else:
        steps = counts / tally.rate(options)
        if len(steps) > 1 and (usual := np.median(steps)) * RATES[0] > 1:
            raise MMGaitError(f"has frames {usual:g} seconds apart by its frame column. State its true --fps")
    return _frames(order, firsts, steps, is_restart)


def _steps_by_stamps(
    clock: Clock, counts: np.ndarray, is_restart: np.ndarray, options: Options, tally: Tally
) -> np.ndarray | None:
    """Seconds between numbered frames, unless the stamps do not run on from frame to frame or --fps replaces them."""
    numbers, known = np.append(0, counts.cumsum()), np.abs(clock.values) < 1e30
    if known.sum() < max(2, len(known) / 2):
        return None
    stamps = np.interp(numbers, numbers[known], clock.values[known])
    period, is_steady = _pace(Clock(stamps, clock.unit), counts)
    if period <= 0:
        return None
    stride = float(np.median(counts))
    if not (unit := _frame_unit(clock.unit, stamps[0], period * stride)):
        if options.fps:
            return None
        raise MMGaitError(
            f"has frames {period * stride:g} apart by its times, which is no sensor's rate. {_STATE_UNIT}, "
            "or replace the times with --fps"
        )
    if _is_replaced(period * unit, len(stamps), options, tally):
        return None
    _note_unit(clock, unit, tally)
    stamps, period = (stamps - stamps[0]) * unit, period * unit
    if not is_steady and abs(round(1 / period) * period - 1) < 0.01:
        period = 1 / round(1 / period)
    wait = usual_step(stamps) if _is_coarse(stamps) else np.quantile(np.diff(stamps) / counts, 0.95)
    slack = max(1.5 * period * stride, float(wait))
    stamps = _spread_bunches(stamps, counts * period, is_restart)
    return np.diff(stamps if is_steady else _remove_jitter(stamps, counts * period, slack))


def _by_times(clock: Clock, sensor: str, options: Options, tally: Tally) -> Frames:
    distinct = np.unique(clock.values)
    period, _ = _pace(Clock(distinct, clock.unit), np.ones(len(distinct) - 1))
    is_shared = len(clock.values) >= 2 * len(distinct)
    unit = _frame_unit(clock.unit, distinct[0], period) if is_shared else None
    if unit and sensor == "lidar":
        rate, is_guessed = 1 / (period * unit), not clock.unit and unit != 1
        if rate > _SCAN_RATES[1] or (is_guessed and (rate < _SCAN_RATES[0] or unit not in SECONDS.values())):
            unit = None
    are_frames, unit = bool(unit), unit or clock.unit or _point_unit(clock.values, period, is_shared, sensor)
    _note_unit(clock, unit, tally)
    times = (clock.values - distinct[0]) * unit
    order, runs = _sort_runs(times, 1 / RATES[0])
    times = times[order]
    firsts = _firsts(times, runs) if are_frames else _bursts(times, runs)
    if firsts is None:
        return _cut_evenly(times, order, runs, options, tally)
    stamps, is_restart = times[firsts], np.diff(runs[firsts]) > 0
    period, _ = _pace(Clock(stamps, 1.0), np.ones(len(is_restart)))
    if period * RATES[0] > 1:
        raise MMGaitError(f"has frames {period:g} seconds apart, but a gait needs two a second. {_STATE_UNIT}")
    steps = np.diff(_spread_bunches(stamps, np.full(len(is_restart), period), is_restart))
    if period and options.fps and _is_replaced(period, len(stamps), options, tally):
        steps = np.maximum(np.rint(steps / period), 1) / options.fps
    return _frames(order, firsts, steps, is_restart)


def _bursts(times: np.ndarray, runs: np.ndarray) -> np.ndarray | None:
    """The first rows of the frames, if points with times of their own come in bursts."""
    firsts = _firsts(np.append(0, np.diff(times) > _BURST_GAP).cumsum(), runs)
    lengths = np.maximum.reduceat(times, firsts) - times[firsts]
    return firsts if lengths.max() <= _LONGEST_BURST and len(times) >= 3 * len(firsts) else None


def _cut_evenly(times: np.ndarray, order: np.ndarray, runs: np.ndarray, options: Options, tally: Tally) -> Frames:
    """Frames of a sensor that scans without a pause. The last is left out if it is not whole."""
    if options.fps is None:
        reason = f"recordings with a time for each point to have {options.rate:g} scans a second; if not, state --fps"
        tally.assumed[reason] = ""
    places = (times - times[_firsts(runs, runs)][runs]) * options.rate + 1e-5
    firsts = _firsts(np.floor(places), runs)
    if len(firsts) > 1 and places[-1] % 1 < 0.8:
        order, firsts = order[: firsts[-1]], firsts[:-1]
    return _frames(order, firsts, np.diff(np.floor(places[firsts])) / options.rate, np.diff(runs[firsts]) > 0)


def _frames(order: np.ndarray, firsts: np.ndarray, steps: np.ndarray, is_restart: np.ndarray) -> Frames:
    seconds = np.append(0, np.where(is_restart, _RESTART_SECONDS, steps).cumsum())
    return Frames(np.split(order, firsts[1:]), seconds, int(is_restart.sum()))


def _sort_runs(values: np.ndarray, slack: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order, and the run of each. A run begins where the values go back by more than ``slack``."""
    steps = np.diff(values)
    restarts = steps < -slack
    is_unsorted = restarts.sum() > np.count_nonzero(steps) / 8 or (steps < 0).sum() > 3 * (steps > 0).sum()
    runs = np.append(0, restarts & ~is_unsorted).cumsum()
    return np.lexsort((values, runs)), runs


def _firsts(values: np.ndarray, runs: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(True, (np.diff(values) != 0) | (np.diff(runs) != 0)))


def _pace(clock: Clock, counts: np.ndarray) -> tuple[float, bool]:
    """The time for one frame number, or 0 if the stamps do not run on, and whether nearly all steps keep to it."""
    stamps, numbers = clock.values, np.append(0, counts.cumsum())
    if len(stamps) < 2:
        return 0.0, False
    periods = np.diff(stamps) / counts
    usual = float(np.median(periods))
    if (np.abs(periods - usual) < usual / 20).mean() >= 0.8 and _frame_unit(clock.unit, stamps[0], usual):
        return usual, True
    lag = len(stamps) // 2 if _is_coarse(stamps) else min(len(stamps) // 2, _LAG)
    spans, frames = stamps[lag:] - stamps[:-lag], numbers[lag:] - numbers[:-lag]
    if (spans > 0).mean() < 0.8:
        return 0.0, False
    usual = float(np.quantile(spans / frames, 0.5, method="lower"))
    unbroken = _is_coarse(stamps) | (np.abs(spans / frames - usual) <= usual / 3)
    return float(spans[unbroken].sum() / frames[unbroken].sum()), False


def _is_coarse(stamps: np.ndarray) -> bool:
    """Whether frames share stamps, as they do whole seconds."""
    return bool((np.diff(stamps) == 0).mean() >= 0.5)


def _spread_bunches(stamps: np.ndarray, steps: np.ndarray, is_restart: np.ndarray) -> np.ndarray:
    """A frame that arrives on the heels of another shows that the other was late."""
    times = stamps.tolist()
    for index in reversed(range(len(steps))):
        if times[index + 1] - times[index] < steps[index] / 4 and not is_restart[index]:
            times[index] = times[index + 1] - steps[index]
    return np.array(times)


def _remove_jitter(stamps: np.ndarray, steps: np.ndarray, slack: float) -> np.ndarray:
    """Keep to the steps as long as the stamps stay within ``slack``."""
    times = [stamps[0]]
    for stamp, step in zip(stamps[1:].tolist(), steps.tolist(), strict=True):
        expected = times[-1] + step
        times.append(stamp if stamp > expected + slack else min(expected, stamp + slack))
    return np.array(times)


def _frame_unit(stated: float | None, first: float, period: float) -> float | None:
    """The seconds of the unit in which frames ``period`` apart have a sensor's rate."""
    if not (unit := stated) and (evident := time_unit(np.array([first, first + period]))):
        unit = evident[1]
    return unit if unit and period * unit * RATES[0] <= 1 <= period * unit * _FASTEST_RATE else None


def _point_unit(values: np.ndarray, period: float, is_shared: bool, sensor: str) -> float:
    """The smallest unit in which the recording is long enough for a step, and no sensor would be too slow for it."""
    span, most = np.ptp(values), _MOST_POINTS_A_SECOND[sensor]
    for unit in (SECONDS[name] for name in ("ns", "us", "ms", "s")):
        is_fast = period * unit * _SCAN_RATES[1] < 1 or not is_shared
        if span * unit >= 0.5 and is_fast and most / 1e4 <= len(values) / (span * unit) <= most:
            return unit
    raise MMGaitError(
        f"has {len(values):,} points whose times span {span:g} in steps of {period:g}, "
        f"which fits no unit. {_STATE_UNIT}"
    )


def _note_unit(clock: Clock, unit: float, tally: Tally) -> None:
    if clock.unit is None and unit != 1:
        tally.assumed[f"recordings to count their times in {unit:g} seconds; a heading such as time_ms states it"] = ""


def _is_replaced(period: float, frames: int, options: Options, tally: Tally) -> bool:
    """As for a video, an --fps that disagrees with the file's times replaces them."""
    if options.fps is None or abs(options.fps * period - 1) < 0.1:
        return False
    tally.changed["frames whose own times were replaced by --fps"] = frames
    return True


def _has_variety(values: np.ndarray) -> bool:
    """An unused column is empty or constant."""
    known = values[np.isfinite(values)]
    return bool(len(known) and known.min() < known.max())


def _pass_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day begin again at midnight."""
    known = np.flatnonzero(np.isfinite(seconds))
    steps = np.diff(seconds[known])
    is_midnight = (np.abs(np.abs(steps) - DAY) < 600) & (seconds[known[1:]] < DAY)
    later = seconds.copy()
    later[known[1:]] -= DAY * (np.sign(steps) * is_midnight).cumsum()
    return later
