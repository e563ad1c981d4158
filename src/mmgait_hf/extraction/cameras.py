"""Colour and infrared cameras: track the people who are found, keep their whole frames, and crop each stream."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, TypeVar

import cv2
import numpy as np

from mmgait_hf.data.summary import Note
from mmgait_hf.extraction.depth import DepthCamera
from mmgait_hf.extraction.finders import BackgroundFinder, Detection, Finder, NetworkFinder, load_network, readable
from mmgait_hf.extraction.footage import Footage, Pixels, footage_role
from mmgait_hf.extraction.options import CameraOptions, ColourOptions
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.take import Take, Track, describe_span
from mmgait_hf.sensors.align import Box, crop_person
from mmgait_hf.sensors.events import EventCamera, crop_events
from mmgait_hf.sensors.networks import PoseEstimator
from mmgait_hf.sensors.tracking import Frame, Sighting, Trail, follow

CameraOptionsT = TypeVar("CameraOptionsT", bound=CameraOptions)

WHOLE_FRAME, WHOLE_TRACK = 0.6, 0.7
"""The least quality of a frame, and the least mean quality of a track's frames before the bad ones go."""
FRAGMENTS = "tracks that do not show one whole body"


class Camera(Take[CameraOptionsT]):
    """A recording of a camera that gives crops and silhouettes."""

    expected = "a video, or a folder of images"
    crops: ClassVar[str]

    def __init__(self, source: Source, options: CameraOptionsT) -> None:
        super().__init__(source, options)
        self.footage = Footage(source, options, self.tally)
        self.finder: Finder = (
            NetworkFinder(options) if options.method == "network" else BackgroundFinder(options, self.footage)
        )
        self.advice = self.finder.advice
        self._fragments: list[str] = []

    @classmethod
    def role_of(cls, path: Path, options: CameraOptionsT) -> Role:
        return footage_role(path)

    @classmethod
    def offered(cls, options: CameraOptionsT) -> Sequence[str]:
        return [cls.crops, f"{cls.crops}_sils"]

    def frames(self) -> Iterator[tuple[float, Pixels]]:
        return iter(self.footage)

    def follow(self, frames: Iterable[tuple[int, Pixels]]) -> Iterator[Track]:
        for trail in follow(self._sightings(frames), self.left_out):
            walking = trail if self.options.keep_standing else trail[self.finder.is_walking(trail)]
            self.left_out["frames of standing still"] += len(trail.ticks) - len(walking.ticks)
            yield from self._whole_tracks(self.without_cut_frames(walking))

    def notes(self) -> list[Note]:
        counted = [note for note in super().notes() if note.reason != FRAGMENTS]
        return [*counted, *(Note("skipped", FRAGMENTS, self.source.name, each) for each in self._fragments)]

    def watch(self, tick: int, frame: np.ndarray) -> None:
        """Called once for each frame, before its people are described."""

    def crop(self, tick: int, frame: np.ndarray, box: Box) -> Frame:
        """The streams that come from one person's box."""
        return {self.crops: crop_person(frame, box)}

    def _sightings(self, frames: Iterable[tuple[int, Pixels]]) -> Iterator[tuple[int, list[Sighting]]]:
        for tick, frame, people in self.finder.find(readable(frames, self.left_out)):
            self.watch(tick, frame)
            self.left_out["frames without anybody"] += not people
            describe = partial(self._describe, tick, frame)
            yield tick, [Sighting(each.corners, partial(describe, each), each.score, each.colours) for each in people]

    def _describe(self, tick: int, frame: np.ndarray, detection: Detection) -> Frame | None:
        if isinstance(measured := detection.measure(), str):
            self.left_out[measured] += 1
            return None
        return {f"{self.crops}_sils": measured.pop("silhouette"), **measured, **self.crop(tick, frame, detection.box)}

    def _whole_tracks(self, trail: Trail) -> Iterator[Track]:
        if len(trail.ticks) < self.options.min_frames:
            return self.tracks_of(trail) if trail.ticks else iter(())
        self.finder.refine(trail)
        qualities = trail.stack("quality")
        if (quality := round(float(qualities.mean()), 2)) < WHOLE_TRACK:
            self._fragments.append(describe_span(*self.span_of(trail), quality))
            self.left_out[FRAGMENTS] += 1
            return iter(())
        is_whole = qualities >= WHOLE_FRAME
        self.left_out["frames that do not show one whole body"] += int((~is_whole).sum())
        return self.tracks_of(trail[is_whole], quality=quality, evidence=quality * int(is_whole.sum()))


class InfraredCamera(Camera[CameraOptions]):
    options_type = CameraOptions
    crops = "ir"


class ColourCamera(Camera[ColourOptions]):
    """Its boxes also serve for events, a pose model of the user's own, and a depth camera."""

    options_type = ColourOptions
    crops = "rgb"

    def __init__(self, source: Source, options: ColourOptions) -> None:
        super().__init__(source, options)
        self.estimator = options.pose and load_network(PoseEstimator, options.pose)
        self._event_camera: EventCamera | None = None
        self._events: np.ndarray | None = None
        self._last_tick: int | None = None

    @classmethod
    def offered(cls, options: ColourOptions) -> Sequence[str]:
        has_network = options.method == "network"
        poses = ["pose2d", "heatmap"] * bool(has_network or options.pose) + ["pose3d"] * has_network
        return [*super().offered(options), "event", *poses, *["depth"] * bool(options.depth)]

    def watch(self, tick: int, frame: np.ndarray) -> None:
        if "event" in self.wanted:
            grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
            if self._event_camera and self._last_tick == tick - 1:
                self._events = self._event_camera.see(grey)
            else:
                self._event_camera, self._events = EventCamera(grey), None
            self._last_tick = tick

    def crop(self, tick: int, frame: np.ndarray, box: Box) -> Frame:
        streams = super().crop(tick, frame, box)
        if self._events is not None:
            streams["event"] = crop_events(self._events, box)
        if self.estimator and {"pose2d", "heatmap"} & set(self.wanted):
            streams["pose2d"] = self.estimator(frame, box)
        if "depth" in self.wanted:
            if (depth := self._depth_camera.crop(tick, box, frame.shape)) is None:
                self.left_out["depth frames that are missing or empty in the person's box"] += 1
            else:
                streams["depth"] = depth
        return streams

    @cached_property
    def _depth_camera(self) -> DepthCamera:
        assert self.source.depth
        return DepthCamera(self.source.depth, self.options, self.footage, self.tally)
