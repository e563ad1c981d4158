"""What a dataset folder holds: Parquet files under ``data-<digest>/<stream>/``, a card and a manifest."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mmgait_hf.errors import MMGaitError, invalid_settings
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.hub.resolve import Location, locate
from mmgait_hf.sensors.conventions import Conventions

FORMAT_VERSION = 2
SPLITS = ("train", "test")
MANIFEST = "manifest.json"
CARD = "README.md"
SUMMARY = "summary.json"
DATA_PREFIX = "data-"
REMEDY = "Make one with `mmgait prepare` or `mmgait simulate`; if that was interrupted, run the same command again."


class Layout(BaseModel):
    """How the sequences of one stream are stored."""

    model_config = ConfigDict(frozen=True)

    shape: tuple[int, ...]
    """Of one frame, or of one point for clouds."""
    dtype: str
    has_extras: bool = False
    """Whether points came with more columns than x, y and z."""


class Counts(BaseModel):
    """The size of one stream in one split."""

    walks: int
    frames: int


class StreamEntry(BaseModel):
    """One stream of a dataset, with the splits that have it."""

    layout: Layout
    splits: dict[str, Counts]


class Manifest(BaseModel):
    """The table of contents. It is written last, so a folder that has one is finished."""

    format_version: int = FORMAT_VERSION
    source: DataSource
    digest: str = Field(pattern=r"^\w+$")
    """Of the content. It is part of every data path, so that `datasets` never serves an older build from its cache."""
    fingerprint: str
    """Of the job that wrote the folder."""
    people: dict[str, int]
    contents: dict[str, StreamEntry]
    conventions: Conventions = {}
    """The drawing or joint order of each stream that shows one. Version 1 has none: `GaitStore` detects them."""

    @property
    def data_folder(self) -> str:
        return DATA_PREFIX + self.digest

    def shard_pattern(self, stream: str, split: str) -> str:
        """Matches the files of one stream in one split."""
        return f"{self.data_folder}/{stream}/{split}-*.parquet"

    def streams(self, split: str) -> tuple[str, ...]:
        """The streams that have at least one walk in the split."""
        return tuple(name for name, entry in self.contents.items() if split in entry.splits)


def locate_dataset(name: str | Path) -> Location:
    """A finished dataset, by its folder or Hub id."""
    return locate(name, "dataset", MANIFEST, REMEDY)


def read_manifest(folder: str | Path) -> Manifest:
    """Read the manifest of a finished dataset folder or Hub id."""
    path = locate_dataset(folder).path / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        version = content["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise MMGaitError(f"{path} is damaged, or is not the manifest of a gait dataset. {REMEDY}") from error
    if version not in (1, FORMAT_VERSION):
        raise MMGaitError(
            f"{path} has format version {version!r}, but this mmgait-hf reads versions up to {FORMAT_VERSION}. "
            "Prepare the dataset again with --overwrite, or install the version that wrote it."
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise invalid_settings(str(path), error) from error
