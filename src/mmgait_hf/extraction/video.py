"""One track of a video as timed frames. FFmpeg decodes, and converts only the frames that are used."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import CameraOptions
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import steady_times
from mmgait_hf.extraction.video_filters import LONGEST_SIDE, THREADS, Converter, is_grey
from mmgait_hf.sensors.extras import require

Pixels = Callable[[], np.ndarray]
Content = Literal["colour", "infrared", "depth"]

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".3gp",
    ".avi",
    ".mkv",
    ".webm",
    ".mpg",
    ".mpeg",
    ".mts",
    ".m2ts",
    ".ts",
    ".wmv",
)
MAX_MEGAPIXELS = 34
"""Of a video's frame: 8K."""

_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,asf"
"""Not FFmpeg's playlist formats, which name other files to read."""
_TITLES = {"colour": "colou?r|rgb", "infrared": "n?ir|lwir|infrared|thermal", "depth": "depth"}
_LONGEST_REORDERING = 17
"""Frames: H.264 puts up to 16 between two references."""


class Video:
    """Upright frames with square pixels: RGB, or the camera's own values where they are grey of over 8 bits."""

    def __init__(self, path: Path, content: Content, options: CameraOptions, tally: Tally) -> None:
        self._path, self._content, self._options, self._tally = path, content, options, tally
        self._megapixels = options.max_megapixels or MAX_MEGAPIXELS
        self._converter: Converter | None = None
        self.origin = 0.0
        """The first frame's seconds on the clock that the file's tracks share, once it has been read."""
        self.is_large = False
        with self._open() as (_, stream):
            self.stated_seconds = 0.0 if options.fps else float((stream.duration or 0) * (stream.time_base or 0))
            self._own_rate = float(stream.average_rate or stream.guessed_rate or 0)
            self._is_deep = _is_deep(stream.format) and (content != "colour" or is_grey(stream.format))
            self._aspect = float(stream.sample_aspect_ratio or 1)
        if not 0.1 <= self._aspect <= 10:
            raise MMGaitError(f"says that its pixels are {self._aspect:g} times as wide as tall, which no camera does")

    @property
    def rate(self) -> float:
        return self._options.fps or self._own_rate or self._tally.rate(self._options)

    def __iter__(self) -> Iterator[tuple[float, Pixels]]:
        with self._open() as (video, stream):
            stream.thread_type, stream.thread_count = "AUTO", THREADS
            stamped = ((frame.time, frame) for frame in video.decode(stream))
            # An AVI has no times, only the order of decoding. Others get that fault when they are made from one.
            window = _LONGEST_REORDERING if video.format.name == "avi" and stream.codec_context.has_b_frames else 5
            for index, (seconds, frame) in enumerate(steady_times(stamped, self.rate, window, self._tally)):
                if self._converter is None:
                    self.origin = seconds
                    self._converter = Converter(
                        frame, self._aspect, self._is_deep, self._content == "depth", self._tally
                    )
                self.is_large = max(frame.width, frame.height) > LONGEST_SIDE
                seconds = index / self._options.fps if self._options.fps else round(seconds - self.origin, 6)
                yield seconds, partial(self._pixels, frame, self._converter)

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        av = require("av", "video")
        allowed = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
        # Opening decodes a few frames too. FFmpeg counts the padding of rows, hence the margin.
        bounded = {"max_pixels": str(round(1.1e6 * self._megapixels))}
        address = f"file:{self._path}"
        with (
            self._explaining(),
            av.open(address, options=bounded, container_options=allowed, metadata_errors="replace") as video,
        ):
            stream = self._choose([s for s in video.streams.video if not s.disposition & s.disposition.attached_pic])
            stream.codec_context.options = bounded
            if stream.width * stream.height > 1e6 * self._megapixels:
                size = f"{stream.width}x{stream.height}"
                raise MMGaitError(f"has {size} frames, over the limit of {self._megapixels:g} megapixels")
            yield video, stream

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except require("av", "video").FFmpegError as error:
            raise MMGaitError(
                f"is damaged, or is not an MP4, MOV, AVI, MKV, MPEG or WMV video with frames within the limit of "
                f"{self._megapixels:g} megapixels ({error.strerror})"
            ) from error

    def _choose(self, tracks: list[Any]) -> Any:
        """The track that the user names, or else the one that its title, its format or its size singles out."""
        known = [track for track in tracks if track.codec_context is not None]
        if not known:
            raise MMGaitError("has no video stream in a known format")
        listed = ", ".join(_describe(tracks.index(track), track) for track in known)
        if self._content != "depth" and (number := self._options.video_track) is not None:
            if number >= len(tracks) or tracks[number] not in known:
                raise MMGaitError(f"has no --video-track {number}. Its tracks are {listed}")
            return tracks[number]
        fitting = [track for track in known if _titled(track) == self._content]
        fitting = fitting or [track for track in known if _titled(track) is None]
        if self._content == "depth":
            fitting = [track for track in fitting if _is_deep(track.format) and is_grey(track.format)]
        elif len(fitting) > 1:
            fitting = [track for track in fitting if is_grey(track.format) == (self._content != "colour")] or fitting
        if len(fitting) > 1 and self._content == "colour":
            most = max(track.width * track.height for track in fitting)
            fitting = [track for track in fitting if track.width * track.height == most]
        if len(fitting) != 1:
            advice = "Pick one with --video-track"
            if self._content == "depth":
                advice = "Depth is grey of over 8 bits. Unpack it: ffmpeg -i FILE -map 0:v:NUMBER depth/%06d.png"
            raise MMGaitError(f"has no single {self._content} track among {listed}. {advice}")
        if len(known) > 1 and _titled(fitting[0]) is None:
            reason = f"videos of several tracks to have {self._content} in this one"
            self._tally.assumed[reason] = f"{tracks.index(fitting[0])}, of {listed}"
        return fitting[0]

    def _pixels(self, frame: Any, converter: Converter) -> np.ndarray:
        with self._explaining():
            return converter(frame)


def _titled(track: Any) -> str | None:
    title = track.metadata.get("title") or track.metadata.get("handler_name", "")
    patterns = {name: rf"\W*({words})[\W_]*(track|stream|camera|video)?[\W\d_]*" for name, words in _TITLES.items()}
    return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, title[:100], re.I)), None)


def _describe(number: int, track: Any) -> str:
    layout = f"{track.width}x{track.height} {getattr(track.format, 'name', '')}".strip()
    return f"{number} ({', '.join(filter(None, [track.metadata.get('title', '')[:40], layout]))})"


def _is_deep(layout: Any) -> bool:
    return layout is not None and any(component.bits > 8 for component in layout.components)
