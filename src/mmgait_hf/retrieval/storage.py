"""Gallery files: safetensors that only their owner can read, replaced whole and under a lock."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xxhash
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from mmgait_hf.errors import MMGaitError
from mmgait_hf.files import needing_room, with_system_errors
from mmgait_hf.retrieval.calibration import Calibration
from mmgait_hf.retrieval.roster import Entries, Roster, join
from mmgait_hf.settings import Settings

FORMAT_VERSIONS = (1, 2)
"""Version 2 adds a calibration's ``overlap``, and is written only if one has it."""
_HEADER = "mmgait_gallery"
_CHECKSUM = "mmgait_checksum"
"""Optional, and outside the header, so that files with and without it are the same format."""


class _Header(Settings):
    format_version: int
    model_digest: str
    model_name: str
    names: dict[int, str]
    outputs: list[str]
    calibrations: list[Calibration]


def _existing(path: str | Path) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise MMGaitError(f"There is no gallery file at {path}. `mmgait enroll` and `Gallery.save` write one.")
    return path


def read_roster(path: str | Path) -> Roster:
    path = _existing(path)
    path.open("rb").close()  # safetensors reports a file that may not be read as missing
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            content = json.loads(metadata[_HEADER])
            if (version := content["format_version"]) not in FORMAT_VERSIONS:
                raise MMGaitError(
                    f"The gallery {path} has format version {version!r}, but this mmgait-hf reads versions "
                    "1 and 2. Install the version that wrote it."
                )
            header = _Header.model_validate(content)
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
        if metadata.get(_CHECKSUM) not in (None, _checksum(metadata[_HEADER], tensors)):
            raise ValueError("the checksum differs")
        roster = Roster(header.model_digest, header.model_name)
        roster.meet(header.names)
        roster.removed, roster.calibrations = set(tensors["removed"].tolist()), header.calibrations
        for output in header.outputs:
            roster.add(output, Entries(*(tensors[f"{output}/{column}"] for column in Entries._fields)))
    except MMGaitError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MMGaitError(f"{path} is not a gallery, or is damaged. It is unchanged: name another file.") from error
    return roster


def write_roster(roster: Roster, path: Path) -> None:
    """Call it within `locked`."""
    header = _Header(
        format_version=2 if any(calibration.overlap for calibration in roster.calibrations) else 1,
        model_digest=roster.model_digest,
        model_name=roster.model_name,
        names=roster.names,
        outputs=list(roster.blocks),
        calibrations=roster.calibrations,
    )
    tensors = {"removed": np.array(sorted(roster.removed), np.int64)}
    for output, blocks in roster.blocks.items():
        tensors |= {f"{output}/{column}": values for column, values in join(blocks)._asdict().items()}
    text = header.model_dump_json(exclude_none=True)
    write_private(path, tensors, {_HEADER: text, _CHECKSUM: _checksum(text, tensors)})


def _checksum(header: str, tensors: Mapping[str, np.ndarray]) -> str:
    """A flipped bit in a name or an embedding would otherwise name the wrong person."""
    digest = xxhash.xxh3_64(header.encode())
    for name, values in sorted(tensors.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode())
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def remove_people(path: str | Path, names: list[str]) -> Roster:
    """Remove people from a file, all or none of them, without its model."""
    with locked(_existing(path)) as target:
        roster = read_roster(target)
        for name in dict.fromkeys(names):
            roster.remove(name)
        write_roster(roster, target)
    return roster


@contextmanager
def locked(path: str | Path) -> Iterator[Path]:
    """Keep other writers out. Yields the file itself, so that a link to it is followed rather than replaced."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise MMGaitError(f"{path} is a folder. Name a file, such as {Path(path, 'gallery.safetensors')}.")
    with needing_room(path, "It is unchanged"):
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            yield target


def write_private(path: Path, tensors: Mapping[str, np.ndarray], metadata: dict[str, str]) -> None:
    """Replace ``path`` in one step. The next write clears whatever a killed one left, removed people included."""
    scratch = path.with_name(f".{path.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    draft = scratch / path.name
    try:
        with with_system_errors(path):
            save_file(dict(tensors), draft, metadata)
        draft.chmod(0o600)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(scratch)
