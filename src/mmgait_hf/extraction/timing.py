"""The times of frames: from their files' names, from a list beside them, or from a video's stamps."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from mmgait_hf.data.frame_names import FrameNames, read_names, read_time, time_unit, usual_step
from mmgait_hf.data.listing import File, disk_file
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.tally import Tally

T = TypeVar("T")

TIME_FILES = ("timestamps.txt", "times.txt")
"""A line for each frame, in its folder or the one above, as KITTI has them."""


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
    """Order and time the frames that have these distinct names. ``tally`` gets each assumption."""
    return _timeline(read_names(names), len(names), options, tally)


def time_files(files: Sequence[File], options: Options, tally: Tally) -> Timeline:
    """As `time_names`, for the files of one folder. A list of times beside numbered frames is used."""
    frames = read_names([file.base_name for file in files])
    if frames.clock != "time" and (times := _listed_times(files, frames, tally)) is not None:
        frames = FrameNames(frames.order, times, "time")
    return _timeline(frames, len(files), options, tally)


def timed_files(files: Sequence[File], options: Options, tally: Tally) -> list[tuple[float, File]]:
    """Each frame's file after its seconds since the first, in order."""
    timeline = time_files(files, options, tally)
    return list(zip(timeline.seconds.tolist(), (files[place] for place in timeline.order), strict=True))


def time_lists(files: Sequence[File]) -> list[Path]:
    """The files that may list the times of these frames."""
    folder = Path(files[0].address).parent
    return [path for place in (folder, folder.parent) for name in TIME_FILES if (path := place / name).is_file()]


def steady_times(
    stamped: Iterable[tuple[float | None, T]], rate: float, window: int, tally: Tally
) -> Iterator[tuple[float, T]]:
    """Give growing times to frames that come in the order of showing, whatever their stamps do.

    Stamps that are shuffled within ``window`` frames are sorted. Frames whose stamp is missing or repeated share the
    time up to the next one, and a clock that starts again goes on from where it was.
    """
    frames: deque[T] = deque()
    times: list[float] = []
    latest, offset, last, guessed = -math.inf, 0.0, -math.inf, 0

    def release() -> tuple[float, T]:
        nonlocal last, guessed
        if (time := heapq.heappop(times)) <= last:
            later = [other for other in times if other > last]
            step = (min(later) - last) / (len(times) - len(later) + 2) if later else 1 / rate
            time, guessed = last + step, guessed + 1
            tally.changed["frames without a time of their own, by placing them between their neighbours"] = guessed
        last = time
        return time, frames.popleft()

    for stamp, frame in stamped:
        if stamp is None:
            tally.assumed["videos that lack times to keep the rate in their header; if not, state --fps"] = (
                f"{rate:.4g} Hz"
            )
        elif stamp + offset < latest - window / rate:
            offset = latest + 1 / rate - stamp
            tally.changed["videos whose clock starts again, by joining their parts"] = 1
        time = (latest if math.isfinite(latest) else 0.0) if stamp is None else stamp + offset
        latest = max(latest, time)
        heapq.heappush(times, time)
        frames.append(frame)
        if len(frames) == window:
            yield release()
    while frames:
        yield release()


def _timeline(frames: FrameNames, names: int, options: Options, tally: Tally) -> Timeline:
    order, stamps, clock, guessed_unit = frames
    tally.left_out["files that are named unlike the other frames"] = names - len(order)
    step = usual_step(stamps) or 1
    if clock == "time" and (options.fps is None or abs(options.fps * step - 1) < 0.1):
        if guessed_unit and options.fps is None:
            tally.assumed[f"recordings to have {guessed_unit} in their names; if not, state --fps"] = (
                f"{1 / step:.3g} Hz"
            )
        return Timeline(order, (stamps - stamps[0]).round(6), stamps, clock)
    if clock == "time":
        tally.changed["frames whose own times were replaced by --fps"] = len(order)
    elif clock == "order" and len(order) > 1:
        tally.assumed["recordings without frame numbers to be in the order of their names"] = ""
    elif step > 1:
        tally.assumed["recordings whose numbers skip evenly to have their rate in files a second"] = (
            f"steps of {step:g}"
        )
    periods = np.maximum(np.floor(np.diff(stamps) / step + 0.4), 1)  # steps of 2 and 3 are 25 Hz thinned to 10
    return Timeline(order, (np.append(0, periods.cumsum()) / tally.rate(options)).round(6), stamps, clock)


def _listed_times(files: Sequence[File], frames: FrameNames, tally: Tally) -> np.ndarray | None:
    for path in time_lists(files):
        with suppress(MMGaitError, ValueError):
            text = disk_file(path.name, str(path), path.stat().st_size).read(64 << 20).decode("utf-8-sig")
            lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
            values = np.array(list(map(read_time, lines)))
            if len(values) > len(frames.order) and frames.clock == "number" and frames.stamps[-1] < len(values):
                values = values[frames.stamps.astype(int)]  # some frames were deleted
            if len(values) == len(frames.order) and (np.diff(values) > 0).all() and (unit := time_unit(values)):
                return values * unit[1]
        tally.left_out[f"files {path.name} that do not have one growing time for each frame"] = 1
    return None
