"""The account of one conversion: what was kept, changed and skipped, and why."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel

from mmgait_hf.data.format import SUMMARY, Manifest
from mmgait_hf.data.recordings import MAX_SEQUENCE_BYTES, StreamScale, convert, is_oversized
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Recording, Stream
from mmgait_hf.sensors.conventions import describe_conventions

EXAMPLES = 3
OVERSIZED = f"sequences over the limit of {MAX_SEQUENCE_BYTES >> 20} MiB"


class Note(NamedTuple):
    """Something that did not reach the dataset as it came, or did and is doubtful."""

    action: Literal["skipped", "changed", "assumed", "kept"]
    reason: str
    """Shared by all notes of a kind, so that they can be counted."""
    where: str
    detail: str = ""
    amount: int = 1


@dataclass
class Reading:
    """The usable streams of one walk, and notes on the rest."""

    streams: dict[str, Recording] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    def add(
        self,
        stream: Stream,
        value: object,
        where: str,
        scale: StreamScale | None = None,
        keep_length: bool = False,
    ) -> None:
        """Keep ``value`` in its canonical form, or note why that is impossible."""
        if is_oversized(stream, value):
            self.skip(OVERSIZED, where, stream.name)
            return
        try:
            self.streams[stream.name], changes = convert(stream, value, scale, keep_length)
        except MMGaitError as error:
            self.skip("sequences with a wrong shape or wrong values", where, str(error))
        else:
            self.notes += [Note("changed", f"{stream.name} sequences: {change}", where) for change in changes]

    def skip(self, reason: str, where: str, detail: str = "", amount: int = 1) -> None:
        self.notes.append(Note("skipped", reason, where, printable(detail), amount))


class Summary(BaseModel):
    """What `write_dataset` did. Its string is the closing message of a command."""

    folder: str
    manifest: Manifest
    notes: list[Note]
    was_finished: bool = False
    """Whether an earlier run of the same job had already written the folder."""

    def __str__(self) -> str:
        manifest = self.manifest
        people = " and ".join(f"{count:,} {split}" for split, count in manifest.people.items())
        lines = [
            f"{self.folder} is up to date." if self.was_finished else f"Wrote {self.folder}.",
            f"Source: {manifest.source}",
            f"Kept {people} people:",
            f"  {'stream':<12}{'train walks':>13}{'test walks':>12}{'frames':>13}",
        ]
        for name, entry in manifest.contents.items():
            train, test = (entry.splits[split].walks if split in entry.splits else 0 for split in manifest.people)
            frames = sum(counts.frames for counts in entry.splits.values())
            lines.append(f"  {name:<12}{train:>13,}{test:>12,}{frames:>13,}")
        if manifest.conventions:
            lines.append(f"Detected: {describe_conventions(manifest.conventions)}.")
        closing = [] if any(note.action != "kept" for note in self.notes) else ["Nothing was skipped or changed."]
        closing += [f"The full list is in {self.folder}/{SUMMARY}."] * bool(self.notes)
        return "\n".join([*map(printable, lines), *describe(self.notes), *map(printable, closing)])


def group_notes(notes: list[Note]) -> dict[str, list[Note]]:
    """Notes of a kind under one heading that counts them."""
    groups = defaultdict(list)
    for note in notes:
        groups[note.action, note.reason].append(note)
    return {
        f"{action.capitalize()} {sum(note.amount for note in group):,} {reason}": group
        for (action, reason), group in sorted(groups.items(), reverse=True)
    }


def describe(notes: list[Note]) -> list[str]:
    """Lines for a terminal: each kind of note, with its first examples."""
    lines = []
    for heading, group in group_notes(notes).items():
        lines.append(f"{heading}:")
        lines += [f"  {note.where}: {note.detail}" if note.detail else f"  {note.where}" for note in group[:EXAMPLES]]
        if len(group) > EXAMPLES:
            lines.append(f"  and {len(group) - EXAMPLES:,} more")
    return [printable(line) for line in lines]


def printable(text: str) -> str:
    """``text`` with control characters spelt out, so that a file's name cannot steer a terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
