"""Drawing training batches of P people with K walks each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Recording, Walk
from mmgait_hf.settings import Settings


class Sampling(Settings):
    """The shape of a batch, and how its frames are chosen."""

    people: PositiveInt = 8
    walks: PositiveInt = 4
    frames: PositiveInt = 30
    ordered: bool = False
    """Keep ``frames`` of a random window of ``frames + slack`` in order, instead of any frames in any order."""
    slack: NonNegativeInt = 4
    shared_draws: bool = True
    """Give a walk's streams the same frames and augmentation. The reference draws for each stream anew."""
    missing_streams: Literal["drop", "borrow"] = "borrow"
    """Leave out walks that lack a stream, as the reference does, or take it from another walk of that person."""

    @property
    def batch_size(self) -> int:
        return self.people * self.walks

    def choose_frames(self, length: int, rng: np.random.Generator) -> np.ndarray:
        if not self.ordered:
            return rng.choice(length, self.frames, replace=length < self.frames)
        window = self.frames + self.slack
        looped = -(-window // length) * length
        start = rng.integers(looped - window + 1)
        return (start + np.sort(rng.choice(window, self.frames, replace=False))) % length


@dataclass(frozen=True)
class Sample:
    """One row of a batch: a clip of each stream, and the generator for what else is random about it."""

    label: int
    clips: dict[str, Recording]
    rngs: dict[str, np.random.Generator]


class BatchSampler:
    """Batches that depend only on the seed and the step: not on earlier steps, nor on the number of ranks."""

    def __init__(self, store: GaitStore, sampling: Sampling, seed: int) -> None:
        self.store, self.sampling, self.seed = store, sampling, seed
        by_subject = defaultdict(list)
        for walk in store.walks:
            if sampling.missing_streams == "borrow" or all(store.has(stream, walk) for stream in store.streams):
                by_subject[walk.subject].append(walk)
        self.people = [
            walks for walks in by_subject.values() if all(self._having(name, walks) for name in store.streams)
        ]
        if len(self.people) < max(sampling.people, 2):
            raise MMGaitError(
                f"A batch needs {max(sampling.people, 2)} people, but the train split has {len(self.people)} with "
                f"{', '.join(store.streams)}. Add people, or lower it with `--set batch.people=N` (2 or more)."
            )

    def __str__(self) -> str:
        used = sum(len(walks) for walks in self.people)
        dropped = len(self.store.walks) - used
        return f"{used} walks of {len(self.people)} people" + (
            f" ({dropped} dropped: they lack a stream)" * bool(dropped)
        )

    def draw(self, step: int, rank: int = 0, ranks: int = 1) -> list[Sample]:
        """This rank's share of the batch for ``step``."""
        rng = np.random.default_rng([self.seed, step])
        rows = self._choose_walks(rng)
        order, seeds = rng.permutation(len(rows)), rng.integers(2**63, size=len(rows))
        return [self._sample(*rows[row], seeds[row]) for row in np.array_split(order, ranks)[rank]]

    def _choose_walks(self, rng: np.random.Generator) -> list[tuple[int, Walk]]:
        rows, count = [], self.sampling.walks
        for label in rng.choice(len(self.people), self.sampling.people, replace=False).tolist():
            walks = self.people[label]
            rows += [(label, walks[index]) for index in rng.choice(len(walks), count, replace=len(walks) < count)]
        return rows

    def _sample(self, label: int, walk: Walk, seed: int) -> Sample:
        shared = self.sampling.shared_draws
        recordings = {name: self._read(name, walk, self.people[label], seed) for name in self.store.streams}
        longest = max(len(recording) for recording in recordings.values())
        clips, rngs = {}, {}
        for position, (name, recording) in enumerate(recordings.items()):
            rngs[name] = np.random.default_rng([seed, 0 if shared else position])
            # Shared frames follow the rule for fusion: they pair by index, and a shorter stream repeats.
            frames = self.sampling.choose_frames(longest if shared else len(recording), rngs[name]) % len(recording)
            clips[name] = [recording[frame] for frame in frames] if isinstance(recording, list) else recording[frames]
        return Sample(label, clips, rngs)

    def _read(self, stream: str, walk: Walk, own_walks: Sequence[Walk], seed: int) -> Recording:
        if not self.store.has(stream, walk):
            lenders = self._having(stream, own_walks)
            lenders = [lender for lender in lenders if lender.view == walk.view] or lenders
            walk = lenders[seed % len(lenders)]
        return self.store.read(stream, walk)

    def _having(self, stream: str, walks: Sequence[Walk]) -> list[Walk]:
        return [walk for walk in walks if self.store.has(stream, walk)]
