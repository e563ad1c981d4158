"""Which walk and which stream each file of a source belongs to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from mmgait_hf.data.images import IMAGE_SUFFIXES
from mmgait_hf.data.listing import File
from mmgait_hf.data.summary import Note
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.modalities import STREAMS, Walk, get_stream

RELEASE_PATTERN = "{subject}/{condition}/{view}"
UNSTATED = "unknown"
"""The condition or view of a walk whose pattern has none."""
DEFAULT_STREAM = "rgb_sils"
PICKLE_SUFFIXES = (".pkl", ".pickle")

_STREAM_OF_STEM = {stem: name for name, stream in STREAMS.items() for stem in (name, stream.release_name)}

Tree = dict[Walk, dict[str, list[File]]]
"""For each stream of each walk, its one pickle or its images."""


class Pattern:
    """How a walk is spelt by the last folders above its files. Folders further up are ignored."""

    def __init__(self, text: str) -> None:
        self.text = text.replace("\\", "/").strip("/")
        pieces, fields = [], set()
        for index, piece in enumerate(re.split(r"\{([^{}]*)\}", self.text)):
            if index % 2 == 0:
                pieces.append(re.escape(piece).replace(r"\*", "[^/]*"))
            elif piece not in Walk._fields:
                raise unknown_name("--pattern field", piece, Walk._fields)
            else:
                pieces.append(f"(?P={piece})" if piece in fields else f"(?P<{piece}>[^/]+?)")
                fields.add(piece)
        if "subject" not in fields or "}{" in self.text:
            raise MMGaitError(
                f"--pattern {text!r} needs {{subject}}, and something between any two fields, "
                "as in '{subject}/{view}_{condition}'."
            )
        self._regex = re.compile("".join(pieces))

    def walk_of(self, folder: str) -> Walk | None:
        match = self._regex.fullmatch("/".join(folder.split("/")[-self.text.count("/") - 1 :]))
        return match and Walk(*(match.groupdict().get(field, UNSTATED) for field in Walk._fields))


class Selection:
    """The streams asked for, each as ``NAME`` or ``NAME=GLOB``. Without any, all that are named as in the release."""

    def __init__(self, modalities: Sequence[str]) -> None:
        self.globs: dict[str, str] = {}
        for modality in modalities:
            names, _, glob = modality.partition("=")
            for name in names.split(","):
                stream = get_stream(_STREAM_OF_STEM.get(name.strip(), name.strip())).name
                if self.globs.setdefault(stream, glob) != glob:
                    raise MMGaitError(f"--modality names {stream} twice. Give each stream one file name.")

    def may_need(self, name: str) -> bool:
        """Whether a file could be chosen, as far as its own name tells."""
        base_name = name.rpartition("/")[2]
        if not _is_data(base_name):
            return False
        named = _named_stream(base_name)
        return not self.globs or any(
            fnmatchcase(base_name, glob) if glob else named in (None, stream) for stream, glob in self.globs.items()
        )

    def assign(self, files: list[File], has_release_names: bool) -> dict[str, list[File]]:
        """Share out the files of one walk."""
        streams = defaultdict(list)
        bare = [stream for stream, glob in self.globs.items() if not glob]
        if has_release_names:
            for file in files:
                if (stream := _named_stream(file.base_name)) and (stream in bare or not self.globs):
                    streams[stream].append(file)
        elif len(bare) > 1:
            raise MMGaitError(
                f"The files in {files[0].folder} ({_some(files)}) are not named after streams, so it is unclear which "
                f"is {bare[0]} and which {bare[1]}. Pick each with --modality NAME=GLOB."
            )
        elif bare or not self.globs:
            streams[bare[0] if bare else DEFAULT_STREAM] = files
        for stream, glob in self.globs.items():
            if glob and (matches := [file for file in files if fnmatchcase(file.base_name, glob)]):
                streams[stream] = matches
        for stream, chosen in streams.items():
            _check_choice(stream, chosen)
        return dict(streams)


def find_walks(files: Iterable[File], pattern: Pattern, selection: Selection, notes: list[Note]) -> Tree:
    """Sort files into walks and streams. Images count only in a source that has no pickles."""
    folders: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if _is_data(file.base_name):
            folders[file.folder].append(file)
        else:
            notes.append(Note("skipped", "files that are neither pickles nor images", file.name))
    walks: dict[Walk, list[File]] = defaultdict(list)
    for folder, found in folders.items():
        if walk := pattern.walk_of(folder):
            walks[walk] += found
        else:
            reason = f"files outside the layout {pattern.text}"
            notes.append(Note("skipped", reason, found[0].name, amount=len(found)))
    has_pickles = any(is_pickle(file) for found in walks.values() for file in found)
    has_release_names = any(_named_stream(file.base_name) for found in walks.values() for file in found)
    tree: Tree = {}
    unused: dict[str, list[File]] = defaultdict(list)
    for walk, found in walks.items():
        candidates = [file for file in found if is_pickle(file) == has_pickles]
        if candidates and (streams := selection.assign(candidates, has_release_names)):
            tree[walk] = streams
        used = {file.name for chosen in tree.get(walk, {}).values() for file in chosen}
        for file in found:
            if file.name not in used:
                unused[file.base_name if is_pickle(file) else ""].append(file)
    for alike in unused.values():
        notes.append(Note("skipped", "files of no chosen stream", alike[0].name, amount=len(alike)))
    held = {stream for streams in tree.values() for stream in streams}
    if unused and (missing := [stream for stream in selection.globs if stream not in held]):
        raise MMGaitError(
            f"No file was found for --modality {missing[0]}. The walks hold files such as "
            f"{_some([alike[0] for alike in unused.values()])}. Pick one with --modality {missing[0]}=GLOB."
        )
    notes += [Note("skipped", "streams asked for but not found", name) for name in selection.globs if name not in held]
    return tree


def is_pickle(file: File) -> bool:
    return file.name.lower().endswith(PICKLE_SUFFIXES)


def _is_data(base_name: str) -> bool:
    return base_name.lower().endswith(PICKLE_SUFFIXES + IMAGE_SUFFIXES)


def _named_stream(base_name: str) -> str | None:
    stem, dot, suffix = base_name.lower().rpartition(".")
    return _STREAM_OF_STEM.get(stem) if dot + suffix in PICKLE_SUFFIXES else None


def _check_choice(stream: str, files: list[File]) -> None:
    first = files[0]
    repeated = len({file.base_name for file in files}) < len(files)
    if (other := next((file for file in files if file.folder != first.folder), None)) or repeated:
        raise MMGaitError(
            f"{first.name} and {(other or first).name} are both {stream} of the same walk. If one is a copy, as in an "
            "archive beside its unpacked folder, name only one as the source. Otherwise give a --pattern that tells "
            "them apart."
        )
    if is_pickle(first) and len(files) > 1:
        raise MMGaitError(
            f"Several pickles in {first.folder} could be {stream}: {_some(files)}. "
            f"Pick one with --modality '{stream}=GLOB', where GLOB matches one file in each walk."
        )
    if not is_pickle(first) and not STREAMS[stream].is_silhouette:
        raise MMGaitError(
            f"{first.folder} holds images, which are read as silhouettes, not as {stream}. "
            "Use --modality rgb_sils or ir_sils."
        )


def _some(files: list[File], limit: int = 16) -> str:
    return ", ".join(file.base_name for file in files[:limit]) + (", ..." if len(files) > limit else "")
