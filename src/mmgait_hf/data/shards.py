"""The unit of parallel and resumable work: a run of walks, written as one Parquet file for each stream."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from pydantic import BaseModel

from mmgait_hf.data.columns import Row, features, to_table, values_column
from mmgait_hf.data.fingerprints import sequence_fingerprint
from mmgait_hf.data.format import Layout
from mmgait_hf.data.recordings import MAX_SEQUENCE_BYTES
from mmgait_hf.data.summary import OVERSIZED, Note, Reading
from mmgait_hf.files import atomic
from mmgait_hf.modalities import Recording, Stream, Walk, get_stream
from mmgait_hf.sensors.conventions import (
    convert_poses,
    convertible,
    describe_conventions,
    detect_conventions,
    foreign_drawings,
)

Loader = Callable[[Walk], Mapping[str, Recording] | Reading]

MIN_SHARD_WALKS = 64
MAX_SHARDS = 64
ROW_GROUP_BYTES = 1 << 20
"""Writing or reading a row group of pixels takes 8 to 16 times its size in memory, for each open stream."""


@dataclass(frozen=True)
class Shard:
    split: str
    number: int
    walks: Sequence[Walk]

    @property
    def name(self) -> str:
        return f"{self.split}-{self.number:05d}"


class Part(BaseModel):
    """One Parquet file."""

    path: str
    stream: str
    split: str
    layout: Layout
    walks: list[int] = []
    """Positions in its shard."""
    fingerprints: list[int | None] = []
    frames: int = 0
    digest: str = ""
    conventions: dict[str, Counter[str]] = {}
    """For each convention, how many of its walks have each value."""


class Receipt(BaseModel):
    """What a finished shard wrote."""

    parts: list[Part]
    notes: list[Note]


def plan_shards(split: str, walks: Sequence[Walk]) -> list[Shard]:
    """Cut a split into even shards. The cuts ignore the number of workers, so the files do too."""
    ordered = sorted(set(walks))
    count = min(MAX_SHARDS, -(-len(ordered) // MIN_SHARD_WALKS))
    return [
        Shard(split, number, ordered[number * len(ordered) // count : (number + 1) * len(ordered) // count])
        for number in range(count)
    ]


def write_shard(
    shard: Shard, load: Loader, data: Path, advance: Callable[[], None], conventions: Mapping[str, str]
) -> Receipt:
    """Load the shard's walks one at a time and write them under ``data``.

    A stream that differs from ``conventions`` is converted if it is a pose, and skipped if it is a drawing.
    """
    writers: dict[tuple[str, Layout], _PartWriter] = {}
    notes: list[Note] = []
    with ExitStack() as open_files:
        for position, walk in enumerate(shard.walks):
            reading = _as_reading(walk, load(walk))
            for name, recording in reading.streams.items():
                found = detect_conventions(name, recording, conventions)
                if foreign_drawings(conventions, found):
                    reason = f"sequences unlike the rest, in which {describe_conventions({name: conventions[name]})}"
                    reading.skip(reason, str(walk), describe_conventions(found))
                    continue
                if changes := convertible(found, conventions):
                    reason = f"sequences to be like the rest, in which {describe_conventions(changes)}"
                    reading.notes.append(Note("changed", reason, str(walk)))
                stored = convert_poses(name, recording, found, changes)
                row = Row.of(walk, stored)
                if row.values.nbytes > MAX_SEQUENCE_BYTES:
                    reading.skip(OVERSIZED, str(walk), name)
                    continue
                layout = row.layout
                if (name, layout) not in writers:
                    # Which layout a stream keeps is known only at the end, so each gets a file of its own.
                    variant = sum(other == name for other, _ in writers)
                    path = f"{name}/{shard.name}{f'-{variant}' if variant else ''}.parquet"
                    part = Part(path=path, stream=name, split=shard.split, layout=layout)
                    writers[name, layout] = _PartWriter(get_stream(name), part, data, open_files)
                writers[name, layout].add(position, row, sequence_fingerprint(stored), found | changes)
            notes += reading.notes
            advance()
        return Receipt(parts=[writer.finish() for writer in writers.values()], notes=notes)


def _as_reading(walk: Walk, loaded: Mapping[str, Recording] | Reading) -> Reading:
    if isinstance(loaded, Reading):
        return loaded
    reading = Reading()
    for name, value in loaded.items():
        reading.add(get_stream(name), value, str(walk), keep_length=len(loaded) > 1)
    return reading


class _PartWriter:
    def __init__(self, stream: Stream, part: Part, data: Path, open_files: ExitStack) -> None:
        self.part = part
        self.schema = features(stream, part.layout).arrow_schema
        self.rows: list[Row] = []
        self.pending_bytes = 0
        self.hash = xxhash.xxh3_128(part.layout.model_dump_json().encode())
        self.file = open_files.enter_context(open_files.enter_context(atomic(data / part.path)).open("wb"))
        is_image = stream.kind == "image"
        # The writer holds on to the last column's buffers, many times a row group of pixels, so names go last.
        self.order = sorted(self.schema.names, key=lambda name: name in Walk._fields)
        self.parquet = open_files.enter_context(
            pq.ParquetWriter(
                self.file,
                pa.schema(map(self.schema.field, self.order), self.schema.metadata),
                compression="zstd",
                use_dictionary=is_image,
                use_byte_stream_split=not is_image and _float_columns(values_column(stream), part.layout),
                write_statistics=list(Walk._fields),
                write_page_checksum=True,
            )
        )

    def add(self, position: int, row: Row, fingerprint: int | None, conventions: Mapping[str, str]) -> None:
        self.part.walks.append(position)
        self.part.fingerprints.append(fingerprint)
        for key, value in conventions.items():
            self.part.conventions.setdefault(key, Counter())[value] += 1
        self.part.frames += row.num_frames
        self.hash.update(json.dumps([row.walk, row.values.shape]).encode())
        self.hash.update(row.values.data)
        if row.points_per_frame is not None:
            self.hash.update(row.points_per_frame.data)
        self.rows.append(row)
        self.pending_bytes += row.values.nbytes
        if self.pending_bytes >= ROW_GROUP_BYTES:
            self._flush()

    def finish(self) -> Part:
        self._flush()
        self.parquet.close()
        self.file.flush()
        os.fsync(self.file.fileno())  # the receipt must not outlive the data in a power cut
        self.part.digest = self.hash.hexdigest()
        return self.part

    def _flush(self) -> None:
        if self.rows:
            self.parquet.write_table(to_table(self.rows, self.part.layout, self.schema).select(self.order))
        self.rows, self.pending_bytes = [], 0


def _float_columns(column: str, layout: Layout) -> list[str]:
    """Parquet's name for the innermost values of an array column."""
    return [column + ".list.element" * (len(layout.shape) + 1)]
