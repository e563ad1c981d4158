"""Which recordings of a run need work, and how each one's walks get into the folder only once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mmgait_hf.data.summary import EXAMPLES, Note, printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.clip import blaming
from mmgait_hf.extraction.depth import find_depth
from mmgait_hf.extraction.fingerprints import (
    content_digest,
    digest,
    job_digest,
    modified_digest,
    path_key,
    version_1_digest,
)
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.reruns import EarlierRuns, leftovers
from mmgait_hf.extraction.schedule import Schedule
from mmgait_hf.extraction.shelf import FORMAT_VERSION, Receipt, Shelf, name_tracks
from mmgait_hf.extraction.sources import Source
from mmgait_hf.extraction.take import Take
from mmgait_hf.modalities import Walk
from mmgait_hf.sensors.extras import SetupError

FAILED = "recordings"
"""The reason in the note of a recording that gave an error."""


class Task(NamedTuple):
    """A recording to extract, with a receipt that is still without walks."""

    walk: Walk
    source: Source
    key: str
    receipt: Receipt


class _SameWalkError(MMGaitError):
    """Two recordings give one walk."""


@dataclass
class Job:
    """One run of `extract`: `plan`, then `run` for each task in any process, then `finish`."""

    sensor: str
    kind: type[Take]
    options: Options
    schedule: Schedule | None
    folder: Path
    one_person: bool
    overwrite: bool
    scratch: Path
    """Where the workers leave each recording's failure, and which recording has given each walk."""
    owners: dict[Path, list[str]] = field(default_factory=dict)

    def plan(self, named: Sequence[tuple[Walk, Source]], notes: list[Note]) -> list[Task]:
        """The recordings that need work. What concerns several of them is settled here, before any worker starts."""
        Shelf.remove_drafts(self.folder)
        earlier, tasks = EarlierRuns(self.folder), list[Task]()
        for walk, source in named:
            with self._reporting(source):
                tasks.append(self._task(walk, self._placed(walk, source)))
        tasks = self._without_copies(tasks, earlier, notes)
        redone = {task.key for task in tasks if self._may_replace(task, earlier.receipts.get(task.key))}
        earlier.check_drawing(self.kind.streams(self.options), redone)
        settled, pending = [], []
        for task in tasks:
            with self._reporting(task.source):
                self._take_over(task, earlier, notes)
                settled.append(task)
        for task in settled:
            with self._reporting(task.source):
                if receipt := self._finished(task):
                    self._claim(task, receipt)
                else:
                    pending.append(task)
        self.owners = earlier.owners()
        return pending

    def run(self, task: Task, advance: Callable[[], None]) -> None:
        shelf = Shelf(self.folder, task.key)
        with shelf.drafting(), self._reporting(task.source):
            if not self._finished(task):  # by the same command in another process
                self._extract(task, shelf)
        advance()

    def finish(self, named: Iterable[Source], found: Iterable[Source], notes: list[Note]) -> list[Receipt]:
        """The receipts of the recordings that gave walks. Their notes, and the others' errors, join ``notes``."""
        receipts, clashes = {}, []
        for key in (path_key(self.sensor, source) for source in named):
            if (clash := self.scratch / f"{key}.clash").is_file():
                clashes.append(clash.read_text(encoding="utf-8"))
            elif (failure := self.scratch / f"{key}.failed").is_file():
                notes.append(Note("skipped", FAILED, failure.read_text(encoding="utf-8")))
            elif receipt := Shelf(self.folder, key).receipt():
                notes += receipt.notes
                receipts[key] = receipt
        if clashes:
            more = [f"and {len(clashes) - EXAMPLES:,} more."] * (len(clashes) > EXAMPLES)
            advice = (
                "A walk comes from one recording, so these were not written. For several cameras, run the command "
                "for each with --only, and with a table of walks that has its own view."
            )
            raise MMGaitError("\n".join([*clashes[:EXAMPLES], *more, advice]))
        covered = {walk for receipt in receipts.values() for walk in receipt.covered}
        if self.schedule and covered:
            missed = (slot.walk for slot in self.schedule.slots if slot.walk not in covered)
            notes += [Note("skipped", "walks of the table in which nobody was recorded", str(walk)) for walk in missed]
        skipped = {path_key(self.sensor, source) for source in found} - receipts.keys()
        notes += leftovers(self.folder, receipts, skipped, self.kind.streams(self.options))
        return list(receipts.values())

    @contextmanager
    def _reporting(self, source: Source) -> Iterator[None]:
        """What is wrong with one recording does not stop the others."""
        try:
            with blaming(source.label):
                yield
        except SetupError:
            raise
        except MMGaitError as error:
            suffix = "clash" if isinstance(error.__cause__, _SameWalkError) else "failed"
            (self.scratch / f"{path_key(self.sensor, source)}.{suffix}").write_text(str(error), encoding="utf-8")

    def _task(self, walk: Walk, source: Source) -> Task:
        content = content_digest(source)
        names = self.schedule.slots if self.schedule else walk
        receipt = Receipt(
            recording=source.name,
            sensor=self.sensor,
            path=printable(str(source.path.resolve())),
            key=source.key,
            content=content,
            fingerprint=job_digest(source, content, self.options, names, self.one_person),
            modified=modified_digest(source),
        )
        return Task(walk, source, path_key(self.sensor, source), receipt)

    def _without_copies(self, tasks: Sequence[Task], earlier: EarlierRuns, notes: list[Note]) -> list[Task]:
        """Of recordings with the same content, the one that has walks already stays, or else the first."""

        def is_new(task: Task) -> bool:
            return getattr(earlier.receipts.get(task.key), "content", None) != task.receipt.content

        originals: dict[str, Task] = {}
        for task in sorted(tasks, key=is_new):
            if (original := originals.setdefault(task.receipt.content or task.key, task)) is not task:
                with self._reporting(task.source):
                    if self.schedule and task.source.start == original.source.start:
                        raise _SameWalkError(f"and its copy {original.source.label} both give the same walks")
                    raise MMGaitError(f"is a copy of {original.source.label}. Delete the one whose name is wrong")
        return [task for task in tasks if originals[task.receipt.content or task.key] is task]

    def _take_over(self, task: Task, earlier: EarlierRuns, notes: list[Note]) -> None:
        """Deal with the walks that the recording gave under another name, or from another place."""
        for key in earlier.elsewhere(task.key, task.receipt):
            old = earlier.receipts[key]
            if old.fingerprint == task.receipt.fingerprint and task.key not in earlier.receipts:
                earlier.move(key, task.key, task.receipt)
            elif self.overwrite:
                reason = "walks of recordings that have another name or place now, by removing them"
                notes += [
                    Note("changed", reason, str(walk), f"now {task.source.label}") for walk in earlier.remove(key)
                ]
            else:
                raise MMGaitError(
                    f"was extracted before as {old.recording}, and gave the walk {old.entries[0].walk}. "
                    "Pass --overwrite to replace what it gave then"
                )

    def _may_replace(self, task: Task, earlier: Receipt | None) -> bool:
        if earlier is None or self.overwrite:
            return True
        if earlier.format_version == FORMAT_VERSION:
            return earlier.fingerprint == task.receipt.fingerprint
        job = task.walk, self.schedule and self.schedule.slots, self.one_person
        return earlier.fingerprint == version_1_digest(self.sensor, task.source, self.options, *job)

    def _finished(self, task: Task) -> Receipt | None:
        """The receipt of an earlier run that did the same, if its walks are all there."""
        shelf, receipt = Shelf(self.folder, task.key), task.receipt
        if not self._may_replace(task, earlier := shelf.receipt()):
            raise MMGaitError("was extracted before, from other files or with other options. Pass --overwrite")
        is_same = earlier and (earlier.fingerprint, earlier.modified) == (receipt.fingerprint, receipt.modified)
        return earlier if earlier and is_same and shelf.holds(earlier) else None

    def _claim(self, task: Task, receipt: Receipt) -> None:
        """Keep the other recordings of this run from these walks. The caller holds the folder's lock."""
        claims = {walk: self.scratch / digest(walk) for walk in (*receipt.covered, *(e.walk for e in receipt.entries))}
        for walk, claim in claims.items():
            if claim.exists():
                raise _SameWalkError(f"and {claim.read_text(encoding='utf-8')} both give the walk {walk}")
        for claim in claims.values():
            claim.write_text(task.source.label, encoding="utf-8")

    def _extract(self, task: Task, shelf: Shelf) -> None:
        receipt, take = task.receipt, self.kind(task.source, self.options)
        if self.schedule and take.restarts:
            raise MMGaitError("has frame numbers that restart, so its later times are unknown. Split the file there")
        frames, count, is_covered = take.ticks(), 0, not self.schedule
        for name, stretch in self.schedule.cut(frames) if self.schedule else [(task.walk, frames)]:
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
        with Shelf.lock(self.folder):
            if (earlier := shelf.receipt()) and earlier.format_version < FORMAT_VERSION:
                receipt.notes.append(
                    Note("changed", "recordings of mmgait-hf 0.2, by reading them again", receipt.recording)
                )
            self._claim(task, receipt)
            shelf.publish(receipt, self.overwrite, self.owners)

    def _placed(self, walk: Walk, source: Source) -> Source:
        """The recording with its start and its depth frames."""
        start = self.schedule.start_of(source.path) if self.schedule else 0.0
        if not (template := str(getattr(self.options, "depth", None) or "")):
            return replace(source, start=start)
        for name, value in {**walk._asdict(), "recording": source.name}.items():
            template = template.replace(f"{{{name}}}", value)
        depth = find_depth(Path(template))
        depth = replace(depth, start=self.schedule.start_of(depth.path, start) if self.schedule else start)
        return replace(source, start=start, depth=depth)
