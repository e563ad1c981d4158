"""Frames that are pictures: the files of a folder, or the pages of one GIF or TIFF."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from mmgait_hf.data.frame_names import RATES
from mmgait_hf.data.images import IMAGE_SUFFIXES, Page, count_pages, read_image, read_pages
from mmgait_hf.data.listing import File, disk_file
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import Timeline, time_files
from mmgait_hf.modalities import Stream

_PAGED_SUFFIXES = (".gif", ".tif", ".tiff", ".webp", ".apng")


def picture_role(path: Path) -> Role:
    if (suffix := path.suffix.lower()) not in IMAGE_SUFFIXES:
        return None
    try:
        file = disk_file(path.name, str(path), path.stat().st_size) if suffix in _PAGED_SUFFIXES else None
        return "recording" if file and count_pages(file, 2) > 1 else "frame"
    except (MMGaitError, OSError):  # reading it will say why
        return "frame"


class Pictures:
    """Each picture after its seconds since the first. The file of a frame is read only if it is asked for."""

    def __init__(self, source: Source, stream: Stream, options: Options, tally: Tally) -> None:
        self._files, self._stream, self._options, self._tally = source.files, stream, options, tally
        self.timeline: Timeline | None = time_files(source.files, options, tally) if len(source.files) > 1 else None

    def __iter__(self) -> Iterator[tuple[float, Callable[[], Page]]]:
        if self.timeline is None:
            return self._pages()
        files = (partial(self._read, self._files[place]) for place in self.timeline.order)
        return zip(self.timeline.seconds.tolist(), files, strict=True)

    def _read(self, file: File) -> Page:
        return Page(*read_image(self._stream, file), None)

    def _pages(self) -> Iterator[tuple[float, Callable[[], Page]]]:
        seconds, is_timed = 0.0, None
        for page in read_pages(self._stream, self._files[0]):
            yield round(seconds, 6), page._replace
            if is_timed is None:  # a slide show's delays are not a camera's
                is_timed = self._options.fps is None and RATES[0] <= 1 / (page.seconds or 1) <= RATES[1]
            seconds += page.seconds if is_timed and page.seconds else 1 / self._tally.rate(self._options)
