"""Verification: how well one threshold on the distance tells pairs of one person from pairs of two.

A full test set has hundreds of millions of pairs, so they are counted by distance instead of being kept.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from mmgait_hf.ops.jit import jit

FALSE_ACCEPT_RATES = (0.01, 0.001, 0.0001)
FEWEST_FALSE_ACCEPTS = 30
"""A rate that allows fewer false accepts than this rests on too few pairs to be reported."""

_DROPPED_BITS = 9  # of a float32: what is left numbers 16,384 bins for each doubling of the distance, at any scale
_INFINITE_BIN = int(np.float32(np.inf).view(np.uint32)) >> _DROPPED_BITS


class Verification(TypedDict):
    """Percentages over all pairs of a probe condition. ``None`` where there are too few pairs."""

    eer: float | None
    tar: dict[str, float | None]
    """The true-accept rate at each of `FALSE_ACCEPT_RATES`."""
    genuine_pairs: int
    impostor_pairs: int


@dataclass(frozen=True)
class PairCounts:
    """Impostor and genuine pairs, as (2, bins) from the bin ``first`` on. Counts of different probes add up."""

    first: int
    counts: np.ndarray

    def __add__(self, other: "PairCounts") -> "PairCounts":
        first = min(self.first, other.first)
        total = np.zeros((2, max(part.first + part.counts.shape[1] for part in (self, other)) - first), np.int64)
        for part in (self, other):
            total[:, part.first - first :][:, : part.counts.shape[1]] += part.counts
        return PairCounts(first, total)

    def summarise(self) -> Verification:
        """A threshold accepts a whole bin or none of it, so ties never raise a true-accept rate."""
        accepted = np.pad(self.counts.cumsum(1), ((0, 0), (1, 0)))
        impostors, genuine = accepted[:, -1].tolist()
        eer, tar = None, dict[str, float | None].fromkeys(map(str, FALSE_ACCEPT_RATES))
        if impostors and genuine:
            false_accepts, true_accepts = accepted[0] / impostors, accepted[1] / genuine
            eer = 100 * float(np.interp(1, false_accepts + true_accepts, false_accepts))
            for rate in FALSE_ACCEPT_RATES:
                if impostors >= pairs_needed(rate):
                    tar[str(rate)] = 100 * float(true_accepts[np.searchsorted(false_accepts, rate, "right") - 1])
        return Verification(eer=eer, tar=tar, genuine_pairs=genuine, impostor_pairs=impostors)


def pairs_needed(rate: float) -> int:
    """The impostor pairs that it takes to report a true-accept rate at this false-accept rate."""
    return round(FEWEST_FALSE_ACCEPTS / rate)


def count_pairs(
    distances: np.ndarray, rows: np.ndarray, probes: np.ndarray, gallery: np.ndarray, counted: np.ndarray
) -> PairCounts:
    """Count some ``rows`` of float32 ``distances`` (probes, gallery), none negative. NaN counts as infinity.

    ``probes`` and ``gallery`` hold rows of subjects, walks and views. ``counted`` (probe view, 2, gallery) says which
    columns count as impostors and which as genuine. A walk makes no pair with itself.
    """
    bits = distances.view(np.uint32)
    first, last = (min(int(end) >> _DROPPED_BITS, _INFINITE_BIN) for end in (bits.min(), bits.max()))
    counts = np.zeros((2, last - first + 1), np.int64)
    _fill(counts, first, bits, rows, probes, gallery, counted)
    return PairCounts(first, counts)


@jit()
def _fill(
    counts: np.ndarray,
    first: int,
    bits: np.ndarray,
    rows: np.ndarray,
    probes: np.ndarray,
    gallery: np.ndarray,
    counted: np.ndarray,
) -> None:
    for probe in rows:
        subject, walk, view = probes[:, probe]
        for column in range(bits.shape[1]):
            position = np.uint64(min(bits[probe, column] >> _DROPPED_BITS, _INFINITE_BIN) - first)
            if gallery[0, column] != subject:
                counts[0, position] += counted[view, 0, column]
            elif gallery[1, column] != walk:
                counts[1, position] += counted[view, 1, column]
