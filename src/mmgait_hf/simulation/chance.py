"""Named random streams, and traits that differ between people and a little between one person's walks."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import xxhash

_MOST_DEVIATIONS = 2.3


def generator(*names: object) -> np.random.Generator:
    """A generator that depends on these names alone, so that no draw depends on what else was simulated."""
    return np.random.default_rng(xxhash.xxh3_128_intdigest("\0".join(map(str, names)).encode()))


def deviations(rng: np.random.Generator, count: int) -> np.ndarray:
    """Standard scores, without the extremes that would make an impossible person."""
    return rng.standard_normal(count).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def trait(mean: float, between_people: float, between_walks: float = 0.0) -> Any:
    """A field of `Traits`, with its two standard deviations."""
    return field(default=mean, metadata={"people": between_people, "walks": between_walks})


@dataclass(frozen=True)
class Traits:
    """Normally distributed traits. The defaults are the average person."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """One person's traits."""
        return cls()._scatter(rng, "people")

    def vary(self, rng: np.random.Generator) -> Self:
        """The same person on one particular walk."""
        return self._scatter(rng, "walks")

    def _scatter(self, rng: np.random.Generator, between: str) -> Self:
        traits = fields(self)
        pairs = zip(traits, deviations(rng, len(traits)).tolist(), strict=True)
        return replace(self, **{t.name: getattr(self, t.name) + t.metadata[between] * z for t, z in pairs})
