"""Writing a simulated study, as a dataset folder or in the layout of the MMGait release."""

import json
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mmgait_hf.data.output import exclusive
from mmgait_hf.data.shards import Shard, plan_shards
from mmgait_hf.data.summary import Summary, printable
from mmgait_hf.data.workers import run_shards
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.files import atomic, needing_room, remove_drafts, write_text
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import STREAMS, Recording, Walk
from mmgait_hf.simulation.simulator import CONDITIONS, Simulator, stream_names

SIMULATOR_VERSION = 3
"""Raised whenever the same settings give other data, so that an older folder is never taken for up to date."""
_LAYOUTS = ("dataset", "release")
_PARTITION, _SOURCE = "partition.json", "data_source.json"


@dataclass(frozen=True)
class Release:
    """A finished folder of pickles. Its string is the closing message of a command."""

    folder: Path
    source: DataSource
    walks: int

    def __str__(self) -> str:
        folder = printable(str(self.folder))
        return f"Wrote {self.walks:,} walks to {folder}, with their split in {_PARTITION}.\nSource: {self.source}"


def simulate(
    out: Path,
    *,
    subjects: int,
    seed: int = 0,
    modalities: Sequence[str] | None = None,
    layout: Literal["dataset", "release"] = "dataset",
    train_subjects: int | None = None,
    views: int = 10,
    frames: int = 30,
    workers: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Summary | Release:
    """Write every person's walks in four conditions and ``views`` evenly spread headings.

    The first ``train_subjects`` people, by default half, are the train split. ``settings`` go to `Simulator`.
    """
    if layout not in _LAYOUTS:
        raise unknown_name("layout", layout, _LAYOUTS)
    if workers is not None and workers < 1:
        raise MMGaitError(f"The number of workers must be at least 1, got {workers}.")
    simulator, names = Simulator(seed, frames, **settings), stream_names(modalities)
    splits = _plan(subjects, subjects // 2 if train_subjects is None else train_subjects, views)
    load = partial(simulator.record, modalities=names)
    source = DataSource(kind="simulated", description=f"{subjects} walkers from mmgait simulate, seed {seed}")
    if layout == "release":
        return _write_release(Path(out), splits, load, source, workers, overwrite)
    numbers = np.hstack([*astuple(simulator)[1:-1], views, *map(len, splits.values())], dtype=float).tolist()
    job = f"simulator {SIMULATOR_VERSION}, seed {seed}, {simulator.sensors} sensors, {numbers}, {names}"
    return write_dataset(Path(out), splits, load, source=source, fingerprint=job, workers=workers, overwrite=overwrite)


def _plan(subjects: int, train_subjects: int, views: int) -> dict[str, list[Walk]]:
    if subjects < 1:
        raise MMGaitError(f"The number of subjects must be at least 1, got {subjects}.")
    if not 0 <= train_subjects <= subjects:
        raise MMGaitError(f"The number of train subjects must be between 0 and {subjects}, got {train_subjects}.")
    if not 1 <= views <= 360:
        raise MMGaitError(f"The number of views must be between 1 and 360, got {views}. MMGait has 10.")
    headings = [f"{360 * view // views:03d}" for view in range(views)]
    numbers = range(1, subjects + 1)
    return {
        split: [Walk(f"{n:04d}", condition, view) for n in people for condition in CONDITIONS for view in headings]
        for split, people in (("train", numbers[:train_subjects]), ("test", numbers[train_subjects:]))
    }


def _write_release(
    out: Path,
    splits: Mapping[str, Sequence[Walk]],
    load: Callable[[Walk], Mapping[str, Recording]],
    source: DataSource,
    workers: int | None,
    overwrite: bool,
) -> Release:
    _check_replaceable(out, overwrite)
    target = out.resolve()
    with needing_room(out, "It is unchanged"), exclusive(out, target.with_name(f".{target.name}.lock")):
        remove_drafts(target)
        with atomic(target) as draft:
            shards = [shard for split in splits for shard in plan_shards(split, splits[split])]
            run_shards(partial(_write_pickles, draft, load), shards, workers, 0)
            people = {f"{split.upper()}_SET": sorted({walk.subject for walk in splits[split]}) for split in splits}
            write_text(draft / _PARTITION, json.dumps(people, indent=2))
            write_text(draft / _SOURCE, source.model_dump_json(indent=2))
            _check_replaceable(out, overwrite)
            if target.exists():  # it becomes a draft in one step: half a release would pass for the user's own files
                target.rename(target.with_name(f".{target.name}.0.partial"))
        remove_drafts(target)
    return Release(out, source, sum(map(len, splits.values())))


def _write_pickles(
    root: Path, load: Callable[[Walk], Mapping[str, Recording]], shard: Shard, advance: Callable[[], None]
) -> None:
    for walk in shard.walks:
        folder = root.joinpath(*walk)
        folder.mkdir(parents=True)
        for name, recording in load(walk).items():
            (folder / f"{STREAMS[name].release_name}.pkl").write_bytes(pickle.dumps(recording, protocol=4))
        advance()


def _check_replaceable(out: Path, overwrite: bool) -> None:
    """Only an empty folder, or on request one that holds nothing but a simulated release, may be replaced."""
    if out.is_file():
        raise MMGaitError(f"The output {out} is a file. Name a new or empty folder.")
    files = [path.relative_to(out) for path in out.rglob("*") if not path.is_dir()]
    if not files:
        return
    simulated = (out / _SOURCE).is_file() and b'"kind": "simulated"' in (out / _SOURCE).read_bytes()
    for path in files:
        if not simulated or not (str(path) in (_PARTITION, _SOURCE) or path.match("*/*/*/*.pkl")):
            raise MMGaitError(
                f"{out} holds files that are not part of a simulated release, such as {str(path)!r}. "
                "They are never overwritten: name a new or empty folder."
            )
    if not overwrite:
        raise MMGaitError(f"{out} already holds a simulated release. Name another folder, or pass --overwrite.")
