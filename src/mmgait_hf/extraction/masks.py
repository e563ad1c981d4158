"""Frames that are already segmented: masks, or photos cut out on black."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mmgait_hf.data.images import IMAGE_SUFFIXES
from mmgait_hf.data.listing import File
from mmgait_hf.data.masks import INVERTED, is_inverted, read_mask
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.sources import Role
from mmgait_hf.extraction.take import Take, Track
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.align import align_figure
from mmgait_hf.sensors.background import find_figures
from mmgait_hf.sensors.tracking import Frame, Sighting, follow, upright_box


class Masks(Take[Options]):
    """Unlike `mmgait prepare`, this resamples, drops stray blobs and tells people apart."""

    options_type = Options
    expected = "a folder of silhouette images"
    advice = "The images must show a light figure on black."

    @classmethod
    def role_of(cls, path: Path, options: Options) -> Role:
        return "frame" if path.suffix.lower() in IMAGE_SUFFIXES else None

    @classmethod
    def offered(cls, options: Options) -> Sequence[str]:
        return ["ir_sils"] if "ir_sils" in options.modalities else ["rgb_sils"]

    def frames(self) -> Iterator[tuple[float, File]]:
        return ((index / self.options.rate, file) for index, file in enumerate(self.source.files))

    def follow(self, frames: Iterable[tuple[int, File]]) -> Iterator[Track]:
        for trail in follow(((tick, self._sightings(file)) for tick, file in frames), self.left_out):
            yield from self.tracks_of(self.without_cut_frames(trail))

    def _sightings(self, file: File) -> list[Sighting]:
        try:
            mask = read_mask(STREAMS["rgb_sils"], file)
        except MMGaitError:
            self.left_out["unreadable images"] += 1
            return []
        if is_inverted(mask):
            self.left_out[INVERTED] += 1
            return []
        figures = find_figures(mask)
        if not figures:
            self.left_out["frames with only specks or slivers" if mask.any() else "blank frames"] += 1
        return [
            Sighting(upright_box(box), partial(self._describe, figure, box.touches(mask))) for box, figure in figures
        ]

    def _describe(self, figure: np.ndarray, edges: np.ndarray) -> Frame | None:
        silhouette = align_figure(figure)
        return None if silhouette is None else {self.wanted[0]: silhouette, "edges": edges}
