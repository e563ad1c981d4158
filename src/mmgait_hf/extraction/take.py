"""What all sensors share: a recording gives timed frames, and frames give tracks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from mmgait_hf.data.listing import File
from mmgait_hf.data.summary import Note
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import timed_files
from mmgait_hf.modalities import FRAME_RATE, STREAMS, Recording
from mmgait_hf.sensors.clock import resample
from mmgait_hf.sensors.heatmap import draw_heatmaps
from mmgait_hf.sensors.plausibility import MIN_FRAMES, check, distinct_frames
from mmgait_hf.sensors.tracking import Trail

OptionsT = TypeVar("OptionsT", bound=Options)

CUT_FRAMES = "frames with the person cut by an edge"


@dataclass(frozen=True)
class Track:
    """One person's walk. ``processor(**track.streams)`` takes it as it is."""

    person: int
    """Shared by the pieces of one unbroken track. Somebody who leaves and returns gets a new number."""
    start: float
    end: float
    """Seconds since the recording began."""
    streams: dict[str, Recording]
    view: str | None = None
    """Known for a pass that was cut at its turns."""
    evidence: float = 0
    """Points, or frames. It tells a person from their echo."""
    quality: float | None = None
    """Of a camera's track, from 0 to 1: how surely its frames show one whole body."""

    @property
    def num_frames(self) -> int:
        return max(map(len, self.streams.values()))


class Take(ABC, Generic[OptionsT]):
    """One recording of one sensor, as it is read."""

    options_type: ClassVar[type[Options]]
    expected: ClassVar[str]
    """The files that it reads, in words."""
    advice = ""
    """What to try if nobody is found."""
    restarts = 0
    """How often the recording's own clock started again."""

    def __init__(self, source: Source, options: OptionsT) -> None:
        self.source, self.options = source, options
        self.wanted = self.streams(options)
        self.tally = Tally()
        self.left_out, self.changed = self.tally.left_out, self.tally.changed

    @classmethod
    @abstractmethod
    def role_of(cls, path: Path, options: OptionsT) -> Role: ...

    @classmethod
    @abstractmethod
    def offered(cls, options: OptionsT) -> Sequence[str]:
        """The streams that these options can give."""

    @abstractmethod
    def frames(self) -> Iterator[tuple[float, Any]]:
        """Each frame, after its seconds since the recording began."""

    @abstractmethod
    def follow(self, frames: Iterable[tuple[int, Any]]) -> Iterator[Track]:
        """The tracks in a stretch of resampled frames, each as soon as it ends."""

    @classmethod
    def streams(cls, options: OptionsT) -> Sequence[str]:
        offered = cls.offered(options)
        if others := [name for name in options.modalities if name not in offered]:
            raise MMGaitError(
                f"--modalities asks for {others[0]!r}, but this sensor with these options gives {', '.join(offered)}. "
                "From an rgb camera, depth needs --depth, and poses need --method network."
            )
        return options.modalities or offered

    def timed_files(self) -> list[tuple[float, File]]:
        """The files of a folder of frames in order, each after its seconds since the first."""
        return timed_files(self.source.files, self.options, self.tally)

    def ticks(self) -> Iterator[tuple[int, Any]]:
        """The frames at 10 Hz, on the clock that all sensors share."""
        last: tuple[int, int] | None = None
        numbered = ((seconds, (index, frame)) for index, (seconds, frame) in enumerate(self.frames()))
        for tick, (index, frame) in resample(numbered, self.source.start):
            if last:
                self.left_out["tenths of a second for which the recording has no frame"] += tick - last[0] - 1
                self.changed["frames that are repeated to reach 10 Hz"] += index == last[1]
            last = tick, index
            yield tick, frame

    def span_of(self, trail: Trail) -> tuple[float, float]:
        """When the trail starts and ends, in seconds since the recording began."""
        return trail.ticks[0] / FRAME_RATE - self.source.start, (trail.ticks[-1] + 1) / FRAME_RATE - self.source.start

    def tracks_of(self, trail: Trail, **details: Any) -> Iterator[Track]:
        """The trail as a track, unless it is too short to show a gait."""
        if len(trail.ticks) < self.options.min_frames:
            self.left_out[f"tracks of under {self.options.min_frames} frames"] += 1
            return
        drawn_from = {name: "pose2d" if name == "heatmap" else name for name in self.wanted}
        checked = {name: self._checked(name, trail) for name in dict.fromkeys(drawn_from.values())}
        streams = {
            name: draw_heatmaps(np.asarray(recording)) if name == "heatmap" else recording
            for name, origin in drawn_from.items()
            if (recording := checked[origin]) is not None
        }
        if streams:
            start, end = self.span_of(trail)
            details = {"evidence": len(trail.ticks)} | details
            yield Track(trail.person, round(start, 3), round(end, 3), streams, **details)

    def _checked(self, name: str, trail: Trail) -> Recording | None:
        """One stream of a trail, unless `prepare` or a gallery would refuse it."""
        if not (frames := [frame[name] for frame in trail.frames if name in frame]):
            return None
        try:
            recording, changes = check(STREAMS[name], _stack(name, frames), keep_length=True)
        except MMGaitError as error:
            self.left_out[f"{name} sequences: {str(error).rstrip('.')}"] += 1
            return None
        if distinct_frames(STREAMS[name], recording) < (fewest := min(MIN_FRAMES, self.options.min_frames)):
            self.left_out[f"{name} sequences of under {fewest} different frames"] += 1
            return None
        self.changed.update(f"{name} sequences: {change}" for change in changes)
        return recording

    def without_cut_frames(self, trail: Trail) -> Trail:
        """Drop the frames whose ``edges`` cut the person, except at an edge that the whole walk touches."""
        for edge in range(4):
            is_clear = np.array([not frame["edges"][edge] for frame in trail.frames], bool)
            if is_clear.sum() >= self.options.min_frames:
                self.left_out[CUT_FRAMES] += len(is_clear) - int(is_clear.sum())
                trail = trail[is_clear]
        return trail

    def notes(self) -> list[Note]:
        return self.tally.notes(self.source.name)

    def nobody(self) -> MMGaitError:
        left_out = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items() if count)
        assumed = "".join(f" It assumed {reason}." for reason in self.tally.assumed)
        found = f"Nobody was found walking{f' (left out: {left_out})' if left_out else ''}."
        return MMGaitError(f"{found} {self.advice}".rstrip() + assumed)


def describe_span(start: float, end: float, quality: float | None) -> str:
    return f"{start:.1f} to {end:.1f} s" + ("" if quality is None else f", quality {quality:.2f}")


def _stack(name: str, frames: list[np.ndarray]) -> Recording:
    if STREAMS[name].kind == "cloud":
        return frames
    stacked = np.stack(frames)
    return np.ascontiguousarray(stacked.transpose(0, 3, 1, 2)) if stacked.ndim == 4 else stacked
