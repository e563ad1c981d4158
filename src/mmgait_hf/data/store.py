"""Random access to a dataset folder, through the memory-mapped cache of `datasets`."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa

from mmgait_hf.data.columns import row_views, values_column
from mmgait_hf.data.format import MANIFEST, REMEDY, SPLITS, StreamEntry, read_manifest
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.hub.resolve import resolve_folder
from mmgait_hf.modalities import Recording, Stream, Walk, get_stream

QUIET_BELOW_FRAMES = 500_000
"""Filling the cache for a stream with fewer frames is over too soon to need a progress bar."""


class GaitStore:
    """One split of a dataset folder. Forked workers and other ranks share its pages instead of copying them."""

    def __init__(self, folder: str | Path, split: str, streams: Iterable[str] | None = None) -> None:
        self.folder = resolve_folder(folder, "dataset", MANIFEST, REMEDY).resolve()
        if set(str(self.folder)) & set("[*?"):
            raise MMGaitError(f"`datasets` takes the [, * or ? in {self.folder} for a wildcard. Rename that folder.")
        if split not in SPLITS:
            raise unknown_name("split", split, SPLITS)
        manifest = read_manifest(self.folder)
        held = manifest.streams(split)
        if not held:
            raise MMGaitError(
                f"The {split} split of {folder} is empty. Make the dataset again with a --train-subjects or "
                "--partition that leaves people in it."
            )
        self.split = split
        self.source = manifest.source
        self.digest = manifest.digest
        self.streams = held if streams is None else tuple(dict.fromkeys(get_stream(name).name for name in streams))
        if missing := [name for name in self.streams if name not in held]:
            raise MMGaitError(
                f"The {split} split of {folder} has no {', '.join(missing)}. It holds: {', '.join(held)}. "
                "Use a model or recipe for those streams, or make the dataset again with the missing ones."
            )
        self._values: dict[str, dict[Walk, np.ndarray]] = {}
        self._points_per_frame: dict[str, dict[Walk, np.ndarray]] = {}
        for name in self.streams:
            self._map(get_stream(name), manifest.contents[name])
        self.walks: list[Walk] = sorted(set().union(*self._values.values()))

    def has(self, stream: str, walk: Walk) -> bool:
        """Whether the stream is open and was recorded for this walk."""
        return walk in self._values.get(stream, ())

    def length(self, stream: str, walk: Walk) -> int:
        """The number of frames."""
        return len(self._points_per_frame.get(stream, self._values[stream])[walk])

    def read(self, stream: str, walk: Walk) -> Recording:
        """The recording in the form of `as_recording`, as read-only views. Only float64 data is copied."""
        values = self._values[stream][walk]
        if values.dtype == np.float64:
            values = values.astype(np.float32)
            values.flags.writeable = False
        if stream not in self._points_per_frame:
            return values
        ends = self._points_per_frame[stream][walk].cumsum().tolist()
        return [values[start:end] for start, end in pairwise([0, *ends])]

    def __reduce__(self) -> tuple[Any, ...]:
        # A spawned worker maps the files again, instead of receiving a copy of them.
        return type(self), (self.folder, self.split, self.streams)

    def _map(self, stream: Stream, entry: StreamEntry) -> None:
        table = self._load(stream, quiet=sum(counts.frames for counts in entry.splits.values()) < QUIET_BELOW_FRAMES)
        if len(table) != entry.splits[self.split].walks:
            raise self._damaged(stream, f"{len(table)} walks instead of {entry.splits[self.split].walks}")
        walks = list(map(Walk, *(table[name].to_pylist() for name in Walk._fields)))

        def by_walk(column: str, shape: tuple[int, ...] = ()) -> dict[Walk, np.ndarray]:
            views = (view for chunk in table[column].chunks for view in row_views(chunk, shape))
            return dict(zip(walks, views, strict=True))

        self._values[stream.name] = by_walk(values_column(stream), entry.layout.shape)
        if stream.kind == "cloud":
            self._points_per_frame[stream.name] = by_walk("points_per_frame")

    def _load(self, stream: Stream, quiet: bool) -> pa.Table:
        silence = quiet and datasets.is_progress_bar_enabled()
        if silence:
            datasets.disable_progress_bars()
        try:
            dataset = datasets.load_dataset(str(self.folder), stream.name, split=self.split, keep_in_memory=False)
        except (datasets.exceptions.DatasetsError, FileNotFoundError, ValueError) as error:
            cause = error.__cause__ or error
            if isinstance(cause, OSError) and cause.errno and not isinstance(cause, FileNotFoundError):
                raise MMGaitError(
                    f"Could not write {stream.name} to the cache in {datasets.config.HF_DATASETS_CACHE}: {cause}. "
                    "Make room there, or set HF_DATASETS_CACHE to another folder."
                ) from error
            raise self._damaged(stream, str(cause)) from error
        finally:
            if silence:
                datasets.enable_progress_bars()
        return dataset.data.table

    def _damaged(self, stream: Stream, problem: str) -> MMGaitError:
        return MMGaitError(
            f"The {stream.name} files of {self.folder} are damaged or incomplete ({problem}). "
            "Copy the folder again, or make it again with --overwrite."
        )
