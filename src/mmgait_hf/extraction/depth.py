"""The depth camera beside a colour camera. People are hard to track in depth, so it borrows the colour boxes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mmgait_hf.data.images import read_image
from mmgait_hf.data.listing import File
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.footage import Pixels
from mmgait_hf.extraction.numpy_files import NUMPY_SUFFIXES, is_sequence, load_array
from mmgait_hf.extraction.options import ColourOptions
from mmgait_hf.extraction.sources import Role, Source, only_source
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.clock import resample
from mmgait_hf.sensors.depth import crop_depth
from mmgait_hf.sensors.space import METRES

_EXPECTED = "a folder of 16-bit PNG or NumPy frames, or one (frames, height, width) array"
_PLAUSIBLE_METRES = (0.3, 40)


def find_depth(path: Path) -> Source:
    def role_of(path: Path) -> Role:
        if path.suffix.lower() in NUMPY_SUFFIXES:
            return "recording" if is_sequence(path) else "frame"
        return "frame" if path.suffix.lower() in (".png", ".pgm", ".tif", ".tiff") else None

    return only_source(path, role_of, _EXPECTED)


class DepthCamera:
    """Ticks must be asked for in order."""

    def __init__(self, source: Source, options: ColourOptions, rate: float) -> None:
        self._source, self._options = source, options
        timed = ((index / rate, frame) for index, frame in enumerate(self._read()))
        self._frames = resample(timed, source.start)
        self._current = next(self._frames, None)

    def crop(self, tick: int, box: Box, colour_shape: tuple[int, ...]) -> np.ndarray | None:
        """The person in a colour frame's ``box``, unless the depth camera was off or does not see that far."""
        while self._current and self._current[0] < tick:
            self._current = next(self._frames, None)
        if not self._current or self._current[0] != tick:
            return None
        frame = self._current[1]()
        scale = np.tile(np.divide(frame.shape[::-1], colour_shape[1::-1]), 2)
        left, top, width, height = np.rint(box * scale + (*self._options.depth_offset, 0, 0)).astype(int).tolist()
        raw = frame[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        units = self._options.depth_units or ("m" if frame.dtype.kind == "f" else "mm")
        metres = np.nan_to_num(raw.astype(np.float32) * METRES[units], posinf=0, neginf=0)
        if not (metres > 0).any():
            return None
        if not _PLAUSIBLE_METRES[0] <= (distance := np.median(metres[metres > 0])) <= _PLAUSIBLE_METRES[1]:
            raise MMGaitError(f"is {distance:.3g} m away in {self._source.path}, read in {units}. State --depth-units")
        return crop_depth(metres, Box(0, 0, *metres.shape[::-1]))

    def _read(self) -> Iterator[Pixels]:
        if self._source.is_folder or not is_sequence(self._source.path):
            return (partial(self._read_frame, file) for file in self._source.files)
        return (partial(self._checked, frame) for frame in load_array(self._source.path))

    def _read_frame(self, file: File) -> np.ndarray:
        path = Path(file.address)
        try:
            frame = load_array(path) if path.suffix.lower() in NUMPY_SUFFIXES else read_image(STREAMS["depth"], file)[0]
        except MMGaitError as error:
            raise MMGaitError(f"has the depth frame {path}, which {error}") from error
        return self._checked(frame)

    def _checked(self, frame: np.ndarray) -> np.ndarray:
        frame = frame.squeeze()
        if frame.ndim != 2 or frame.itemsize == 1:
            got = f"{frame.dtype} frames of shape {frame.shape}"
            raise MMGaitError(f"has {got} in {self._source.path}, but depth must be distances: {_EXPECTED}")
        return frame
