"""Training batches of people who are simulated as the run goes, with no dataset on disk."""

from collections import defaultdict
from collections.abc import Collection
from copy import copy
from typing import Annotated, Self

import numpy as np
import xxhash
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from mmgait_hf.data.sampler import Sample, Sampling, take_frames
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Recording, Walk, get_stream
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.sensors.conventions import MMGAIT_CONVENTIONS
from mmgait_hf.settings import Probability, Settings
from mmgait_hf.simulation import Simulator
from mmgait_hf.simulation.chance import generator
from mmgait_hf.simulation.export import SIMULATOR_VERSION

LANES = 4
"""Steps take turns among this many separate sets of people, so that no two loader workers simulate the same walk."""
CONDITION_SHARES = {"NM": 0.75, "CL": 0.18, "BG": 0.07}


class Cohort(Settings):
    """People who are recorded in the same streams. Each step trains on one cohort."""

    streams: tuple[str, ...]
    """Trained at each of the cohort's steps."""
    others: tuple[str, ...] = ()
    others_per_step: NonNegativeInt = 0
    weight: PositiveFloat = 1.0
    """The cohort's share of the steps, relative to the other cohorts."""
    pool: PositiveInt = 1000
    """How many people are kept in memory and drawn from."""
    steps_per_person: PositiveFloat = 1.0
    """After this many steps of the run, a new person replaces the pool's oldest."""
    frames: PositiveInt = 8
    """Of each walk. A batch takes its poses whole, and ``batch.frames`` of its images and clouds."""
    pose3d_frames: PositiveInt | None = None
    """3D poses need no rendering, so they can be longer at little cost."""
    varied_sensors: Probability = 0.5
    """The share of walks that are recorded by sensors of any quality and from any place, rather than a lab's."""

    @field_validator("streams", "others")
    @classmethod
    def _check_streams(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(get_stream(name).name for name in names)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.others_per_step > len(self.others) or not (self.streams or self.others_per_step):
            raise ValueError("a step needs one or more streams, and others_per_step cannot exceed the number of others")
        return self


class Simulation(Settings):
    """A recipe's own training data. A walk costs more to simulate than to learn from, so each is used several times."""

    seed: NonNegativeInt = 1000
    walks: Annotated[int, Field(ge=2)] = 4
    """Of each person, at any headings."""
    cohorts: Annotated[dict[str, Cohort], Field(min_length=1)]

    def cohort_at(self, step: int) -> str:
        weights = np.array([cohort.weight for cohort in self.cohorts.values()])
        return str(generator(self.seed, step, "cohort").choice(list(self.cohorts), p=weights / weights.sum()))

    def draw_outputs(self, config: GaitConfig, step: int, rng: np.random.Generator) -> list[str]:
        """What the model would train if it had only this step's streams."""
        cohort, narrowed = self.cohorts[self.cohort_at(step)], copy(config)
        chosen = {*cohort.streams, *rng.permutation(cohort.others)[: cohort.others_per_step]}
        narrowed.streams = [name for name in config.streams if name in chosen]
        return narrowed.draw_outputs(rng)


class SimulatedSampler:
    """Like `BatchSampler`, its batches depend only on the settings and the step."""

    conventions = MMGAIT_CONVENTIONS
    source = DataSource(kind="simulated", description=f"walkers of simulator {SIMULATOR_VERSION}, made during training")
    digest = xxhash.xxh3_64_hexdigest(str(source).encode())

    def __init__(self, simulation: Simulation, sampling: Sampling, seed: int) -> None:
        self.simulation, self.sampling, self.seed = simulation, sampling, seed
        self._pools: dict[tuple[str, int], dict[tuple[int, int], dict[str, Recording]]] = defaultdict(dict)

    def __str__(self) -> str:
        return f"people who are simulated during the run, with {self.simulation.walks} walks each"

    def draw(self, step: int, rank: int = 0, ranks: int = 1, streams: Collection[str] = ()) -> list[Sample]:
        """This rank's share of the batch for ``step``. A label is the person's place in the batch."""
        name, lane = self.simulation.cohort_at(step), step % LANES
        cohort, pool = self.simulation.cohorts[name], self._pools[name, lane]
        count, oldest = self.sampling.people, int(step / cohort.steps_per_person / LANES)
        for gone in [key for key in pool if key[0] < oldest]:
            del pool[gone]
        rng = np.random.default_rng([self.seed, step])
        people = oldest + rng.choice(max(cohort.pool // LANES, count), count, replace=False)
        walks = rng.random((count, self.simulation.walks)).argsort(1)[:, : self.sampling.walks]
        seeds = rng.integers(2**63, size=walks.shape)
        samples = []
        for label, column in np.array_split(np.argwhere(walks >= 0), ranks)[rank].tolist():
            key = int(people[label]), int(walks[label, column])
            if key not in pool:
                pool[key] = self._simulate(cohort, f"{name}-{lane}-{key[0]}", key[1])
            samples.append(self._sample(label, pool[key], seeds[label, column], streams or pool[key]))
        return samples

    def _simulate(self, cohort: Cohort, subject: str, number: int) -> dict[str, Recording]:
        seed = self.simulation.seed
        rng = generator(seed, subject, number, "training")
        condition = rng.choice(list(CONDITION_SHARES), p=list(CONDITION_SHARES.values()))
        simulator = Simulator(seed)
        if rng.random() < cohort.varied_sensors:
            simulator = Simulator(seed, sensors="varied", distance=(3.5, 12), sensor_height=(0.6, 2.6))
        walk = Walk(subject, f"{condition}-{number + 1:02d}", f"{rng.integers(360):03d}")
        return simulator.clip(walk, [*cohort.streams, *cohort.others], cohort.frames, cohort.pose3d_frames)

    def _sample(self, label: int, recordings: dict[str, Recording], seed: int, streams: Collection[str]) -> Sample:
        rngs = {name: np.random.default_rng([seed, place]) for place, name in enumerate(recordings) if name in streams}
        clips = {name: recordings[name] for name in rngs}
        for name in (name for name in rngs if get_stream(name).kind != "pose"):
            clips[name] = take_frames(clips[name], self.sampling.choose_frames(len(clips[name]), rngs[name], name))
        return Sample(label, clips, rngs, frozenset())
