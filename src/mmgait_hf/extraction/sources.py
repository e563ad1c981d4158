"""Which files make up each recording, and which walk a recording's name spells."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

import numpy as np

from mmgait_hf.data.frame_names import natural_order
from mmgait_hf.data.listing import File, disk_file, list_files
from mmgait_hf.data.summary import Note, printable
from mmgait_hf.data.tree import RELEASE_PATTERN, Pattern
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.numpy_files import MAX_NPZ_BYTES, load_array, recording_keys
from mmgait_hf.modalities import Walk

Role = Literal["recording", "frame", "either"] | None
"""What one file is to a sensor. Three poses are "either": three frames, or one frame of three people."""

_FEWEST_FILES = 10
"""A folder with this many files that could be frames, and with few others, is one recording."""
_USUAL_PATTERNS = ("{subject}", "{subject}/{condition}", RELEASE_PATTERN, RELEASE_PATTERN + "/*")


@dataclass(frozen=True)
class Source:
    """One recording: a file, a folder with a file for each frame, or one of the arrays of an ``.npz``."""

    name: str
    """Its path from the top folder, without a suffix."""
    path: Path
    files: Sequence[File]
    start: float = 0.0
    """Seconds on the shared clock."""
    depth: "Source | None" = None
    key: str | None = None
    """Of its array, in an ``.npz`` that holds many recordings."""

    @property
    def is_folder(self) -> bool:
        return self.path != Path(self.files[0].address)

    @property
    def label(self) -> str:
        """Its name in a message."""
        return self.name if self.is_folder or self.key is not None else self.name + self.path.suffix

    def array(self, max_npz_bytes: int = MAX_NPZ_BYTES) -> np.ndarray:
        """The content of a recording that is a NumPy array."""
        return load_array(self.path, max_npz_bytes, self.key)

    def only(self, glob: str) -> "Source | None":
        """The recording if its name matches, or else those of its frames whose names do."""
        if fnmatch(self.name, glob) or fnmatch(self.path.name, glob):
            return self
        files = [file for file in self.files if fnmatch(file.base_name, glob) or fnmatch(file.name, glob)]
        return replace(self, files=files) if files else None


def find_sources(
    top: Path, role_of: Callable[[Path], Role], notes: list[Note], exclude: Path | None = None
) -> list[Source]:
    """The recordings at or under ``top``, in natural order."""
    if top.is_file():
        file = disk_file(top.name, str(top), top.stat().st_size)
        return (_arrays(file, "", notes) or [Source(printable(top.stem), top, [file])]) if role_of(top) else []
    if not top.is_dir():
        raise MMGaitError(f"{top} does not exist. Name a recording, or a folder of them.")
    sources, folders = [], defaultdict[str, dict[File, Role]](dict)
    for file, _ in list_files(top, exclude or top, notes):
        role = role_of(Path(file.address))
        if role and (arrays := _arrays(file, f"{_stem(file)}/", notes)):
            sources += arrays
        elif role:
            folders[file.folder][file] = role
    for folder, roles in folders.items():
        sources += _folder_sources(folder or printable(top.resolve().name), roles, notes)
    return sorted(sources, key=lambda source: natural_order(source.name))


def _folder_sources(name: str, roles: dict[File, Role], notes: list[Note]) -> list[Source]:
    """The recordings among the files of one folder. The folder is one itself if it holds frames."""
    frames = [file for file, role in roles.items() if role == "frame"]
    if unclear := [file for file, role in roles.items() if role == "either"]:
        suffixes = {Path(file.name).suffix for file in unclear}
        alike = [file for file, role in roles.items() if role == "frame" or Path(file.name).suffix in suffixes]
        if len(frames) + len(unclear) >= max(_FEWEST_FILES, len(alike) / 2):
            notes.append(Note("assumed", "folders of short files to be one recording, with a file a frame", name))
            frames = alike
    taken = set(frames)
    sources = [Source(_stem(file), Path(file.address), [file]) for file in roles if file not in taken]
    if len(frames) > len(sources):
        frames.sort(key=lambda file: natural_order(file.base_name))
        return [*sources, Source(name, Path(frames[0].address).parent, frames)]
    notes += [Note("skipped", "single frames or damaged files beside recordings", file.name) for file in frames]
    return sources


def _stem(file: File) -> str:
    return file.name.rpartition(".")[0]


def _arrays(file: File, prefix: str, notes: list[Note]) -> list[Source]:
    """The recordings of an ``.npz`` that stands for a folder."""
    path = Path(file.address)
    keys, others = recording_keys(path)
    notes += [Note("skipped", "arrays that hold no frames", file.name, printable(key)) for key in others]
    return [Source(prefix + printable(key), path, [file], key=key) for key in sorted(keys, key=natural_order)]


def only_source(path: Path, role_of: Callable[[Path], Role], expected: str, glob: str = "*") -> Source:
    """The one recording at ``path``."""
    sources = [chosen for source in find_sources(path, role_of, []) if (chosen := source.only(glob))]
    if len(sources) != 1:
        raise MMGaitError(f"{path} holds {len(sources)} recordings, but one is needed: {expected}.")
    return sources[0]


def name_walks(sources: Sequence[Source], pattern: str | None, notes: list[Note]) -> dict[Walk, Source]:
    """Without a pattern, the levels of a name are the subject, the condition and the view."""
    if pattern is None:
        examples = {source.name.count("/"): source.name for source in sources}
        if len(examples) > 1 or max(examples) >= len(_USUAL_PATTERNS):
            raise MMGaitError(
                f"It is unclear which folders name the person in {' and '.join(examples.values())}. "
                "Give a --pattern such as '{subject}/{condition}/{view}/camera'."
            )
        pattern = _USUAL_PATTERNS[max(examples)]
    layout, named = Pattern(pattern), dict[Walk, Source]()
    for source in sources:
        if not (walk := layout.walk_of(source.name)):
            notes.append(Note("skipped", f"recordings outside the layout {layout.text}", source.name))
        elif (other := named.setdefault(check_walk(walk, source.name), source)) is not source:
            raise MMGaitError(
                f"{other.label} and {source.label} are both the walk {walk}. "
                "Give a --pattern that tells them apart, or pick one sensor's files with --only."
            )
    return named


def check_walk(walk: Walk, where: str) -> Walk:
    """Each part of a walk's name becomes one folder."""
    for field, name in zip(Walk._fields, walk, strict=True):
        if not name or name.startswith(".") or set(name) & set("/\\:") or not name.isprintable():
            raise MMGaitError(
                f"{where} has the {field} {name!r}, which must be a name of printable characters, "
                "without /, \\, : or a first dot."
            )
    return walk
