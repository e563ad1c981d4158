"""Recordings as Arrow columns, and back, without Python lists in between."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import datasets
import numpy as np
import pyarrow as pa

from mmgait_hf.data.format import Layout
from mmgait_hf.modalities import Recording, Stream, Walk


@dataclass(frozen=True)
class Row:
    """One stream of one walk, as it is stored."""

    walk: Walk
    values: np.ndarray
    """The frames, or all points joined."""
    points_per_frame: np.ndarray | None = None

    @classmethod
    def of(cls, walk: Walk, recording: Recording) -> "Row":
        values, counts = recording, None
        if isinstance(values, list):
            values, counts = np.concatenate(values), np.array([len(points) for points in values], np.int32)
        if values.dtype.kind == "f" and values.dtype != np.float32:
            narrow = values.astype(np.float32)
            values = narrow if np.array_equal(narrow, values, equal_nan=True) else values.astype(np.float64)
        return cls(walk, np.ascontiguousarray(values), counts)

    @property
    def num_frames(self) -> int:
        return len(self.values if self.points_per_frame is None else self.points_per_frame)

    @property
    def layout(self) -> Layout:
        if self.points_per_frame is None:
            return Layout(shape=self.values.shape[1:], dtype=self.values.dtype.name)
        return Layout(shape=(3,), dtype=self.values.dtype.name, has_extras=self.values.shape[1] > 3)


def values_column(stream: Stream) -> str:
    return "points" if stream.kind == "cloud" else "frames"


def features(stream: Stream, layout: Layout) -> datasets.Features:
    """The columns of a stream's config."""
    array_type = {1: datasets.Array2D, 2: datasets.Array3D, 3: datasets.Array4D}[len(layout.shape)]
    columns = {name: datasets.Value("string") for name in Walk._fields}
    columns[values_column(stream)] = array_type((None, *layout.shape), layout.dtype)
    if stream.kind == "cloud":
        columns["points_per_frame"] = datasets.List(datasets.Value("int32"))
    if layout.has_extras:
        columns["point_extras"] = datasets.List(datasets.List(datasets.Value(layout.dtype)))
    return datasets.Features(columns)


def to_table(rows: Sequence[Row], layout: Layout, schema: pa.Schema) -> pa.Table:
    """Rows of one layout as a table with the schema of its `features`."""
    columns = [pa.array(names, pa.string()) for names in zip(*(row.walk for row in rows), strict=True)]
    values = np.concatenate([row.values[:, :3] if layout.has_extras else row.values for row in rows])
    nested = pa.array(values.reshape(-1))
    for size in reversed(layout.shape):
        nested = pa.ListArray.from_arrays(np.arange(0, len(nested) + 1, size, dtype=np.int32), nested)
    storage = _group(nested, (len(row.values) for row in rows))
    columns.append(pa.ExtensionArray.from_storage(schema.field(len(columns)).type, storage))
    if rows[0].points_per_frame is not None:
        columns.append(pa.array([row.points_per_frame for row in rows], pa.list_(pa.int32())))
    if layout.has_extras:
        extras = pa.array([column for row in rows for column in row.values[:, 3:].T])
        columns.append(_group(extras, (row.values.shape[1] - 3 for row in rows)))
    return pa.Table.from_arrays(columns, schema=schema)


def row_views(chunk: pa.Array, shape: tuple[int, ...] = ()) -> list[np.ndarray]:
    """A read-only view of each row of a list column whose items have the given shape."""
    lists = chunk.storage if isinstance(chunk, pa.ExtensionArray) else chunk
    leaf = lists.flatten()
    for _ in shape:
        leaf = leaf.flatten()
    items = leaf.to_numpy().reshape(-1, *shape)
    offsets = lists.offsets.to_numpy()
    return np.split(items, offsets[1:-1] - offsets[0]) if len(lists) else []


def _group(items: pa.Array, lengths: Iterable[int]) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.cumsum([0, *lengths], dtype=np.int32), items)
