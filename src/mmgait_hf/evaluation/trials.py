"""A protocol applied to the labels of a test set: who searches for whom. No embedding is needed yet."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.modalities import Walk


def listing(names: Iterable[str], limit: int = 30) -> str:
    """Sorted names for a message, cut short if there are very many."""
    ordered = sorted(names)
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return (", ".join(ordered[:limit]) or "none") + rest


def lone_views_warning(views: Iterable[str]) -> str:
    return f"The gallery has only one person in the views {listing(views, 8)}, so no search there can go wrong."


class Trials:
    """The searches that ``protocol`` asks for. Rows number ``walks``, and ``gallery_walks`` if the gallery has its own.

    Raises an error if there is nothing to score.
    """

    def __init__(self, protocol: Protocol, walks: Sequence[Walk], gallery_walks: Sequence[Walk] | None = None) -> None:
        self.protocol = protocol
        gallery_walks = walks if gallery_walks is None else gallery_walks
        self.in_condition = np.stack([self._named(labels, walks) for labels in protocol.probes.values()])
        self.probe_rows = np.flatnonzero(self.in_condition.any(0))
        self.is_template = self._named(protocol.gallery, gallery_walks)
        """Only a template can be a match. The rest of the gallery are distractors."""
        self.gallery_rows = np.flatnonzero(self.is_template | (protocol.distractors == "all"))
        probes = [walks[row] for row in self.probe_rows.tolist()]
        templates = [gallery_walks[row] for row in np.flatnonzero(self.is_template).tolist()]

        conditions = {walk.condition for walk in (*walks, *gallery_walks)}
        if not probes or not templates:
            raise MMGaitError(
                f"The protocol {protocol} finds no {'probe' if templates else 'gallery'} walks. The data's conditions "
                f"are: {listing(conditions)}. Choose another protocol, or write a file that names these conditions."
            )
        self.views = sorted({walk.view for walk in (*probes, *templates)}, key=_view_order)
        self.counted = np.array([[protocol.counts(probe, other) for other in self.views] for probe in self.views])
        self._require_a_match(probes, templates)
        used = [*probes, *(gallery_walks[row] for row in self.gallery_rows.tolist())]
        self.subjects = sorted({walk.subject for walk in used})
        labels = {label for group in (protocol.gallery, *protocol.probes.values()) for label in group}
        self.absent_labels = sorted(label for label in labels if not protocol.select([label], conditions))

        codes = [{name: code for code, name in enumerate(names)} for names in (self.subjects, used, self.views)]
        self.probe_codes = _encode(walks, *codes)
        self.gallery_codes = _encode(gallery_walks, *codes)
        self.searchers = np.unique(self.probe_codes[0, self.probe_rows])
        """The people who have a probe, as positions in ``subjects``."""
        self.lone_views = self.check_rivals(np.ones(len(gallery_walks), bool), "The gallery")

    def check_rivals(self, enrolled: np.ndarray, what: str) -> list[str]:
        """The views in which the ``enrolled`` gallery walks are all one person's. Raises if no view has two people."""
        subjects, _, views = self.gallery_codes
        rows = self.gallery_rows[enrolled[self.gallery_rows]]
        searched = [view for view in np.unique(views[rows[self.is_template[rows]]]) if self.counted[:, view].any()]
        everywhere = self.protocol.distractors == "all"
        lone = [view for view in searched if np.ptp(subjects[rows[everywhere | (views[rows] == view)]]) == 0]
        if lone and lone == searched:
            raise MMGaitError(
                f"{what} has only one person{' in each view' * (len(set(subjects[rows])) > 1)} under the protocol "
                f"{self.protocol}, so no search could go wrong, and any model would score 100. "
                "Scoring needs two or more people in one view. Add people, or choose another protocol."
            )
        return [self.views[view] for view in lone]

    def _named(self, labels: list[str], walks: Sequence[Walk]) -> np.ndarray:
        selected = self.protocol.select(labels, {walk.condition for walk in walks})
        return np.array([walk.condition in selected for walk in walks], dtype=bool)

    def _require_a_match(self, probes: list[Walk], templates: list[Walk]) -> None:
        enrolled = defaultdict(set)
        for walk in templates:
            enrolled[walk.subject].add(walk)
        pairs = ((probe, walk) for probe in set(probes) for walk in enrolled[probe.subject] if walk != probe)
        if not any(self.protocol.counts(probe.view, walk.view) for probe, walk in pairs):
            raise MMGaitError(
                f"Under the protocol {self.protocol}, no probe has another walk of the same person in the gallery. "
                f"A walk is named by its subject, condition and view; the data's views are: {listing(self.views)}. "
                "Check the labels, or write a protocol file with other conditions or another `same_view` "
                "(exclude, include or only)."
            )


def _view_order(view: str) -> tuple[str, str]:
    """Angles in numeric order, even without leading zeros."""
    return re.sub(r"\d+", lambda number: number[0].zfill(8), view), view


def _encode(walks: Sequence[Walk], subjects: dict, names: dict, views: dict) -> np.ndarray:
    """Three rows of integers: subject, walk and view. Walks that the protocol leaves out may hold -1."""
    codes = [(subjects.get(walk.subject, -1), names.get(walk, -1), views.get(walk.view, -1)) for walk in walks]
    return np.array(codes, dtype=np.int32).T
