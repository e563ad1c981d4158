"""Distances between part embeddings, and the ranks of true matches by counting instead of sorting."""

from typing import Literal, get_args

import numpy as np
import torch
import torch.nn.functional as F

from mmgait_hf.errors import unknown_name
from mmgait_hf.ops.jit import jit

Distance = Literal["euclidean", "cosine"]

ROUNDING = 1e-6
"""Distances that agree to this relative precision are a tie: float32 cannot order them."""

_MODEL_NOISE = 1e-5  # how far rounding inside a model may move an embedding, relative to its length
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

    def resolved_distances(self, probes: torch.Tensor) -> torch.Tensor:
        """`distances`, with all that float32 cannot tell from zero made equal, so that rounding noise ranks nobody."""
        if self.cosine:
            return self.distances(probes).clamp_(min=ROUNDING)
        from_origin, from_centre = (
            torch.linalg.vector_norm(offsets, dim=-1).mean(1, keepdim=True)
            for offsets in (probes, probes - self._centre)
        )
        # A distance is the root of a difference of squared lengths, and inherits the root of their rounding.
        return self.distances(probes).clamp_(min=_MODEL_NOISE * from_origin + ROUNDING**0.5 * from_centre)


@jit()
def rank_matches(
    distances: np.ndarray, probes: np.ndarray, gallery: np.ndarray, bounds: np.ndarray, slack: float, pooled: bool
) -> np.ndarray:
    """Search every group of the gallery, columns ``bounds[g]:bounds[g + 1]``, for every probe.

    ``probes`` and ``gallery`` hold two rows of integers, the subjects and the walks. A probe's own walk is left out,
    and a match ranks behind every other person that ties with it. If ``pooled``, a group's matches compete with other
    people's walks in all columns, even past the last group. Returns (probes, groups, 3): the rank of the first match,
    the average precision, and the share of candidates that are matches; all zero where there is no match.
    """
    outcome = np.zeros((len(distances), len(bounds) - 1, 3))
    limits = np.empty(distances.shape[1], np.float32)
    scratch = np.empty(distances.shape[1], np.float32)
    for probe in range(len(distances)):
        row, subject = distances[probe], probes[0, probe]
        others, is_sorted = _strangers(row, gallery[0], subject, scratch) if pooled else scratch[:0], False
        for group in range(len(bounds) - 1):
            start, stop = bounds[group], bounds[group + 1]
            if not pooled:
                others, is_sorted = _strangers(row[start:stop], gallery[0, start:stop], subject, scratch), False
            matches = 0
            for column in range(start, stop):
                if gallery[0, column] == subject and gallery[1, column] != probes[1, probe]:
                    limits[matches] = row[column] * (1 + ROUNDING) + slack if row[column] < np.inf else np.inf
                    matches += 1
            if matches > 1:
                limits[:matches].sort()
            if matches > _FEW_MATCHES and not is_sorted:
                others.sort()
                is_sorted = True
            for found in range(matches):
                ahead = _count_within(others, limits[found], is_sorted)
                if found == 0:
                    outcome[probe, group, 0] = ahead + 1
                    outcome[probe, group, 2] = matches / (matches + len(others))
                outcome[probe, group, 1] += (found + 1) / (found + 1 + ahead) / matches
    return outcome


@jit()
def _strangers(distances: np.ndarray, subjects: np.ndarray, subject: int, out: np.ndarray) -> np.ndarray:
    """The distances to other people, at the start of ``out``. One that is not finite comes before every match."""
    count = 0
    for column in range(len(distances)):
        if subjects[column] != subject:
            out[count] = distances[column] if distances[column] < np.inf else -np.inf
            count += 1
    return out[:count]


@jit()
def _count_within(distances: np.ndarray, limit: float, is_sorted: bool) -> int:
    if is_sorted:
        return int(np.searchsorted(distances, limit, side="right"))
    count = 0
    for column in range(len(distances)):
        count += distances[column] <= limit
    return count


def plain_rank_matches(
    distances: np.ndarray, probes: np.ndarray, gallery: np.ndarray, bounds: np.ndarray, slack: float, pooled: bool
) -> np.ndarray:
    """`rank_matches` by sorting. A distance that is not finite counts against the probe."""
    outcome = np.zeros((len(distances), len(bounds) - 1, 3))
    for probe, group in np.ndindex(outcome.shape[:2]):
        is_candidate = pooled & (gallery[0] != probes[0, probe])
        is_candidate[bounds[group] : bounds[group + 1]] = True
        columns = np.flatnonzero(is_candidate & (gallery[1] != probes[1, probe]))
        is_match, row = gallery[0, columns] == probes[0, probe], distances[probe, columns]
        row = np.where(is_match, row * (1 + ROUNDING) + slack, row)
        row = np.where(np.isfinite(row), row, np.where(is_match, np.inf, -np.inf))
        ranks = np.flatnonzero(is_match[np.lexsort((is_match, row))]) + 1
        if len(ranks):
            outcome[probe, group] = ranks[0], np.mean(np.arange(1, len(ranks) + 1) / ranks), is_match.mean()
    return outcome
