"""Frames that are already segmented: masks, or photos cut out on black."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from mmgait_hf.data.images import Page
from mmgait_hf.data.masks import NO_MASK, ODD_POLARITY, to_mask
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.pictures import Pictures, picture_role
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.take import Take, Track
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.align import align_figure
from mmgait_hf.sensors.background import find_figures
from mmgait_hf.sensors.plausibility.masks import BLANK, INVERTED
from mmgait_hf.sensors.tracking import Frame, Sighting, follow, upright_box

_POLARITY_SAMPLES = 7


class Masks(Take[Options]):
    """Unlike `mmgait prepare`, this resamples, drops stray blobs and tells people apart."""

    options_type = Options
    expected = "a folder of silhouette images, or a GIF or TIFF of several"
    advice = "The images must show a figure on a plain background."

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self._pictures = Pictures(source, STREAMS["rgb_sils"], options, self.tally)

    @classmethod
    def role_of(cls, path: Path, options: Options) -> Role:
        return picture_role(path)

    @classmethod
    def offered(cls, options: Options) -> Sequence[str]:
        return ["ir_sils"] if "ir_sils" in options.modalities else ["rgb_sils"]

    def frames(self) -> Iterator[tuple[float, Callable[[], Page]]]:
        return iter(self._pictures)

    def follow(self, frames: Iterable[tuple[int, Callable[[], Page]]]) -> Iterator[Track]:
        for trail in follow(((tick, self._sightings(read)) for tick, read in frames), self.left_out):
            yield from self.tracks_of(self.without_cut_frames(trail))

    @cached_property
    def _is_inverted(self) -> bool:
        """Among masks of one polarity, one of the other is a failure of the segmentation, such as a flash of light."""
        votes: list[bool] = []
        for _, read in self._pictures:
            with suppress(MMGaitError):
                mask, changes = to_mask(*read()[:2])
                votes += [INVERTED in changes] * bool(find_figures(mask))
            if len(votes) == _POLARITY_SAMPLES:
                break
        return 2 * sum(votes) > len(votes)

    def _sightings(self, read: Callable[[], Page]) -> list[Sighting]:
        page = None
        try:
            page = read()
            mask, changes = to_mask(page.pixels, page.is_lossy)
        except MMGaitError:
            self.left_out[NO_MASK if page else "unreadable images"] += 1
            return []
        if not (figures := find_figures(mask)):
            self.left_out["frames with only specks or slivers" if mask.any() else BLANK] += 1
            return []
        if (INVERTED in changes) != self._is_inverted:
            self.left_out[ODD_POLARITY] += 1
            return []
        self.changed.update(f"frames: {change}" for change in changes)
        return [
            Sighting(upright_box(box), partial(self._describe, figure, box.touches(mask))) for box, figure in figures
        ]

    def _describe(self, figure: np.ndarray, edges: np.ndarray) -> Frame | None:
        silhouette = align_figure(figure)
        return None if silhouette is None else {self.wanted[0]: silhouette, "edges": edges}
