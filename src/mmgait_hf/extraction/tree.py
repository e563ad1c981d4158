"""A whole tree of recordings, into a folder that `mmgait prepare` reads."""

import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mmgait_hf.data.pickles import load_pickle
from mmgait_hf.data.shards import Shard
from mmgait_hf.data.summary import Note, describe, printable
from mmgait_hf.data.tree import UNSTATED
from mmgait_hf.data.workers import count_cores, run_shards
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.clip import choose_sensor
from mmgait_hf.extraction.job import FAILED, Job
from mmgait_hf.extraction.options import CloudOptions
from mmgait_hf.extraction.preview import draw_preview
from mmgait_hf.extraction.schedule import Schedule
from mmgait_hf.extraction.shelf import Entry, Shelf
from mmgait_hf.extraction.sources import find_sources, name_walks
from mmgait_hf.extraction.take import describe_span
from mmgait_hf.files import needing_room, write_unless_taken
from mmgait_hf.modalities import Walk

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
        lines += [f"  {e.walk}: {describe_span(e.start, e.end, e.quality)}" for e in self.entries[:_LISTED_WALKS]]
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
    sources = [chosen for each in found if (chosen := each.only(only) if only else each)]
    if not sources:
        problem = f"--only {only!r} matches no recording, such as {found[0].name}" if found else "There is no recording"
        raise MMGaitError(f"{problem} in {source}. --sensor {sensor} reads {kind.expected}. Unpack archives first.")
    if schedule:
        named = [(Walk(each.name, UNSTATED, UNSTATED), each) for each in sources]
    else:
        named = list(name_walks(sources, pattern, notes).items())

    uses_models = any(options.get(name) for name in ("detector", "segmenter", "pose"))  # CUDA cannot be forked
    workers = 1 if uses_models else workers or count_cores()
    with needing_room(folder, "Finished recordings are kept"), TemporaryDirectory() as scratch:
        job = Job(sensor, kind, settings, schedule, folder, one_person, overwrite, Path(scratch))
        with Shelf.lock(folder):
            tasks = job.plan(named, notes)
        shards = [Shard(sensor, number, [task.walk]) for number, task in enumerate(tasks)]
        run_shards(lambda shard, advance: job.run(tasks[shard.number], advance), shards, workers, 0, may_thread=True)
        receipts = job.finish([each for _, each in named], sources, notes)

    entries = [entry for receipt in receipts for entry in receipt.entries]
    if not entries:
        failures = [note for note in notes if note.reason == FAILED]
        first = failures[0].where if len(failures) == len(named) == 1 else None
        others = [note for note in notes if not first or note not in failures]
        raise MMGaitError("\n".join([first or "No walk was found.", *describe(others)]))
    if previews:
        with needing_room(previews, "The walks are kept"):
            notes += _write_previews(entries, folder, Path(previews).expanduser() / sensor, overwrite)
    return Extraction(folder, len(receipts), entries, notes)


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
