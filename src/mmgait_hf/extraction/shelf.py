"""The output folder: pickles laid out like the MMGait release, and a receipt for each recording."""

import pickle
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from mmgait_hf.data.summary import Note
from mmgait_hf.data.tree import UNSTATED
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.take import Track
from mmgait_hf.files import write_text
from mmgait_hf.modalities import STREAMS, Walk, pass_name

FORMAT_VERSION = 2
_BOOKS = ".extract"


class Entry(BaseModel):
    """One track, without its frames."""

    walk: Walk
    number: int
    """Of its folder in the draft."""
    person: int
    start: float
    end: float
    frames: dict[str, int]
    view: str | None
    evidence: float
    quality: float | None = None
    digests: list[str] = []
    """Of its files, by which they are found if the user renames their folder."""

    @property
    def files(self) -> list[Path]:
        return [Path(*self.walk, f"{STREAMS[name].release_name}.pkl") for name in self.frames]


class Receipt(BaseModel):
    """What one recording gave."""

    format_version: int = FORMAT_VERSION
    recording: str
    sensor: str = ""
    path: str = ""
    key: str | None = None
    """Of its array, in an ``.npz`` of many."""
    content: str = ""
    """A digest of the recording, whatever its name."""
    fingerprint: str
    """Of the recording, its name and the options."""
    modified: str = ""
    """A digest of the files' times of change. Empty once another recording has taken one of the walks."""
    entries: list[Entry] = []
    covered: list[Walk] = []
    """The walks that had a track, as the user named them."""
    notes: list[Note] = []

    @property
    def files(self) -> set[Path]:
        return {file for entry in self.entries for file in entry.files}


