"""The depth camera beside a colour camera. People are hard to track in depth, so it borrows the colour boxes."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mmgait_hf.data.frame_names import usual_step
from mmgait_hf.data.images import read_image
from mmgait_hf.data.listing import File
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.footage import Footage, is_video
from mmgait_hf.extraction.numpy_files import NUMPY_SUFFIXES, is_sequence, load_array
from mmgait_hf.extraction.options import ColourOptions
from mmgait_hf.extraction.pictures import Pictures, picture_role
from mmgait_hf.extraction.sources import Role, Source, only_source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import Timeline, time_files
from mmgait_hf.extraction.video import Pixels, Video
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.depth import crop_depth
from mmgait_hf.sensors.space import BODY_HEIGHTS, METRES

_EXPECTED = "a folder of 16-bit PNG or NumPy frames, one (frames, height, width) array, or a video with a depth track"
_PLAUSIBLE_METRES = (0.3, 40)
_FIELDS_OF_VIEW = (45, 130)
"""Degrees along a depth frame's longer side. Kinects and RealSenses have 57 to 120."""
_FRAMES_TO_JUDGE = 8
_BODY_THICKNESS = 0.1
"""The least by which a torso is nearer than what is behind it, in metres."""
_STATE_THE_UNIT = (
    "State --depth-units, or the metres of one unit as --depth-scale (0.00025 for an L515, 0.0002 for TUM)"
)


def find_depth(path: Path) -> Source:
    """The depth recording at ``path``. A name with ``*`` picks among the files of a folder."""

    def role_of(path: Path) -> Role:
        if path.suffix.lower() in NUMPY_SUFFIXES:
            return "recording" if is_sequence(path) else "frame"
        return picture_role(path) if path.suffix.lower() in (".png", ".pgm", ".tif", ".tiff") else None

    if is_video(path) and path.is_file():
        return only_source(path, lambda _: "recording", _EXPECTED)
    if "*" in path.name and not path.exists():
        return only_source(path.parent, role_of, _EXPECTED, path.name)
    return only_source(path, role_of, _EXPECTED)


