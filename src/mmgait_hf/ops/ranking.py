"""Distances between part embeddings, and the ranks of true matches by counting instead of sorting."""

from typing import Literal, get_args

import numba
import numpy as np
import torch
import torch.nn.functional as F

from mmgait_hf.errors import unknown_name

Distance = Literal["euclidean", "cosine"]

ROUNDING = 1e-6
"""Distances that agree to this relative precision are a tie: float32 cannot order them."""

_TILE_ELEMENTS = 2**21  # the products of one tile stay in the processor's cache
_FEW_MATCHES = 32  # up to here, one vectorised pass for each match beats a sort


class DistanceIndex:
    """Embeddings (n, parts, dim), laid out so that distances to them cost little more than the matrix products."""

    def __init__(self, embeddings: torch.Tensor, distance: str) -> None:
        if distance not in get_args(Distance):
            raise unknown_name("distance", distance, get_args(Distance))
        self.cosine = distance == "cosine"
        # Expanding |x - y|^2 loses precision far from the origin, so the origin moves to the middle.
        self._centre = embeddings.mean(0)
        self._columns = self._lift(embeddings)
        if not self.cosine:
            self._columns[..., :-2] *= -2
            self._columns[..., -2:] = self._columns[..., -2:].flip(-1)

    @property
    def slack(self) -> float:
        """The absolute rounding error of a distance near zero."""
        return ROUNDING if self.cosine else 0.0

    def _lift(self, embeddings: torch.Tensor) -> torch.Tensor:
        """Unit parts side by side; or, part first, (x, |x|^2, 1), whose product with (-2y, 1, |y|^2) is |x - y|^2."""
        if self.cosine:
            return F.normalize(embeddings, dim=-1).flatten(1)
        count, parts, dim = embeddings.shape
        lifted = embeddings.new_ones(parts, count, dim + 2)
        centred = torch.sub(embeddings, self._centre, out=lifted[..., :dim].transpose(0, 1))
        lifted[..., dim] = torch.linalg.vector_norm(centred, dim=-1).square().T
        return lifted

    @torch.autocast("cpu", enabled=False)
    def distances(self, probes: torch.Tensor) -> torch.Tensor:
        """The mean over parts of each part's distance, as (probes, n)."""
        rows = self._lift(probes)
        if self.cosine:
            return (rows @ self._columns.T).div_(-probes.shape[1]).add_(1)
        parts, count, _ = self._columns.shape
        total = rows.new_empty(len(probes), count)
        width = max(_TILE_ELEMENTS // (parts * len(probes)), 64)
        for columns, tile in zip(self._columns.split(width, 1), total.split(width, 1), strict=True):
            torch.sum(torch.bmm(rows, columns.mT).clamp_(min=0).sqrt_(), 0, out=tile)
        return total.div_(parts)


@numba.njit(cache=True, nogil=True)
def rank_matches(
    distances: np.ndarray, probes: np.ndarray, gallery: np.ndarray, bounds: np.ndarray, slack: float
) -> np.ndarray:
    """Search every group of the gallery, columns ``bounds[g]:bounds[g + 1]``, for every probe.

    ``probes`` and ``gallery`` hold two rows of integers, the subjects and the walks. A probe's own walk is left out,
    and a match ranks behind every other person that ties with it. Returns (probes, groups, 3): the rank of the first
    match, the average precision, and the share of candidates that are matches; all zero where there is no match.
    """
    outcome = np.zeros((len(distances), len(bounds) - 1, 3))
    limits = np.empty(distances.shape[1], np.float32)
    others = np.empty(distances.shape[1], np.float32)
    for probe in range(len(distances)):
        for group in range(len(bounds) - 1):
            matches = strangers = 0
            for column in range(bounds[group], bounds[group + 1]):
                distance = distances[probe, column]
                if gallery[0, column] != probes[0, probe]:
                    others[strangers] = distance if distance < np.inf else -np.inf
                    strangers += 1
                elif gallery[1, column] != probes[1, probe]:
                    limits[matches] = distance * (1 + ROUNDING) + slack if distance < np.inf else np.inf
                    matches += 1
            if matches > 1:
                limits[:matches].sort()
            if matches > _FEW_MATCHES:
                others[:strangers].sort()
            for found in range(matches):
                limit, ahead = limits[found], 0
                if matches > _FEW_MATCHES:
                    ahead = int(np.searchsorted(others[:strangers], limit, side="right"))
                else:
                    for stranger in range(strangers):
                        ahead += others[stranger] <= limit
                if found == 0:
                    outcome[probe, group, 0] = ahead + 1
                    outcome[probe, group, 2] = matches / (matches + strangers)
                outcome[probe, group, 1] += (found + 1) / (found + 1 + ahead) / matches
    return outcome


def plain_rank_matches(
    distances: np.ndarray, probes: np.ndarray, gallery: np.ndarray, bounds: np.ndarray, slack: float
) -> np.ndarray:
    """`rank_matches` by sorting. A distance that is not finite counts against the probe."""
    outcome = np.zeros((len(distances), len(bounds) - 1, 3))
    for probe, group in np.ndindex(outcome.shape[:2]):
        columns = np.arange(bounds[group], bounds[group + 1])
        columns = columns[gallery[1, columns] != probes[1, probe]]
        is_match, row = gallery[0, columns] == probes[0, probe], distances[probe, columns]
        row = np.where(is_match, row * (1 + ROUNDING) + slack, row)
        row = np.where(np.isfinite(row), row, np.where(is_match, np.inf, -np.inf))
        ranks = np.flatnonzero(is_match[np.lexsort((is_match, row))]) + 1
        if len(ranks):
            outcome[probe, group] = ranks[0], np.mean(np.arange(1, len(ranks) + 1) / ranks), is_match.mean()
    return outcome
