"""The fingerprints of the walks that a model learnt from, by which it recognises those people in other data."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from mmgait_hf.data.fingerprints import sequence_fingerprint
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Recording, Walk

if TYPE_CHECKING:  # it imports `datasets`, which loading a model does not need
    from mmgait_hf.data.store import GaitStore

FINGERPRINTS_NAME = "training_walks.safetensors"
_KEY = "fingerprints_v1"
MAX_OWNERS = 2
"""A sequence that more people share is a placeholder. Two may be one person under two names."""


class Overlap(NamedTuple):
    """What some data has in common with a model's training data."""

    walks: frozenset[Walk] = frozenset()

    @property
    def people(self) -> set[str]:
        """All their other walks count as trained on, too."""
        return {walk.subject for walk in self.walks}

    def among(self, people: Iterable[str]) -> Self:
        chosen = set(people)
        return type(self)(frozenset(walk for walk in self.walks if walk.subject in chosen))


@dataclass(frozen=True, eq=False)
class TrainingWalks:
    """A sorted set, so it tells neither names nor which sequences belong together."""

    fingerprints: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))

    def __len__(self) -> int:
        return len(self.fingerprints)

    def including(self, sequences: Iterable[tuple[Walk, Recording]]) -> Self:
        return type(self)(np.union1d(self.fingerprints, np.fromiter(_by_fingerprint(sequences), np.uint64)))

    def find(self, sequences: Iterable[tuple[Walk, Recording]]) -> Overlap:
        """The walks of which any stream was trained on."""
        walks = _by_fingerprint(sequences) if self else {}
        known = np.intersect1d(self.fingerprints, np.fromiter(walks, np.uint64))
        return Overlap(frozenset(walk for fingerprint in known.tolist() for walk in walks[fingerprint]))

    def save(self, folder: Path) -> None:
        path = folder / FINGERPRINTS_NAME
        path.unlink(missing_ok=True)  # another model's
        if self:
            path.write_bytes(save({_KEY: self.fingerprints}))

    @classmethod
    def read(cls, path: str | Path) -> Self:
        try:
            return cls(load(Path(path).read_bytes())[_KEY].astype(np.uint64, casting="equiv"))
        except (SafetensorError, KeyError, TypeError) as error:
            raise MMGaitError(f"{path} is damaged, or from a newer mmgait-hf. Copy the model again.") from error


def stored_sequences(store: "GaitStore", walks: Iterable[Walk] | None = None) -> Iterable[tuple[Walk, Recording]]:
    """Every open stream of these walks, by default of all."""
    chosen = store.walks if walks is None else list(walks)
    return ((walk, store.read(name, walk)) for name in store.streams for walk in chosen if store.has(name, walk))


def _by_fingerprint(sequences: Iterable[tuple[Walk, Recording]]) -> Mapping[int, list[Walk]]:
    walks = defaultdict(list)
    for walk, recording in sequences:
        if (fingerprint := sequence_fingerprint(recording)) is not None:
            walks[fingerprint].append(walk)
    return {key: same for key, same in walks.items() if len({walk.subject for walk in same}) <= MAX_OWNERS}