class DepthCamera:
    """Pairs each colour frame with the depth frame of the same moment. Ticks must be asked for in order."""

    def __init__(self, source: Source, options: ColourOptions, colour: Footage, tally: Tally) -> None:
        if options.depth_scale and options.depth_units:
            raise MMGaitError("Either --depth-scale or --depth-units states the unit of depth. Give one.")
        self._source, self._options, self._colour, self._tally = source, options, colour, tally
        self._heights: list[tuple[float, float]] = []
        try:
            frames = self._timed()
            first = list(islice(frames, 4))
        except MMGaitError as error:
            raise MMGaitError(f"has its depth in {source.path}, which {error}") from error
        self._period = self._own_period or usual_step(np.array([seconds for seconds, _ in first]))
        self._frames = chain(first, frames)
        self._current, self._next = next(self._frames, None), next(self._frames, None)

    def crop(self, tick: int, box: Box, colour_shape: tuple[int, ...]) -> np.ndarray | None:
        """The person in a colour frame's ``box``, unless the depth camera has no frame then or does not see them."""
        if (frame := self._frame_at(self._colour.seconds_at(tick))) is None:
            return None
        scale = np.tile(np.divide(frame.shape[::-1], colour_shape[1::-1]), 2)
        left, top, width, height = np.rint(box * scale + (*self._options.depth_offset, 0, 0)).astype(int).tolist()
        rows = frame[max(top, 0) : max(top + height, 0)].astype(np.float32)
        band = np.nan_to_num(rows * self._unit(frame), posinf=0, neginf=0)
        columns = slice(max(left, 0), max(left + width, 0))
        metres = band[:, columns]
        if not (distance := _torso_distance(metres)):
            return None
        self._check_distance(distance)
        if _is_beside(band, columns, distance):
            self._tally.left_out["depth frames with only background in the box; check --depth-offset"] += 1
            return None
        self._check_height(distance, height / max(frame.shape))
        return crop_depth(metres, Box(0, 0, *metres.shape[::-1]))

    def _frame_at(self, seconds: float) -> np.ndarray | None:
        """No neighbour stands in for a dropped frame: the walker has moved on."""
        while self._current and self._next and abs(self._next[0] - seconds) <= abs(self._current[0] - seconds):
            self._current, self._next = self._next, next(self._frames, None)
        if not self._current or abs(self._current[0] - seconds) > 0.6 * self._period + 1e-6:
            return None
        frame = self._current[1]().squeeze()
        if frame.ndim != 2 or frame.itemsize == 1:
            got = f"{frame.dtype} frames of shape {frame.shape}"
            raise MMGaitError(f"has {got} in {self._source.path}, but depth must be distances: {_EXPECTED}")
        return frame

    def _timed(self) -> Iterator[tuple[float, Pixels]]:
        """The frames after their seconds since the first colour frame."""
        source, fps = self._source, self._options.depth_fps
        offset = source.start - self._colour.source.start
        self._own_period = 0.0
        if source.is_folder:
            own = Tally()
            timeline = time_files(source.files, self._options.model_copy(update={"fps": fps}), own)
            self._tally.left_out.update({f"depth {reason}": count for reason, count in own.left_out.items()})
            if timeline.clock == "time":
                self._tally.assumed |= {
                    reason.replace("--fps", "--depth-fps"): own.assumed[reason] for reason in own.assumed
                }
            seconds = self._on_colour_clock(timeline, offset)
            self._own_period = usual_step(seconds)
            files = (partial(_read_frame, source.files[place]) for place in timeline.order)
            return zip(seconds.tolist(), files, strict=True)
        if is_video(source.path):
            return self._track(offset)
        rate = self._rate()
        self._assume_same_start(offset)
        if source.path.suffix.lower() in NUMPY_SUFFIXES:
            array = source.array()
            frames = (frame.view for frame in (array if is_sequence(source.path) or source.key else array[None]))
        else:
            pages = Pictures(source, STREAMS["depth"], self._options, Tally())
            frames = (page().pixels.view for _, page in pages)
        return ((offset + index / rate, frame) for index, frame in enumerate(frames))

    def _track(self, offset: float) -> Iterator[tuple[float, Pixels]]:
        colour = self._colour.reader
        is_shared = isinstance(colour, Video) and self._source.path.samefile(self._colour.source.path)
        fps = self._options.depth_fps or (self._options.fps if is_shared else None)
        video = Video(self._source.path, "depth", self._options.model_copy(update={"fps": fps}), self._tally)
        if not is_shared:
            self._assume_same_start(offset)
        self._own_period = 1 / video.rate
        for seconds, pixels in video:
            yield (
                seconds + (video.origin - colour.origin if is_shared and isinstance(colour, Video) else offset),
                pixels,
            )

    def _on_colour_clock(self, depth: Timeline, offset: float) -> np.ndarray:
        """Names that share the colour frames' clock or numbers tell which frames belong together."""
        colour = self._colour.reader.timeline if isinstance(self._colour.reader, Pictures) else None
        fps = self._options.depth_fps
        is_same_pace = depth.clock == "time" or fps is None or math.isclose(fps, self._colour.rate, rel_tol=0.02)
        if colour and not offset and colour.clock == depth.clock != "order" and is_same_pace and colour.seconds[-1]:
            if depth.clock == "number" and np.array_equal(np.diff(colour.stamps), np.diff(depth.stamps)):
                return colour.seconds  # whether they count from 0 or from 1
            if depth.stamps[0] <= colour.stamps[-1] and colour.stamps[0] <= depth.stamps[-1]:
                if depth.clock == "number":
                    self._rate()
                return (depth.stamps - colour.stamps[0]) * (colour.seconds[-1] / np.ptp(colour.stamps))
            if depth.clock == "time":
                raise MMGaitError(
                    f"begins {depth.stamps[0] - colour.stamps[0]:+,.1f} s from the colour frames by its names, and "
                    "does not overlap them. Name the right --depth, or give each its own row in --starts"
                )
        self._assume_same_start(offset)
        if depth.clock == "time":
            return offset + depth.seconds
        return (
            offset + depth.seconds / usual_step(depth.seconds) / self._rate() if len(depth.order) > 1 else depth.seconds
        )

    def _rate(self) -> float:
        if self._options.depth_fps is None:
            reason = "recordings to have depth at the colour camera's rate; if not, state --depth-fps"
            self._tally.assumed[reason] = f"{self._colour.rate:.4g} Hz"
        return self._options.depth_fps or self._colour.rate

    def _assume_same_start(self, offset: float) -> None:
        if not offset:
            self._tally.assumed["recordings to have depth that starts with the colour; if not, see --starts"] = ""

    def _unit(self, frame: np.ndarray) -> float:
        if stated := self._options.depth_scale or (self._options.depth_units and METRES[self._options.depth_units]):
            return stated
        name, unit = ("metres", 1.0) if frame.dtype.kind == "f" else ("millimetres", 0.001)
        self._tally.assumed[f"recordings to have depth in {name}; if not, state --depth-scale"] = ""
        return unit

    def _check_distance(self, distance: float) -> None:
        if not _PLAUSIBLE_METRES[0] <= distance <= _PLAUSIBLE_METRES[1]:
            raise MMGaitError(f"shows a person {distance:.3g} m away in {self._source.path}. {_STATE_THE_UNIT}")

    def _check_height(self, distance: float, share: float) -> None:
        """Without the lens, only a unit that is several times off shows. A stated one is believed."""
        if self._options.depth_scale or self._options.depth_units or len(self._heights) == _FRAMES_TO_JUDGE:
            return
        least, most = (2 * distance * share * math.tan(math.radians(angle / 2)) for angle in _FIELDS_OF_VIEW)
        self._heights.append((least, most))
        least, most = np.median(self._heights, axis=0)
        if len(self._heights) == _FRAMES_TO_JUDGE and (least > BODY_HEIGHTS[1] or most < BODY_HEIGHTS[0]):
            size = f"at least {least:.1f}" if least > BODY_HEIGHTS[1] else f"at most {most:.1f}"
            raise MMGaitError(
                f"shows a person {distance:.3g} m away in {self._source.path}, who would be {size} m tall with the "
                f"lens of any usual depth camera. {_STATE_THE_UNIT}"
            )


def _read_frame(file: File) -> np.ndarray:
    path = Path(file.address)
    try:
        return load_array(path) if path.suffix.lower() in NUMPY_SUFFIXES else read_image(STREAMS["depth"], file)[0]
    except MMGaitError as error:
        raise MMGaitError(f"has the depth frame {path}, which {error}") from error


def _chest(metres: np.ndarray) -> np.ndarray:
    return metres[len(metres) // 5 : len(metres) // 2 + 1]


def _torso_distance(metres: np.ndarray) -> float:
    width = metres.shape[1]
    torso = _chest(metres)[:, width // 4 : width - width // 4]
    return float(np.quantile(torso[torso > 0], 0.25)) if (torso > 0).any() else 0.0


def _is_beside(band: np.ndarray, columns: slice, distance: float) -> bool:
    """Whether the box is as far away as all around it, while something nearer stands elsewhere in its rows."""
    chest, margin = _chest(band), len(band) // 2
    around = chest[:, max(columns.start - margin, 0) : columns.stop + margin]
    is_behind = (around <= 0) | (around > distance + _BODY_THICKNESS)
    return bool(is_behind.mean() < 0.05 and ((chest > 0) & (chest < distance - _BODY_THICKNESS)).any())
