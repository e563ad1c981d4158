"""The walks on show when there is no dataset."""

from functools import lru_cache
from itertools import product

from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import STREAMS, Recording, Walk
from mmgait_hf.sensors.conventions import MMGAIT_CONVENTIONS
from mmgait_hf.simulation.simulator import CONDITIONS, Simulator

SEED = 7001
"""Not the default, so that these people are new to a model trained on `mmgait simulate`."""
_FRAMES = 20
_FIRST_HEADING = 72
_WALKS_IN_MEMORY = 128


class SimulatedWalks:
    """Reads like a `GaitStore`, and records each walk when it is first needed."""

    streams = tuple(STREAMS)
    conventions = MMGAIT_CONVENTIONS

    def __init__(self, people: int, views: int) -> None:
        self.source = DataSource(kind="simulated", description=f"{people} walkers made in memory, seed {SEED}")
        subjects = [f"{person:04d}" for person in range(1, people + 1)]
        headings = [f"{(_FIRST_HEADING + 360 * view // views) % 360:03d}" for view in range(views)]
        self.walks = [Walk(*name) for name in product(subjects, CONDITIONS, headings)]
        self._record = lru_cache(_WALKS_IN_MEMORY)(Simulator(SEED, frames=_FRAMES, missing_rate=0).record)

    def has(self, stream: str, walk: Walk) -> bool:
        return stream in self.streams

    def read(self, stream: str, walk: Walk) -> Recording:
        return self._record(walk)[stream]
