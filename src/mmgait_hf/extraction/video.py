"""One track of a video as timed frames. FFmpeg decodes, and converts only the frames that are used."""

import heapq
import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Literal, TypeVar

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import CameraOptions
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.sensors.extras import require

T = TypeVar("T")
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
LONGEST_SIDE = 1920
"""Larger frames are shrunk first: the streams are 64 pixels high."""
MAX_MEGAPIXELS = 34
"""Of a video's frame: 8K."""

_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,asf"
"""Not FFmpeg's playlist formats, which name other files to read."""
_THREADS = min(os.cpu_count() or 1, 4)
"""They belong to one open video, so a forked worker inherits none that it needs."""
_TITLES = {"colour": "colou?r|rgb", "infrared": "n?ir|lwir|infrared|thermal", "depth": "depth"}
_HDR_TRANSFERS = {16, 18}
"""PQ and HLG, as H.273 numbers them."""
_WIDE_PRIMARIES = {9, 11, 12}
"""BT.2020 and P3."""
_UNSPECIFIED = 2
_TURNS: dict[tuple[int, ...], list[tuple[str, str]]] = {
    (-1, 0, 0, 1): [("hflip", "")],
    (1, 0, 0, -1): [("vflip", "")],
    (-1, 0, 0, -1): [("hflip", ""), ("vflip", "")],
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
}
"""The filters that do what a display matrix asks for."""
_LONGEST_REORDERING = 17
"""Frames: H.264 puts up to 16 between two references."""


class Video:
    """Upright frames with square pixels: RGB, or the camera's own values where they are grey of over 8 bits."""

    def __init__(self, path: Path, content: Content, options: CameraOptions, tally: Tally) -> None:
        self._path, self._content, self._options, self._tally = path, content, options, tally
        self._megapixels = options.max_megapixels or MAX_MEGAPIXELS
        self._graph: tuple[object, Any] | None = None
        self._lock = Lock()
        self.origin = 0.0
        """The first frame's seconds on the clock that the file's tracks share, once it has been read."""
        self.is_large = False
        with self._open() as (_, stream):
            self._own_rate = float(stream.average_rate or stream.guessed_rate or 0)
            self.is_deep = _is_deep(stream.format) and (content != "colour" or _is_grey(stream.format))
            self._aspect = float(stream.sample_aspect_ratio or 1)
        if not 0.1 <= self._aspect <= 10:
            raise MMGaitError(f"says that its pixels are {self._aspect:g} times as wide as tall, which no camera does")

    @property
    def rate(self) -> float:
        return self._options.fps or self._own_rate or self._tally.rate(self._options)

    def __iter__(self) -> Iterator[tuple[float, Pixels]]:
        with self._open() as (video, stream):
            stream.thread_type, stream.thread_count = "AUTO", _THREADS
            stamped = ((frame.time, frame) for frame in video.decode(stream))
            # An AVI has no times, only the order of decoding. Others get that fault when they are made from one.
            window = _LONGEST_REORDERING if video.format.name == "avi" and stream.codec_context.has_b_frames else 5
            turns = None
            for index, (seconds, frame) in enumerate(steady_times(stamped, self.rate, window, self._tally)):
                if turns is None:
                    self.origin, turns = seconds, _turns(frame)
                self.is_large = max(frame.width, frame.height) > LONGEST_SIDE
                seconds = index / self._options.fps if self._options.fps else round(seconds - self.origin, 6)
                yield seconds, partial(self._pixels, frame, turns)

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
            fitting = [track for track in fitting if _is_deep(track.format) and _is_grey(track.format)]
        elif len(fitting) > 1:
            fitting = [track for track in fitting if _is_grey(track.format) == (self._content != "colour")] or fitting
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

    def _pixels(self, frame: Any, turns: list[tuple[str, str]]) -> np.ndarray:
        colours = frame.colorspace, frame.color_range, frame.color_trc, frame.color_primaries
        layout = frame.width, frame.height, frame.format.name, frame.interlaced_frame, colours
        with self._lock, self._explaining():
            if self._graph is None or self._graph[0] != layout:
                self._graph = layout, self._build_graph(frame, turns)
            self._graph[1].vpush(frame)
            return np.ascontiguousarray(self._graph[1].vpull().to_ndarray())

    def _build_graph(self, frame: Any, turns: list[tuple[str, str]]) -> Any:
        width, height = frame.width * max(self._aspect, 1), frame.height / min(self._aspect, 1)
        if turns and turns[0][0] == "transpose":
            width, height = height, width
        shrink = min(LONGEST_SIDE / max(width, height), 1)
        scaling = f"w={max(round(width * shrink), 1)}:h={max(round(height * shrink), 1)}"
        # A mean of two distances is a point in the air.
        scaling += ":flags=" + ("neighbor" if self._content == "depth" else "area")
        is_hdr = frame.color_trc in _HDR_TRANSFERS
        if not self.is_deep and (
            is_hdr or (frame.color_primaries in _WIDE_PRIMARIES and frame.color_trc != _UNSPECIFIED)
        ):
            scaling += ":out_transfer=bt709:out_primaries=bt709"
            self._tally.changed["videos in HDR or wide-gamut colour, by converting them to BT.709"] = 1
        if frame.interlaced_frame:
            self._tally.changed["interlaced videos, by taking one field of each frame"] = 1
        layout = "rgb24" if not self.is_deep else frame.format.name if _is_grey(frame.format) else "gray16le"
        source = (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1:pixel_aspect=1"
            f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
        )
        # One field is one instant. Unlike a deinterlacer, it needs no neighbouring frames.
        steps = [("buffer", source), *[("field", "top")] * frame.interlaced_frame, *turns, ("scale", scaling)]
        graph = require("av", "video").filter.Graph()
        graph.threads = _THREADS if is_hdr else 1
        nodes = [
            graph.add(name, settings or None) for name, settings in (*steps, ("format", layout), ("buffersink", ""))
        ]
        graph.link_nodes(*nodes).configure()
        return graph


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


def _turns(frame: Any) -> list[tuple[str, str]]:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return []
    corner = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    is_turned = np.abs(corner[1:3]).sum() > np.abs(corner[::3]).sum()
    nearest = np.sign(corner) * ((0, 1, 1, 0) if is_turned else (1, 0, 0, 1))
    return _TURNS.get(tuple(nearest.astype(int).tolist()), [])


def _titled(track: Any) -> str | None:
    title = track.metadata.get("title") or track.metadata.get("handler_name", "")
    patterns = {name: rf"\W*({words})[\W_]*(track|stream|camera|video)?[\W\d_]*" for name, words in _TITLES.items()}
    return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, title[:100], re.I)), None)


def _describe(number: int, track: Any) -> str:
    layout = f"{track.width}x{track.height} {getattr(track.format, 'name', '')}".strip()
    return f"{number} ({', '.join(filter(None, [track.metadata.get('title', '')[:40], layout]))})"


def _is_grey(layout: Any) -> bool:
    return layout is not None and layout.name.startswith("gray")


def _is_deep(layout: Any) -> bool:
    return layout is not None and any(component.bits > 8 for component in layout.components)
