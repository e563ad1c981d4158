"""Random access to a dataset folder, through the memory-mapped cache of `datasets`."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from pyarrow.dataset import ParquetFragmentScanOptions

from mmgait_hf.data.cache import cache_files
from mmgait_hf.data.columns import features, row_views, values_column
from mmgait_hf.data.format import SPLITS, Manifest, locate_dataset, read_manifest
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.modalities import Recording, Stream, Walk, get_stream
from mmgait_hf.sensors.conventions import detect_conventions, of_streams

QUIET_BELOW_FRAMES = 500_000
"""Filling the cache for a stream with fewer frames is over too soon to need a progress bar."""
SAMPLED_WALKS = 32
_PLAIN_PATH = re.compile(r"([A-Za-z]:)?[\w/\\ .-]+")
"""Has nothing that `datasets` could take for a wildcard or a URL."""


class GaitStore:
    """One split of a dataset. Forked workers and other ranks share its pages instead of copying them.

    Of a Hub id, only this split's files of these streams are downloaded.
    """

    def __init__(self, folder: str | Path, split: str, streams: Iterable[str] | None = None) -> None:
        self._location = locate_dataset(folder)
        self.folder = self._location.path.resolve()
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
        self._location.fetch([manifest.shard_pattern(name, split) for name in self.streams])
        self._values: dict[str, dict[Walk, np.ndarray]] = {}
        self._points_per_frame: dict[str, dict[Walk, np.ndarray]] = {}
        for name in self.streams:
            self._map(get_stream(name), manifest)
        self.walks: list[Walk] = sorted(set().union(*self._values.values()))
        stored = self._detect_conventions() if manifest.format_version == 1 else manifest.conventions
        self.conventions = of_streams(stored, self.streams)
        """How the open streams are drawn, and the order and axes of their joints."""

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
        return type(self), (str(self._location) if self._location.snapshot else self.folder, self.split, self.streams)

    def _detect_conventions(self) -> dict[str, str]:
        """The commonest in a sample of each stream's walks."""
        votes: Counter[tuple[str, str]] = Counter()
        for name, values in self._values.items():
            for walk in list(values.values())[:: -(-len(values) // SAMPLED_WALKS)]:
                votes.update(detect_conventions(name, walk).items())
        return dict(sorted(votes, key=votes.__getitem__))

    def _map(self, stream: Stream, manifest: Manifest) -> None:
        entry = manifest.contents[stream.name]
        table = self._load(stream, manifest)
        if len(table) != entry.splits[self.split].walks:
            raise self._damaged(stream, f"{len(table)} walks instead of {entry.splits[self.split].walks}")
        walks = list(map(Walk, *(table[name].to_pylist() for name in Walk._fields)))

        def by_walk(column: str, shape: tuple[int, ...] = ()) -> dict[Walk, np.ndarray]:
            views = (view for chunk in table[column].chunks for view in row_views(chunk, shape))
            return dict(zip(walks, views, strict=True))

        self._values[stream.name] = by_walk(values_column(stream), entry.layout.shape)
        if stream.kind == "cloud":
            self._points_per_frame[stream.name] = by_walk("points_per_frame")

    def _load(self, stream: Stream, manifest: Manifest) -> pa.Table:
        frames = sum(counts.frames for counts in manifest.contents[stream.name].splits.values())
        silence = frames < QUIET_BELOW_FRAMES and datasets.is_progress_bar_enabled()
        if silence:
            datasets.disable_progress_bars()
        try:
            dataset = self._dataset(stream, manifest)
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

    def _dataset(self, stream: Stream, manifest: Manifest) -> datasets.Dataset:
        if not self._location.snapshot and _PLAIN_PATH.fullmatch(str(self.folder)):
            # This shares its cache with the user's own `load_dataset`. Unless asked, it ignores Parquet's checksums.
            checked = ParquetFragmentScanOptions(page_checksum_verification=True)
            options: dict[str, Any] = {"keep_in_memory": False, "fragment_scan_options": checked}
            return datasets.load_dataset(str(self.folder), stream.name, split=self.split, **options)
        # A snapshot's card would ask for files that were not downloaded. Resolved paths name the content and not the
        # commit, so that editing a card on the Hub does not make everybody fill their cache again.
        shards = sorted(self.folder.glob(manifest.shard_pattern(stream.name, self.split)))
        if not shards:
            raise FileNotFoundError("none was found")
        files = {str(shard.resolve()): shard.stat().st_mtime for shard in shards}
        return cache_files(files, features(stream, manifest.contents[stream.name].layout))

    def _damaged(self, stream: Stream, problem: str) -> MMGaitError:
        remedy = (
            "Remove it from the cache with `hf cache rm`, and if that does not help, tell its owners."
            if self._location.snapshot
            else "Copy the folder again, or make it again with --overwrite."
        )
        return MMGaitError(
            f"The {stream.name} files of {self._location} are damaged or incomplete ({problem}). {remedy}"
        )
