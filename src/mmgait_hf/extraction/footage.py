"""Videos and folders of images as timed frames. A frame is decoded to pixels only when it is used."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmgait_hf.data.images import IMAGE_SUFFIXES, read_image, to_bytes
from mmgait_hf.data.listing import File
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import CameraOptions
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.modalities import FRAME_RATE, STREAMS
from mmgait_hf.sensors.clock import resample, spread
from mmgait_hf.sensors.extras import require

Pixels = Callable[[], np.ndarray]

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".ts", ".wmv")
LONGEST_SIDE = 1920
"""Larger frames are shrunk first: the streams are 64 pixels high."""
MAX_MEGAPIXELS = 34
"""Of a video's frame: 8K."""
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,asf"
"""Not FFmpeg's playlist formats, which name other files to read."""
_FASTEST_VIDEO = 240


def footage_role(path: Path) -> Role:
    suffix = path.suffix.lower()
    return "recording" if suffix in VIDEO_SUFFIXES else "frame" if suffix in IMAGE_SUFFIXES else None


class Footage:
    """Upright RGB frames, all of the size of the first. It can be read more than once."""

    def __init__(self, source: Source, options: CameraOptions, tally: Tally | None = None) -> None:
        self._source, self._options = source, options
        self.rate = options.rate
        self._megapixels = options.max_megapixels or MAX_MEGAPIXELS
        self._size: tuple[int, int] | None = None
        self._white: float | None = None
        self._is_large = False
        megabytes = sum(file.size for file in source.files) / 1e6
        if options.max_megabytes and megabytes > options.max_megabytes:
            raise MMGaitError(f"takes {megabytes:,.1f} MB, over the limit of {options.max_megabytes:g} MB. Trim it")

    def __iter__(self) -> Iterator[tuple[float, Pixels]]:
        frames = self._video() if footage_role(Path(self._source.files[0].address)) == "recording" else self._images()
        for count, (seconds, pixels) in enumerate(frames):
            self._check_length(max(seconds, count / _FASTEST_VIDEO))
            yield seconds, cache(pixels)

    def samples(self, most: int) -> list[tuple[int, Pixels]]:
        """Frames from all over the recording. A large video's are shrunk at once, or they could take gigabytes."""
        return spread(((tick, pixels().view if self._is_large else pixels) for tick, pixels in resample(self)), most)

    def read(self, file: File) -> np.ndarray:
        pixels, _ = read_image(STREAMS["rgb"], file)
        if pixels.dtype != np.uint8:  # one scale for all frames, or the background would flicker
            self._white = self._white or float(pixels.max())
            pixels = to_bytes(pixels, self._white)
        return self._fit(pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))

    def _images(self) -> Iterator[tuple[float, Pixels]]:
        return ((index / self.rate, partial(self.read, file)) for index, file in enumerate(self._source.files))

    def _video(self) -> Iterator[tuple[float, Pixels]]:
        av = require("av", "video")
        try:
            allowed = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
            # Opening decodes a few frames too. FFmpeg counts the padding of rows, hence the margin.
            bounded = {"max_pixels": str(round(1.1e6 * self._megapixels))}
            address = f"file:{self._source.path}"
            with av.open(address, options=bounded, container_options=allowed, metadata_errors="replace") as video:
                if (stream := video.streams.best("video")) is None or stream.codec_context is None:
                    raise MMGaitError("has no video stream in a known format")
                stream.codec_context.options = bounded
                self._check_area(stream.width, stream.height)
                self.rate = self._options.fps or float(stream.average_rate or FRAME_RATE)
                # PyAV's shared converter keeps threads, on which a forked worker would wait for ever.
                to_rgb = partial(av.video.reformatter.VideoReformatter().reformat, format="rgb24", threads=1)
                first = None
                for index, frame in enumerate(video.decode(stream)):
                    seconds = index / self.rate if self._options.fps or frame.time is None else frame.time
                    first = seconds if first is None else first
                    self._is_large = max(frame.width, frame.height) > LONGEST_SIDE
                    yield seconds - first, partial(self._upright, frame, to_rgb)
        except av.FFmpegError as error:
            raise MMGaitError(
                f"is damaged, or is not an MP4, MOV, AVI, MKV, MPEG or WMV video with frames within the limit of "
                f"{self._megapixels:g} megapixels ({error.strerror})"
            ) from error

    def _check_length(self, seconds: float) -> None:
        if (limit := self._options.max_seconds) and seconds > limit:
            raise MMGaitError(f"is longer than the limit of {limit:g} seconds. Trim it")

    def _check_area(self, width: int, height: int) -> None:
        if width * height > 1e6 * self._megapixels:
            raise MMGaitError(f"has {width}x{height} frames, over the limit of {self._megapixels:g} megapixels")

    def _upright(self, frame: Any, to_rgb: Callable[[Any], Any]) -> np.ndarray:
        return self._fit(np.ascontiguousarray(np.rot90(to_rgb(frame).to_ndarray(), round(frame.rotation / 90))))

    def _fit(self, pixels: np.ndarray) -> np.ndarray:
        """Scale a frame of another size without stretching the person, and fill the rest with black."""
        height, width = pixels.shape[:2]
        if self._size is None:
            shrink = min(LONGEST_SIDE / max(height, width), 1)
            self._size = max(round(height * shrink), 1), max(round(width * shrink), 1)
        if (height, width) == self._size:
            return pixels
        scale = min(self._size[0] / height, self._size[1] / width)
        height, width = max(round(height * scale), 1), max(round(width * scale), 1)
        fitted = np.zeros((*self._size, 3), np.uint8)
        fitted[:height, :width] = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        return fitted
