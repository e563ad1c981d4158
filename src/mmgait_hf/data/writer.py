"""Writing a Parquet dataset folder: in parallel, resumably, and whole or not at all."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import xxhash

from mmgait_hf.data.card import dataset_card
from mmgait_hf.data.duplicates import Written, leaked_walks, repeated_walks
from mmgait_hf.data.format import SPLITS, Counts, Layout, Manifest, StreamEntry
from mmgait_hf.data.output import Output
from mmgait_hf.data.shards import Loader, Part, Receipt, Shard, plan_shards, write_shard
from mmgait_hf.data.summary import Note, Reading, Summary, describe
from mmgait_hf.data.workers import run_shards
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.files import needing_room, write_text
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import STREAMS, Recording, Walk


def write_dataset(
    folder: Path,
    splits: Mapping[str, Sequence[Walk]],
    load: Loader,
    *,
    source: DataSource,
    fingerprint: str,
    workers: int | None = None,
    overwrite: bool = False,
    notes: Iterable[Note] = (),
    advice: str = "",
) -> Summary:
    """Write the walks of ``splits`` ("train", "test") as a folder that plain `datasets` loads.

    ``load(walk)`` gives the streams that a walk has, and runs in forked workers. ``fingerprint`` identifies the job:
    the same job resumes, or returns at once if it had finished; another one needs ``overwrite``. ``notes`` join the
    summary, and ``advice`` closes the error raised if nothing is usable.
    """
    _check_splits(splits)
    shards = [shard for split in SPLITS for shard in plan_shards(split, splits.get(split, ()))]
    output = Output(folder, fingerprint, overwrite)
    if finished := output.check():
        return finished
    with needing_room(folder, "Finished work is kept"), output.locked():
        if finished := output.check():  # another run may have held the lock
            return finished
        output.open_draft()
        receipts = _write_consistently(output, shards, load, workers)
        all_notes = [*notes, *(note for receipt in receipts for note in receipt.notes)]
        all_notes += repeated_walks(_written(shards, receipts))
        parts = _drop_odd_sizes(output, shards, receipts, all_notes)
        if not parts:
            output.discard_draft()
            output.remove_if_empty()
            raise MMGaitError("\n".join(["No usable sequence was found.", *describe(all_notes), advice]).strip())
        summary = Summary(folder=str(folder), manifest=_manifest(parts, source, fingerprint), notes=all_notes)
        output.publish(summary, dataset_card(summary))
        return summary


def _check_splits(splits: Mapping[str, Sequence[Walk]]) -> None:
    for split in splits.keys() - SPLITS:
        raise unknown_name("split", split, SPLITS)
    train, test = ({walk.subject for walk in splits.get(split, ())} for split in SPLITS)
    if both := sorted(train & test):
        raise MMGaitError(f"{len(both)} people, such as {both[0]!r}, are in both train and test. Keep each in one.")


def _write_consistently(output: Output, shards: list[Shard], load: Loader, workers: int | None) -> list[Receipt]:
    """Write the shards, with one convention for each stream, and with no test walk among the training walks.

    Both are known only once every walk has been read, so the shards that offend are written again.
    """
    receipts = _write_shards(output, shards, load, workers, {})
    conventions = _commonest_conventions([part for receipt in receipts for part in receipt.parts])
    leaked = leaked_walks(_written(shards, receipts))
    offending = [
        shard
        for shard, receipt in zip(shards, receipts, strict=True)
        if leaked.keys() & shard.walks
        or any(set(found) != {conventions[key]} for part in receipt.parts for key, found in part.conventions.items())
    ]
    if not offending:
        return receipts
    for shard in offending:
        _receipt_path(output, shard).unlink()

    def load_unless_leaked(walk: Walk) -> Mapping[str, Recording] | Reading:
        return Reading(notes=[leaked[walk]]) if walk in leaked else load(walk)

    return _write_shards(output, shards, load_unless_leaked, workers, conventions)


def _receipt_path(output: Output, shard: Shard) -> Path:
    return output.draft / f"{shard.name}.json"


def _write_shards(
    output: Output, shards: list[Shard], load: Loader, workers: int | None, conventions: Mapping[str, str]
) -> list[Receipt]:
    """Write the shards that have no receipt from an earlier run."""
    receipt_of = partial(_receipt_path, output)

    def write(shard: Shard, advance: Callable[[], None]) -> None:
        for stale in output.draft_data.glob(f"*/{shard.name}*.parquet"):
            stale.unlink()
        receipt = write_shard(shard, load, output.draft_data, advance, conventions)
        write_text(receipt_of(shard), receipt.model_dump_json())

    to_do = [shard for shard in shards if not receipt_of(shard).is_file()]
    run_shards(write, to_do, workers, sum(len(shard.walks) for shard in shards if receipt_of(shard).is_file()))
    return [Receipt.model_validate_json(receipt_of(shard).read_bytes()) for shard in shards]


def _commonest_conventions(parts: Sequence[Part]) -> dict[str, str]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for part in parts:
        for key, counts in part.conventions.items():
            votes[key] += counts
    return {key: votes[key].most_common(1)[0][0] for key in sorted(votes)}


def _written(shards: list[Shard], receipts: list[Receipt]) -> list[Written]:
    return [
        Written(part.split, shard.walks[position], part.stream, fingerprint)
        for shard, receipt in zip(shards, receipts, strict=True)
        for part in receipt.parts
        for position, fingerprint in zip(part.walks, part.fingerprints, strict=False)  # a draft of 0.2.0 has none
    ]


def _drop_odd_sizes(
    output: Output, shards: list[Shard], receipts: list[Receipt], notes: list[Note]
) -> list[tuple[Part, list[Walk]]]:
    """A stream has one frame size, its commonest. Return the files of that size with their walks; note the rest."""
    sizes: dict[str, Counter[tuple[int, ...]]] = {name: Counter() for name in STREAMS}
    for receipt in receipts:
        for part in receipt.parts:
            sizes[part.stream][part.layout.shape] += len(part.walks)
    kept = []
    for shard, receipt in zip(shards, receipts, strict=True):
        for part in receipt.parts:
            walks = [shard.walks[position] for position in part.walks]
            [(usual, _)] = sizes[part.stream].most_common(1)
            if part.layout.shape == usual:
                kept.append((part, walks))
            else:
                (output.draft_data / part.path).unlink(missing_ok=True)
                reason = f"{part.stream} sequences whose frames are not {usual} like the rest"
                notes += [Note("skipped", reason, str(walk), f"got {part.layout.shape}") for walk in walks]
    return kept


def _manifest(parts: list[tuple[Part, list[Walk]]], source: DataSource, fingerprint: str) -> Manifest:
    people: dict[str, set[str]] = {split: set() for split in SPLITS}
    contents: dict[str, StreamEntry] = {}
    for part, walks in parts:
        people[part.split].update(walk.subject for walk in walks)
        entry = contents.setdefault(part.stream, StreamEntry(layout=part.layout, splits={}))
        entry.layout = Layout(
            shape=part.layout.shape,
            dtype=max(entry.layout.dtype, part.layout.dtype, key=lambda dtype: dtype == "float64"),
            has_extras=entry.layout.has_extras or part.layout.has_extras,
        )
        counts = entry.splits.setdefault(part.split, Counts(walks=0, frames=0))
        counts.walks += len(walks)
        counts.frames += part.frames
    return Manifest(
        source=source,
        digest=xxhash.xxh3_64_hexdigest(" ".join(sorted(f"{part.path} {part.digest}" for part, _ in parts)).encode()),
        fingerprint=fingerprint,
        people={split: len(subjects) for split, subjects in people.items()},
        contents={name: contents[name] for name in STREAMS if name in contents},
        conventions=_commonest_conventions([part for part, _ in parts]),
    )
