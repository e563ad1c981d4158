"""The public sets of real people, each turned into a dataset folder once, and new simulated people."""

import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import xxhash

from mmgait_hf.data.format import MANIFEST
from mmgait_hf.data.prepare import prepare
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract
from mmgait_hf.extraction.shelf import Entry
from mmgait_hf.files import write_text
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk
from mmgait_hf.simulation import Simulator
from mmgait_hf.simulation.export import SIMULATOR_VERSION

HALVES = {"all": slice(None), "validation": slice(0, None, 2), "other": slice(1, None, 2)}
"""Places in the sorted list of a set's subjects."""
SIMULATED_SEED = 20_250
"""No model may train on these people."""
SIMULATED_PEOPLE = 100
SIMULATED_VIEWS = ("000", "072", "144", "216", "288")

_CLIPS = "clips.json"


@dataclass(frozen=True)
class WalkSet:
    """A set whose people are all in the test split."""

    source: Path
    folder: Path
    """Has the dataset in ``data``, and what `extract` wrote in ``streams``."""
    store: GaitStore
    clips: dict[Walk, Walk | None]
    """For each recording, the walk of the store that stands for it, or ``None`` if it gave no walk."""

    def people(self, half: str) -> list[str]:
        return sorted({clip.subject for clip in self.clips})[HALVES[half]]


@cache
def open_set(name: str, sets: Path, work: Path) -> WalkSet:
    """Build the set under ``work``, unless an earlier call has built it from the same files."""
    if name == "simulated":
        source = folder = work / f"simulated-{SIMULATOR_VERSION}"
        _simulate(folder)
    else:
        file, build = _REAL[name]
        source = _find(sets, file)
        folder = work / f"{name}-{_digest(source)}"
        if not (folder / "data" / MANIFEST).is_file():
            build(source, folder)
    store = GaitStore(folder / "data", "test")
    clips: dict[Walk, Walk | None] = {walk: walk for walk in store.walks}
    if (folder / _CLIPS).is_file():
        pairs = json.loads((folder / _CLIPS).read_bytes())
        clips = {Walk(*clip): track and Walk(*track) for clip, track in pairs}
    return WalkSet(source, folder, store, clips)


def best_tracks(clips: Iterable[Walk], entries: Iterable[Entry]) -> dict[Walk, Walk | None]:
    """Each clip's track with the most evidence. Several passes of one clip have a suffix on their condition."""
    best: dict[Walk, Walk | None] = dict.fromkeys(clips)
    for entry in sorted(entries, key=lambda entry: entry.evidence):
        for clip in best:
            if clip.subject == entry.walk.subject and f"{entry.walk.condition}-".startswith(f"{clip.condition}-"):
                best[clip] = entry.walk
    return best


def _casia_a(source: Path, folder: Path) -> None:
    prepare(source, folder / "data", pattern="{subject}/{view}_{condition}", train_subjects=0, description="CASIA-A")


def _kth(source: Path, folder: Path) -> None:
    videos = _unpacked(source, folder)
    found = extract(videos, folder / "streams", one_person=True, pattern="{subject}/{condition}/camera")
    clips = [Walk(*video.parts[-3:-1], "") for video in sorted(videos.rglob("camera.mp4"))]
    write_text(folder / _CLIPS, json.dumps(list(best_tracks(clips, found.entries).items())))
    prepare(found.folder, folder / "data", train_subjects=0, description="KTH walks")


def _kinect(source: Path, folder: Path) -> None:
    extract(source, folder / "streams", "pose3d", skeleton="kinect20", units="mm", up="y")
    prepare(folder / "streams", folder / "data", train_subjects=0, description="Kinect walks")


def _radar(source: Path, folder: Path) -> None:
    pattern = "{condition}/*/*/77Ghz_radar/{subject}"
    extract(_unpacked(source, folder), folder / "streams", "radar", one_person=True, pattern=pattern)
    prepare(folder / "streams", folder / "data", train_subjects=0, description="people-gait radar")


_REAL: dict[str, tuple[str, Callable[[Path, Path], None]]] = {
    "casia-a": ("casia-a-silhouettes.tar.xz", _casia_a),
    "kth": ("kth-walks.tar", _kth),
    "kinect": ("kinect-walks.npz", _kinect),
    "radar": ("people-gait-radar.tar.xz", _radar),
}


def _simulate(folder: Path) -> None:
    people = [f"{number:04d}" for number in range(1, SIMULATED_PEOPLE + 1)]
    walks = [Walk(*name) for name in product(people, ("NM-01", "NM-02"), SIMULATED_VIEWS)]
    simulator = Simulator(SIMULATED_SEED, missing_rate=0)
    source = DataSource(kind="simulated", description=f"{len(people)} walkers, seed {SIMULATED_SEED}")
    job = f"{simulator.seed}, {len(people)}, {SIMULATED_VIEWS}"
    write_dataset(folder / "data", {"test": walks}, simulator.record, source=source, fingerprint=job)


def _find(sets: Path, file: str) -> Path:
    names = dict.fromkeys([file, file.partition(".tar")[0]])
    for name in names:
        if (sets / name).exists():
            return sets / name
    raise MMGaitError(f"{sets} has no {' or '.join(names)}. Add it, or choose other sets with --only.")


def _digest(source: Path) -> str:
    """Keeps the people of another folder of sets apart, in the same work folder."""
    files = [source] if source.is_file() else sorted(path for path in source.rglob("*") if path.is_file())
    digest = xxhash.xxh32()
    for file in files:
        digest.update(ascii(file.relative_to(source).parts).encode() + file.read_bytes())
    return digest.hexdigest()


def _unpacked(source: Path, folder: Path) -> Path:
    if source.is_dir():
        return source
    shutil.unpack_archive(source, folder / "unpacked", filter="data")
    return folder / "unpacked"
