"""A camera's recording as timed RGB frames. A frame is turned into pixels only when it is used."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np

from mmgait_hf.data.images import Page, read_image
from mmgait_hf.data.listing import File
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import CameraOptions, ColourOptions
from mmgait_hf.extraction.pictures import Pictures, picture_role
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.video import VIDEO_SUFFIXES, Content, Pixels, Video
from mmgait_hf.extraction.video_filters import LONGEST_SIDE
from mmgait_hf.modalities import FRAME_RATE, STREAMS
from mmgait_hf.sensors.clock import resample, spread

_FASTEST_VIDEO = 240
_RANGE_SAMPLES = 16


def footage_role(path: Path) -> Role:
    return "recording" if is_video(path) else picture_role(path)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


class Footage:
    """Upright RGB frames, all of the size of the first. It can be read more than once."""

    def __init__(self, source: Source, options: CameraOptions, tally: Tally | None = None) -> None:
        self.source, self._options, self._tally = source, options, tally or Tally()
        self._size: tuple[int, int] | None = None
        self._seconds = array("d")
        megabytes = sum(file.size for file in source.files) / 1e6
        if options.max_megabytes and megabytes > options.max_megabytes:
            raise MMGaitError(f"takes {megabytes:,.1f} MB, over the limit of {options.max_megabytes:g} MB. Trim it")
        self.reader: Video | Pictures
        if is_video(Path(source.files[0].address)):
            content: Content = "colour" if isinstance(options, ColourOptions) else "infrared"
            self.reader = Video(source.path, content, options, self._tally)
        else:
            self.reader = Pictures(source, STREAMS["rgb"], options, self._tally)

    @property
    def rate(self) -> float:
        """Frames a second."""
        if isinstance(self.reader, Video):
            return self.reader.rate
        seconds = self.reader.timeline.seconds if self.reader.timeline else self._seconds
        return 1 / float(np.median(np.diff(seconds))) if len(seconds) > 1 else self._options.rate

    def __iter__(self) -> Iterator[tuple[float, Pixels]]:
        for count, (seconds, raw) in enumerate(self._raw()):
            if count == len(self._seconds):
                self._seconds.append(seconds)
            yield seconds, cache(partial(self._finish, raw))

    def samples(self, most: int) -> list[tuple[int, Pixels]]:
        """Frames from all over the recording."""
        return self._spread(resample(self), most)

    def read(self, file: File) -> np.ndarray:
        """Another picture, such as the empty scene, in the size and the grey levels of the frames."""
        return self._finish(lambda: read_image(STREAMS["rgb"], file)[0])

    def seconds_at(self, tick: int) -> float:
        """When the frame that stands for ``tick`` was taken, in seconds since the first. It has been read already."""
        wanted = tick / FRAME_RATE - self.source.start
        place = bisect_left(self._seconds, wanted)
        return min(reversed(self._seconds[max(place - 1, 0) : place + 1]), key=lambda seconds: abs(seconds - wanted))

    def _raw(self) -> Iterator[tuple[float, Pixels]]:
        frames: Iterable[tuple[float, Pixels]]
        stated = 0.0
        if isinstance(self.reader, Video):  # one that admits to being too long is refused at its first frame
            frames, stated = iter(self.reader), self.reader.stated_seconds - 1
        else:
            frames = ((seconds, partial(_pixels, page)) for seconds, page in self.reader)
        for count, (seconds, pixels) in enumerate(frames):
            if (limit := self._options.max_seconds) and max(stated, seconds, count / _FASTEST_VIDEO) > limit:
                raise MMGaitError(f"is longer than the limit of {limit:g} seconds. Trim it")
            yield seconds, pixels

    def _spread(self, frames: Iterator[tuple[int, Pixels]], most: int) -> list[tuple[int, Pixels]]:
        """A large video's frames are shrunk at once, or they could take gigabytes."""
        video = self.reader if isinstance(self.reader, Video) else None
        return spread(((tick, pixels().view if video and video.is_large else pixels) for tick, pixels in frames), most)

    def _finish(self, raw: Pixels) -> np.ndarray:
        if (pixels := raw()).dtype == bool:
            pixels = pixels * np.uint8(255)
        elif pixels.dtype != np.uint8:
            black, white = self._range or _range_of([pixels]) or (0, 1)
            levels = np.nan_to_num((pixels.astype(np.float32) - black) * (255 / (white - black)))
            pixels = np.rint(levels).clip(0, 255).astype(np.uint8)
        return self._fit(pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))

    @cached_property
    def _range(self) -> tuple[float, float] | None:
        """The values that become black and white. They hold for all frames, or the background would flicker."""
        samples = []
        for _, raw in self._spread(resample(self._raw()), _RANGE_SAMPLES):
            with suppress(MMGaitError):
                samples.append(raw())
        if found := _range_of([sample for sample in samples if sample.dtype != np.uint8]):
            self._tally.changed["recordings of over 8 bits, by stretching their range to 256 grey levels"] = 1
        return found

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


def _pixels(page: Callable[[], Page]) -> np.ndarray:
    return page().pixels


def _range_of(frames: list[np.ndarray]) -> tuple[float, float] | None:
    """Without dead and saturated pixels. Black is zero, unless all values lie far from it, as thermal ones do."""
    ranges = []
    for frame in frames:
        values = frame[np.isfinite(frame) & (frame != np.iinfo(np.uint16).max)]
        # In a mask, the saturated pixels are the figure.
        if len(values := values if len(values) and values.max() > values.min() else frame[np.isfinite(frame)]):
            ranges.append(np.percentile(values[:: len(values) // 200_000 + 1], (0.1, 99.9)))
    if not (varied := [(low, high) for low, high in ranges if high > low] or ranges):
        return None
    low, high = float(min(low for low, _ in varied)), float(max(high for _, high in varied))
    low = 0 if 0 <= low <= high / 2 else low
    return (low, high) if high > low else None
