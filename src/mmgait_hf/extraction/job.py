"""A whole tree of recordings, into a folder that `mmgait prepare` reads."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import xxhash

from mmgait_hf.data.pickles import load_pickle
from mmgait_hf.data.shards import Shard
from mmgait_hf.data.summary import Note, describe, printable
from mmgait_hf.data.tree import UNSTATED
from mmgait_hf.data.workers import run_shards
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.clip import blaming, choose_sensor
from mmgait_hf.extraction.depth import find_depth
from mmgait_hf.extraction.options import CloudOptions, Options
from mmgait_hf.extraction.preview import draw_preview
from mmgait_hf.extraction.schedule import Schedule
from mmgait_hf.extraction.shelf import Entry, Receipt, Shelf, name_tracks
from mmgait_hf.extraction.sources import Source, find_sources, name_walks
from mmgait_hf.extraction.take import Take
from mmgait_hf.files import needing_room, write_unless_taken
from mmgait_hf.modalities import Walk
from mmgait_hf.sensors.extras import SetupError

_LISTED_WALKS = 12


@dataclass(frozen=True)
class Extraction:
    """What `extract` wrote. Its string is the closing message of the command."""

    folder: Path
    recordings: int
    entries: list[Entry]
    notes: list[Note]

    def __str__(self) -> str:
        frames = sum((Counter(entry.frames) for entry in self.entries), Counter[str]())
        people = len({entry.walk.subject for entry in self.entries})
        content = f"{len(self.entries):,} walks of {people:,} subjects from {self.recordings:,} recordings"
        lines = [f"{self.folder} holds {content}:"]
        lines += [f"  {e.walk}: {e.start:.1f} to {e.end:.1f} s" for e in self.entries[:_LISTED_WALKS]]
        if len(self.entries) > _LISTED_WALKS:
            lines.append(f"  and {len(self.entries) - _LISTED_WALKS:,} more")
        lines.append(f"Frames: {', '.join(f'{count:,} {name}' for name, count in frames.items())}")
        return "\n".join([*map(printable, lines), *describe(self.notes)])


def extract(
    source: str | Path,
    folder: str | Path,
    sensor: str = "rgb",
    *,
    pattern: str | None = None,
    only: str | None = None,
    walks: str | Path | None = None,
    starts: str | Path | None = None,
    one_person: bool = False,
    previews: str | Path | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Extraction:
    """Turn one sensor's recordings at or under ``source`` into pickles in ``folder``. This is `mmgait extract`."""
    source, folder = Path(source).expanduser(), Path(folder).expanduser()
    kind, settings = choose_sensor(sensor, options)
    if (starts and not walks) or (pattern and walks):
        raise MMGaitError("Either --pattern names the walks, or the table --walks does, with its --starts. Give one.")
    if folder.is_file() or folder.resolve() == source.resolve():
        raise MMGaitError(f"The output {folder} is a file or the source itself. Name another folder.")
    schedule = Schedule(Path(walks).expanduser(), Path(starts).expanduser() if starts else None) if walks else None
    if schedule and isinstance(settings, CloudOptions) and settings.split is None:
        settings = settings.model_copy(update={"split": False})

    notes: list[Note] = []
    found = find_sources(source, partial(kind.role_of, options=settings), notes, folder)
    sources = [each for each in found if not only or fnmatch(each.name, only) or fnmatch(each.path.name, only)]
    if not sources:
        problem = f"--only {only!r} matches no recording, such as {found[0].name}" if found else "There is no recording"
        raise MMGaitError(f"{problem} in {source}. --sensor {sensor} reads {kind.expected}. Unpack archives first.")
    if schedule:
        named = [(Walk(each.name, UNSTATED, UNSTATED), each) for each in sources]
    else:
        named = list(name_walks(sources, pattern, notes).items())

    job = _Job(sensor, kind, settings, schedule, folder, one_person, overwrite)
    shards = [Shard(sensor, number, [walk]) for number, (walk, _) in enumerate(named)]
    uses_models = any(options.get(name) for name in ("detector", "segmenter", "pose"))  # CUDA cannot be forked
    workers = 1 if uses_models else workers
    with needing_room(folder, "Finished recordings are kept"):
        run_shards(lambda shard, advance: job.run(*named[shard.number], advance), shards, workers, 0)

    receipts = list(job.receipts([each for _, each in named], notes))
    entries = [entry for receipt in receipts for entry in receipt.entries]
    if not entries:
        raise MMGaitError(
            notes[0].where if len(notes) == len(named) == 1 else "\n".join(["No walk was found.", *describe(notes)])
        )
    if previews:
        with needing_room(previews, "The walks are kept"):
            notes += _write_previews(entries, folder, Path(previews).expanduser() / sensor, overwrite)
    return Extraction(folder, len(receipts), entries, notes)


