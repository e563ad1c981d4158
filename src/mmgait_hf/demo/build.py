"""How the packaged model is made: ``python -m mmgait_hf.demo.build WORKDIR``. It sees only simulated people."""

from collections.abc import Mapping
from pathlib import Path

import typer

from mmgait_hf.data.writer import write_dataset
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import IMAGE_STREAMS, Recording, Walk
from mmgait_hf.simulation import Simulator
from mmgait_hf.simulation.chance import generator
from mmgait_hf.simulation.export import SIMULATOR_VERSION
from mmgait_hf.training.loop import train

SEED = 1000
"""Far from the seeds that people try first, so that their simulated walkers are new to the model."""
PEOPLE = 1200
# Many people with few walks each teach more than few people in every view.
CONDITIONS = ("NM-01", "NM-02", "NM-03", "NM-04", "NM-05", "BG-01", "CL-01")
RECIPE = Path(__file__).with_name("recipe.yaml")


def training_walks(people: int) -> list[Walk]:
    """Each person's walks, at any headings."""
    headings = generator(SEED, "headings").integers(360, size=(people, len(CONDITIONS)))
    return [
        Walk(f"{person:04d}", condition, f"{heading:03d}")
        for person, own in enumerate(headings, start=1)
        for condition, heading in zip(CONDITIONS, own, strict=True)
    ]


def record_widely(walk: Walk) -> Mapping[str, Recording]:
    """A wider range of cameras and masks than the simulator's default, so that the model carries over to real ones."""
    noise = generator(SEED, *walk, "mask noise").triangular(0, 1, 2.5)
    simulator = Simulator(SEED, frames=12, distance=(4, 10), sensor_height=(0.7, 2.4), mask_noise=noise, missing_rate=0)
    return simulator.record(walk, IMAGE_STREAMS)


def build(workdir: Path, people: int = PEOPLE, max_steps: int | None = None) -> None:
    """Simulate into WORKDIR/people and train into WORKDIR/model. Running it again resumes."""
    source = DataSource(kind="simulated", description=f"{people} walkers from mmgait_hf.demo.build")
    job = f"demo {SIMULATOR_VERSION}, {people} people"
    splits = {"train": training_walks(people)}
    print(write_dataset(workdir / "people", splits, record_widely, source=source, fingerprint=job))
    train(RECIPE, workdir / "people", workdir / "model", max_steps=max_steps)


if __name__ == "__main__":
    typer.run(build)
