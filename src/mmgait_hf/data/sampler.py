"""Drawing training batches of P people with K walks each."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Recording, Walk, get_stream
from mmgait_hf.settings import Settings


class Sampling(Settings):
    """The shape of a batch, and how its frames are chosen."""

    people: PositiveInt = 8
    allow_fewer_people: bool = False
    """If the dataset has fewer than ``people``, take all of them in each batch."""
    walks: PositiveInt = 4
    frames: PositiveInt = 30
    stream_frames: dict[str, PositiveInt] = Field(default_factory=dict)
    """Other numbers of frames for some streams, such as more for poses, which cost little."""
    ordered: bool = False
    """Keep ``frames`` of a random window of ``frames + slack`` in order, instead of any frames in any order."""
    slack: NonNegativeInt = 4
    clips: PositiveInt = 1
    """How many clips of ``frames`` each walk gives, one after another."""
    clip_window: PositiveInt | None = None
    """Draw a walk's clips from one random window of this many frames, instead of from all of it."""
    vary_people: bool = False
    """Draw each batch's number of people from 2 to ``people``. They share its rows evenly; any walks fill the rest."""
    shared_draws: bool = True
    """Give a walk's streams the same frames and augmentation. The reference draws for each stream anew."""
    missing_streams: Literal["drop", "borrow", "mask"] = "borrow"
    """For a walk that lacks a stream: leave it out, as the reference does; take the stream from another walk of that
    person; or, for a model that takes masks, train on the streams that it has."""

    @field_validator("stream_frames")
    @classmethod
    def _check_streams(cls, frames: dict[str, int]) -> dict[str, int]:
        return {get_stream(name).name: count for name, count in frames.items()}

    @property
    def batch_size(self) -> int:
        return self.people * self.walks

    def choose_frames(self, length: int, rng: np.random.Generator, stream: str = "") -> np.ndarray:
        frames = self.stream_frames.get(stream, self.frames)
        pool = _random_window(length, self.clip_window, rng) if self.clip_window else np.arange(length)
        return pool[np.concatenate([self._choose_clip(len(pool), frames, rng) for _ in range(self.clips)])]

    def _choose_clip(self, length: int, frames: int, rng: np.random.Generator) -> np.ndarray:
        if not self.ordered:
            return rng.choice(length, frames, replace=length < frames)
        window = _random_window(length, frames + self.slack, rng)
        return window[np.sort(rng.choice(len(window), frames, replace=False))]


def _random_window(length: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Consecutive frames of a sequence, which loops if it is too short."""
    looped = -(-size // length) * length
    return (rng.integers(looped - size + 1) + np.arange(size)) % length


def take_frames(recording: Recording, frames: np.ndarray) -> Recording:
    return [recording[row] for row in frames] if isinstance(recording, list) else recording[frames]


@dataclass(frozen=True)
class Sample:
    """One row of a batch: a clip of each stream, and the generator for what else is random about it."""

    label: int
    clips: dict[str, Recording]
    rngs: dict[str, np.random.Generator]
    masked: frozenset[str]
    """The streams whose clips are other people's, there only so that every rank's tensors have the same shape."""


class BatchSampler:
    """Batches that depend only on the seed and the step: not on earlier steps, nor on the number of ranks."""

    def __init__(self, store: GaitStore, sampling: Sampling, seed: int) -> None:
        self.store, self.sampling, self.seed = store, sampling, seed
        self.source, self.digest, self.conventions = store.source, store.digest, store.conventions
        by_subject = defaultdict(list)
        for walk in store.walks:
            if sampling.missing_streams != "drop" or all(store.has(stream, walk) for stream in store.streams):
                by_subject[walk.subject].append(walk)
        self._masks = sampling.missing_streams == "mask"
        self._stand_ins = {name: self._having(name, store.walks) for name in store.streams if self._masks}
        self.people = [
            walks
            for walks in by_subject.values()
            if self._masks or all(self._having(name, walks) for name in store.streams)
        ]
        self._rows = [(label, walk) for label, walks in enumerate(self.people) for walk in walks]
        if sampling.allow_fewer_people:
            self.sampling = sampling = sampling.model_copy(update={"people": min(sampling.people, len(self.people))})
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

    def draw(self, step: int, rank: int = 0, ranks: int = 1, streams: Collection[str] = ()) -> list[Sample]:
        """This rank's share of the batch for ``step``. Taking only some ``streams`` does not change their clips."""
        rng = np.random.default_rng([self.seed, step])
        rows = self._choose_walks(rng)
        order, seeds = rng.permutation(len(rows)), rng.integers(2**63, size=len(rows))
        share = np.array_split(order, ranks)[rank]
        return [self._sample(*rows[int(row)], seeds[row], streams or self.store.streams) for row in share]

    def _choose_walks(self, rng: np.random.Generator) -> list[tuple[int, Walk]]:
        people = self.sampling.people
        if self.sampling.vary_people:
            people = int(rng.integers(min(2, people), people + 1))
        count, rest = divmod(self.sampling.batch_size, people)
        rows = []
        for label in rng.choice(len(self.people), people, replace=False).tolist():
            walks = self.people[label]
            rows += [(label, walks[index]) for index in rng.choice(len(walks), count, replace=len(walks) < count)]
        return rows + self._other_walks(set(rows), rest, rng) if rest else rows

    def _other_walks(
        self, taken: set[tuple[int, Walk]], count: int, rng: np.random.Generator
    ) -> list[tuple[int, Walk]]:
        """Any walks but those ``taken``, if there are others. The rows are sorted, so no step goes through them."""
        rows, used = self._rows, [bisect_left(self._rows, row) for row in taken]
        free = np.delete(np.arange(len(rows)), used if len(used) < len(rows) else [])
        return [rows[index] for index in rng.choice(free, count, replace=len(free) < count)]

    def _sample(self, label: int, walk: Walk, seed: int, streams: Collection[str]) -> Sample:
        shared = self.sampling.shared_draws
        sources = {name: self._source(name, walk, self.people[label], seed) for name in self.store.streams}
        longest = max(self.store.length(name, source) for name, source in sources.items())
        clips, rngs = {}, {}
        for position, (name, source) in enumerate(sources.items()):
            if name in streams:
                recording = self.store.read(name, source)
                rng = rngs[name] = np.random.default_rng([seed, 0 if shared else position])
                # Shared frames follow the rule for fusion: they pair by index, and a shorter stream repeats.
                frames = self.sampling.choose_frames(longest if shared else len(recording), rng, name) % len(recording)
                clips[name] = take_frames(recording, frames)
        return Sample(label, clips, rngs, frozenset(name for name in clips if self._masks and sources[name] != walk))

    def _source(self, stream: str, walk: Walk, own_walks: Sequence[Walk], seed: int) -> Walk:
        """The walk to read a stream from."""
        if self.store.has(stream, walk):
            return walk
        if self._masks:
            lenders = self._stand_ins[stream]
        else:
            lenders = self._having(stream, own_walks)
            lenders = [lender for lender in lenders if lender.view == walk.view] or lenders
        return lenders[seed % len(lenders)]

    def _having(self, stream: str, walks: Sequence[Walk]) -> list[Walk]:
        return [walk for walk in walks if self.store.has(stream, walk)]