@dataclass(frozen=True)
class _Job:
    sensor: str
    kind: type[Take]
    options: Options
    schedule: Schedule | None
    folder: Path
    one_person: bool
    overwrite: bool

    def run(self, walk: Walk, source: Source, advance: Callable[[], None]) -> None:
        """Extract one recording, unless an earlier run did. What is wrong with it does not stop the others."""
        shelf = self._shelf(source)
        with shelf.drafting():
            shelf.failure.unlink(missing_ok=True)
            try:
                with blaming(source.name + source.path.suffix * (not source.is_folder)):
                    self._extract(walk, self._placed(walk, source), shelf)
            except SetupError:
                raise
            except MMGaitError as error:
                shelf.failure.write_text(str(error), encoding="utf-8")
        advance()

    def receipts(self, sources: Iterable[Source], notes: list[Note]) -> Iterator[Receipt]:
        """The receipts of the recordings that gave walks. Their notes, and the others' errors, join ``notes``."""
        covered = set()
        for shelf in map(self._shelf, sources):
            if shelf.failure.is_file():
                notes.append(Note("skipped", "recordings", shelf.failure.read_text(encoding="utf-8")))
            elif receipt := shelf.receipt():
                notes += receipt.notes
                covered.update(receipt.covered)
                yield receipt
        if self.schedule and covered:
            missed = (slot.walk for slot in self.schedule.slots if slot.walk not in covered)
            notes += [Note("skipped", "walks of the table in which nobody was recorded", str(walk)) for walk in missed]

    def _extract(self, walk: Walk, source: Source, shelf: Shelf) -> None:
        receipt = Receipt(recording=source.name, fingerprint=self._fingerprint(walk, source))
        if earlier := shelf.receipt():
            if earlier.fingerprint == receipt.fingerprint and shelf.holds(earlier):
                return
            if earlier.fingerprint != receipt.fingerprint and not self.overwrite:
                raise MMGaitError("was extracted before, from other files or with other options. Pass --overwrite")
        take = self.kind(source, self.options)
        if self.schedule and take.restarts:
            raise MMGaitError("has frame numbers that restart, so its later times are unknown. Split the file there")
        frames, count, is_covered = take.ticks(), 0, False
        for name, stretch in self.schedule.cut(frames) if self.schedule else [(walk, frames)]:
            entries = [shelf.add(name, number, track) for number, track in enumerate(take.follow(stretch), count)]
            count, is_covered = count + len(entries), True
            if entries:
                receipt.covered.append(name)
                receipt.entries += name_tracks(entries, self.one_person, receipt.notes)
        if not is_covered:
            raise MMGaitError("covers no walk of the table. Check its start in --starts")
        if not receipt.entries:
            raise take.nobody()
        receipt.notes += take.notes()
        shelf.publish(receipt, self.overwrite)

    def _placed(self, walk: Walk, source: Source) -> Source:
        """The recording with its start and its depth frames."""
        start = self.schedule.start_of(source.path) if self.schedule else 0.0
        if not (template := str(getattr(self.options, "depth", None) or "")):
            return replace(source, start=start)
        for field, value in {**walk._asdict(), "recording": source.name}.items():
            template = template.replace(f"{{{field}}}", value)
        depth = find_depth(Path(template))
        depth = replace(depth, start=self.schedule.start_of(depth.path, start) if self.schedule else start)
        return replace(source, start=start, depth=depth)

    def _fingerprint(self, walk: Walk, source: Source) -> str:
        parts = [part for part in (source, source.depth) if part]
        files = [(f.base_name, f.size, Path(f.address).stat().st_mtime_ns) for part in parts for f in part.files]
        times = [part.start for part in parts], self.schedule and self.schedule.slots
        return xxhash.xxh3_128_hexdigest(ascii((walk, files, times, self.options, self.one_person)).encode())

    def _shelf(self, source: Source) -> Shelf:
        return Shelf(self.folder, xxhash.xxh3_64_hexdigest(ascii((self.sensor, str(source.path.resolve()))).encode()))


def _write_previews(entries: Iterable[Entry], folder: Path, previews: Path, overwrite: bool) -> list[Note]:
    previews.mkdir(parents=True, exist_ok=True)
    notes = []
    for entry in entries:
        files = zip(entry.frames, entry.files, strict=True)
        streams: dict[str, Any] = {name: load_pickle((folder / file).read_bytes()) for name, file in files}
        if picture := draw_preview(streams):
            path, png = previews / f"{'_'.join(entry.walk)}.png", io.BytesIO()
            picture.save(png, "PNG")
            if not write_unless_taken(path, png.getvalue(), overwrite):
                notes.append(Note("skipped", "previews that would replace another file; pass --overwrite", str(path)))
    return notes
