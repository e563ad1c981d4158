"""Searching a gallery, and turning the tally of outcomes into the benchmark's figures."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import torch

from mmgait_hf.evaluation.trials import Trials
from mmgait_hf.ops.ranking import DistanceIndex, rank_matches

PROBE_BLOCK = 512
"""Probes searched at a time. Memory for distances is this many rows, however large the test set."""

_TALLIED = ("searches", "matched", "rank1", "rank5", "precision", "chance")
_GRAIN = 2.0**-36  # sums of its multiples are exact, so a tally does not depend on how the probes were divided


class Figures(TypedDict):
    """The result for one probe condition. The first four are percentages, averaged over the view cells."""

    rank1: float
    rank5: float
    mAP: float
    chance: float
    probes: int
    gallery: int
    cells: int
    empty_cells: int
    unmatched: int


@dataclass(frozen=True)
class ConditionScore:
    """The figures of one probe condition, and the cells (probe view, gallery view) behind them."""

    figures: Figures
    rank1_by_cell: list[list[float | None]]
    """``None`` marks a cell with no probe or no gallery."""
    rank1_by_probe_view: dict[str, float]
    empty_cells: list[tuple[str, str]]


def empty_tally(trials: Trials) -> torch.Tensor:
    """Sums over probes, as (condition, probe view, gallery view, outcome). Tallies of different probes add up."""
    return torch.zeros(len(trials.in_condition), *trials.counted.shape, len(_TALLIED), dtype=torch.float64)


class GallerySearch:
    """The gallery ``rows`` of some trials, with their embeddings, ready to be searched."""

    def __init__(self, trials: Trials, rows: np.ndarray, embeddings: torch.Tensor, distance: str) -> None:
        order = np.lexsort((rows, trials.gallery_codes[2, rows]))
        codes = trials.gallery_codes[:, rows[order]]
        self.trials = trials
        self._identities = np.ascontiguousarray(codes[:2])
        self._view_bounds = np.searchsorted(codes[2], np.arange(len(trials.views) + 1))
        self._index = DistanceIndex(embeddings[order], distance)

    def __len__(self) -> int:
        return self._identities.shape[1]

    def add_to(self, tally: torch.Tensor, rows: np.ndarray, embeddings: torch.Tensor) -> None:
        """Search for a block of probes, and add the outcomes to ``tally``."""
        codes = self.trials.probe_codes[:, rows]
        distances = self._index.distances(embeddings).numpy()
        ranked = rank_matches(
            distances, np.ascontiguousarray(codes[:2]), self._identities, self._view_bounds, self._index.slack
        )
        rank, precision, chance = np.moveaxis(np.round(ranked / _GRAIN) * _GRAIN, -1, 0)
        searched = np.broadcast_to(np.diff(self._view_bounds) > 0, rank.shape)
        outcomes = np.stack([searched, rank > 0, rank == 1, (rank > 0) & (rank <= 5), precision, chance], axis=-1)
        conditions, probes = np.nonzero(self.trials.in_condition[:, rows])
        targets = conditions * len(self.trials.views) + codes[2, probes]
        tally.flatten(0, 1).index_add_(0, torch.from_numpy(targets), torch.from_numpy(outcomes[probes]))


def summarise(trials: Trials, tally: torch.Tensor, gallery_size: int) -> dict[str, ConditionScore]:
    """The score of each probe condition that has a cell to score.

    As in the benchmark, a probe whose person is not enrolled at a view misses in Rank-k and is left out of mAP.
    """
    scores = {}
    for condition, sums in zip(trials.protocol.probes, tally.numpy(), strict=True):
        searches, matched, rank1, rank5, precision, chance = np.moveaxis(sums, -1, 0)
        scored = trials.counted & (searches > 0)
        if not scored.any():
            continue
        empty = [(trials.views[row], trials.views[column]) for row, column in np.argwhere(trials.counted & ~scored)]
        figures = Figures(
            rank1=_mean_percent(rank1[scored], searches[scored]),
            rank5=_mean_percent(rank5[scored], searches[scored]),
            mAP=_mean_percent(precision[scored], matched[scored]),
            chance=_mean_percent(chance[scored], searches[scored]),
            probes=int((searches * scored).max(1).sum()),
            gallery=gallery_size,
            cells=int(scored.sum()),
            empty_cells=len(empty),
            unmatched=int((searches - matched)[scored].sum()),
        )
        by_cell = 100 * rank1 / searches.clip(min=1)
        by_view = zip(trials.views, (by_cell * scored).sum(1).tolist(), scored.sum(1).tolist(), strict=True)
        scores[condition] = ConditionScore(
            figures,
            rank1_by_cell=np.where(searches > 0, by_cell, np.array(None)).tolist(),
            rank1_by_probe_view={view: total / cells for view, total, cells in by_view if cells},
            empty_cells=empty,
        )
    return scores


def _mean_percent(sums: np.ndarray, counts: np.ndarray) -> float:
    """The plain mean of the cells' rates, over the cells that have one."""
    rates = sums[counts > 0] / counts[counts > 0]
    return 100 * float(rates.mean()) if len(rates) else 0.0
