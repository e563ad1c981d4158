"""Choosing the distance beyond which the answer is "no match".

Held-out people search the gallery itself, so the threshold reflects its size and its outputs. Walks of one person are
alike, so each person counts once, by the share of their walks that is accepted.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import ceil, lgamma

import numpy as np
from pydantic import AwareDatetime, Field

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.overlap import OverlapCounts
from mmgait_hf.settings import Settings

CONFIDENCE = 0.95
_MARGIN = 1e-4
"""Keeps the first rejected walk rejected when its distance is computed again, in another batch."""
_ROUNDING = 1e-9


class Calibration(Settings):
    """The threshold for queries of ``output`` that search the entries of ``among``."""

    output: str
    among: tuple[str, ...]
    threshold: float
    """A match is nearer than this."""
    false_accept_rate: float
    """The share of strangers' queries that match somebody, at most, on average over the choice of held-out people."""
    rate_bound: float
    """What the rate may be with these held-out people, at `CONFIDENCE`. Exact if each has one walk."""
    people: int
    walks: int
    entries: int
    """The fingerprint of the entries that were searched."""
    overlap: OverlapCounts | None = None
    """Set only if the model was trained on some of the people."""
    made: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))

    def __str__(self) -> str:
        return (
            f"Threshold {self.threshold:.4f} for {self.output} among {', '.join(self.among)}: set for "
            f"{100 * self.false_accept_rate:.3g}% false accepts on {self.walks:,} walks of {self.people:,} held-out "
            f"people, who show the rate to be under about {100 * self.rate_bound:.2g}% ({CONFIDENCE:.0%} confidence)."
        ) + (f" Warning: {self.overlap.warning()}" if self.overlap else "")


def check_support(people: int, rate: float) -> None:
    """A new stranger is the nearest of n + 1 once in n + 1 times, so n people show no rate below that."""
    if not 0 < rate < 1:
        raise MMGaitError(f"The false-accept rate must be between 0 and 1, such as 0.05 for 5%, got {rate!r}.")
    if rate * (people + 1) < 1 - _ROUNDING:
        raise MMGaitError(
            f"A false-accept rate of {100 * rate:.3g}% needs at least {ceil(1 / rate - 1 - _ROUNDING):,} held-out "
            f"people, however many walks each has, but there are {people:,}. Add people, or ask for a rate of "
            f"{ceil(1000 / (people + 1)) / 1000:g} or more."
        )


def choose_threshold(names: Sequence[str], nearest: np.ndarray, rate: float) -> tuple[float, float]:
    """The threshold and the bound on its rate, from each held-out walk's distance to the nearest entry.

    It is the largest at which (people accepted + 1) / (people + 1) stays within the rate.
    """
    _, person, walks = np.unique(names, return_inverse=True, return_counts=True)
    check_support(len(walks), rate)
    order = np.argsort(nearest)
    accepted = np.cumsum(1 / walks[person[order]])
    allowed = rate * (len(walks) + 1) - 1 + _ROUNDING
    first_rejected = min(int(np.searchsorted(accepted, allowed, side="right")), len(order) - 1)
    people_accepted = ceil(accepted[first_rejected - 1] - _ROUNDING) if first_rejected else 0
    return float(nearest[order[first_rejected]]) * (1 - _MARGIN), _upper_bound(people_accepted, len(walks))


def _upper_bound(accepted: int, people: int) -> float:
    """The Clopper-Pearson limit: the rate at which so few accepts would be a surprise."""
    counts = np.arange(accepted + 1)
    ways = np.array([lgamma(people + 1) - lgamma(count + 1) - lgamma(people - count + 1) for count in counts])
    low, high = 0.0, 1.0
    for _ in range(40):
        rate = (low + high) / 2
        chance = np.exp(ways + counts * np.log(rate) + (people - counts) * np.log1p(-rate)).sum()
        low, high = (rate, high) if chance > 1 - CONFIDENCE else (low, rate)
    return high