class Shelf:
    """One recording's part of the output. Tracks wait in a hidden draft until all are known and can be named."""

    def __init__(self, folder: Path, key: str) -> None:
        self.folder = folder
        self._books = folder / _BOOKS
        self._receipt, self._draft = self._books / f"{key}.json", self._books / key

    @staticmethod
    def lock(folder: Path) -> FileLock:
        """Whoever changes receipts or walks holds this."""
        (folder / _BOOKS).mkdir(parents=True, exist_ok=True)
        return FileLock(folder / _BOOKS / "lock")

    @staticmethod
    def receipts(folder: Path) -> dict[str, Receipt]:
        keys = sorted(path.stem for path in (folder / _BOOKS).glob("[0-9a-f]*.json"))
        return {key: receipt for key in keys if (receipt := Shelf(folder, key).receipt())}

    @staticmethod
    def remove_drafts(folder: Path) -> None:
        """Remove what killed runs left, even of recordings that will not come again."""
        for draft in (folder / _BOOKS).glob("*/"):
            with suppress(Timeout), FileLock(draft.with_suffix(".lock"), timeout=0):
                shutil.rmtree(draft, ignore_errors=True)

    def receipt(self) -> Receipt | None:
        if not self._receipt.is_file():
            return None
        with suppress(ValidationError):
            if (receipt := Receipt.model_validate_json(self._receipt.read_bytes())).format_version <= FORMAT_VERSION:
                return receipt
        raise MMGaitError(f"{self._receipt} is damaged or from a later version of mmgait-hf. Name a new output folder.")

    def write(self, receipt: Receipt) -> None:
        write_text(self._receipt, receipt.model_dump_json())

    def hand_over(self, other: "Shelf", receipt: Receipt) -> None:
        self.write(receipt)
        self._receipt.replace(other._receipt)

    def holds(self, receipt: Receipt) -> bool:
        return all((self.folder / file).is_file() for file in receipt.files)

    @contextmanager
    def drafting(self) -> Iterator[None]:
        self._books.mkdir(parents=True, exist_ok=True)
        with FileLock(self._draft.with_suffix(".lock")):
            shutil.rmtree(self._draft, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self._draft, ignore_errors=True)

    def add(self, walk: Walk, number: int, track: Track) -> Entry:
        folder = self._draft / str(number)
        folder.mkdir(parents=True)
        digests = []
        for name, recording in track.streams.items():
            (path := folder / f"{STREAMS[name].release_name}.pkl").write_bytes(pickle.dumps(recording, protocol=4))
            digests.append(file_digest(path))
        frames = {name: len(recording) for name, recording in track.streams.items()}
        details = {name: getattr(track, name) for name in ("person", "start", "end", "view", "evidence", "quality")}
        return Entry(walk=walk, number=number, frames=frames, digests=digests, **details)

    def publish(self, receipt: Receipt, overwrite: bool, owners: Mapping[Path, Sequence[str]]) -> None:
        """Move the tracks in, under the `lock`. ``owners`` has the keys of the receipts that listed each file.

        The receipt goes first, so that an interrupted move is known as this recording's.
        """
        own = earlier.files if (earlier := self.receipt()) else set()
        moves = {file: entry.number for entry in receipt.entries for file in entry.files}
        if not overwrite and (taken := [file for file in moves.keys() - own if (self.folder / file).exists()]):
            raise MMGaitError(f"would replace {self.folder / min(taken)}. Name another folder, or pass --overwrite")
        for key in sorted({key for file in moves for key in owners.get(file, ())} - {self._receipt.stem}):
            receipt.notes += Shelf(self.folder, key)._give_up(moves.keys())
        # Whatever needs room comes before anything is removed.
        (self._draft / "receipt").write_text(receipt.model_dump_json(), encoding="utf-8")
        for file in moves:
            (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        self._remove(own | moves.keys(), spared=_folders(moves))
        (self._draft / "receipt").replace(self._receipt)
        for file, number in moves.items():
            (self._draft / str(number) / file.name).replace(self.folder / file)

    def withdraw(self) -> None:
        """Remove the recording's walks, and then its receipt."""
        if receipt := self.receipt():
            self._remove(receipt.files)
            self._receipt.unlink()

    def _give_up(self, files: Iterable[Path]) -> list[Note]:
        """Remove the walks that have one of these files whole, so that no walk mixes two recordings."""
        if not (receipt := self.receipt()):
            return []
        wanted = set(files)
        lost = [entry for entry in receipt.entries if wanted & set(entry.files)]
        if lost:
            self._remove({file for entry in lost for file in entry.files})
            receipt.entries, receipt.modified = [entry for entry in receipt.entries if entry not in lost], ""
            self.write(receipt)
        return [Note("changed", "walks that another recording had given", str(e.walk), receipt.recording) for e in lost]

    def _remove(self, files: set[Path], spared: Iterable[Path] = ()) -> None:
        for file in files:
            (self.folder / file).unlink(missing_ok=True)
        for folder in sorted(_folders(files).difference(spared), reverse=True):
            with suppress(OSError):
                (self.folder / folder).rmdir()


def file_digest(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(path.read_bytes())


def _folders(files: Iterable[Path]) -> set[Path]:
    return {folder for file in files for folder in file.parents[:-1]}


def name_tracks(entries: Sequence[Entry], one_person: bool, notes: list[Note]) -> list[Entry]:
    """Give each track of one walk its own name. Tracks are different people unless the user says otherwise."""
    walk = entries[0].walk
    if one_person:
        kept: list[Entry] = []
        for entry in sorted(entries, key=lambda entry: -entry.evidence):
            if any(min(entry.end, other.end) - max(entry.start, other.start) > 0.5 for other in kept):
                span = f"{entry.start:.1f} to {entry.end:.1f} s"
                notes.append(Note("skipped", "tracks beside a stronger one, by --one-person", str(walk), span))
            else:
                kept.append(entry)
        entries = kept
    people = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.start):
        people[0 if one_person else entry.person].append(entry)
    if len(people) > 1:
        reason = "walks with several tracks, each now a subject of its own; if all are one person, pass --one-person"
        notes.append(Note("changed", reason, str(walk), f"{len(people)} tracks"))
    # Track 1 of one walk need not be track 1 of the next, so the new subject carries the whole name.
    stem = "-".join(part for part in walk if part != UNSTATED)
    named = []
    for person, passes in enumerate(people.values(), 1):
        for number, entry in enumerate(passes, 1):
            subject = f"{stem}-track{person:02d}" if len(people) > 1 else walk.subject
            numbered = pass_name(walk.condition, number).removeprefix(f"{UNSTATED}-")
            condition = numbered if len(passes) > 1 else walk.condition
            view = entry.view if entry.view and walk.view == UNSTATED else walk.view
            named.append(entry.model_copy(update={"walk": Walk(subject, condition, view)}))
    return named
