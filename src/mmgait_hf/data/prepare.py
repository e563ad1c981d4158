"""Turning the MMGait release, an OpenGait tree or folders of silhouettes into a dataset folder."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import xxhash
from pydantic import ValidationError
from tqdm import tqdm

from mmgait_hf.data.archives import ARCHIVE_SUFFIX, JOIN_ADVICE, SPLIT_SUFFIX, Archives
from mmgait_hf.data.listing import File, disk_file, list_files
from mmgait_hf.data.output import Output
from mmgait_hf.data.partition import Partition, first_people, match_people, parse_partition
from mmgait_hf.data.recordings import StreamScale
from mmgait_hf.data.summary import Note, Summary, describe, printable
from mmgait_hf.data.tree import RELEASE_PATTERN, Pattern, Selection, Tree, find_walks
from mmgait_hf.data.walk_reader import WalkReader
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.errors import MMGaitError, invalid_settings, unknown_name
from mmgait_hf.files import needing_room
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import FRAME_SIZE
from mmgait_hf.sensors.space import Axis, Units

SOURCE_FILE = "data_source.json"
PARTITION_FILE = "partition.json"
MAX_JSON_BYTES = 16 << 20
FRAME_SIZES = range(8, 513)


def prepare(
    source: str | Path,
    folder: str | Path,
    *,
    partition: str | Path | None = None,
    train_subjects: int | None = None,
    modalities: Sequence[str] = (),
    pattern: str = RELEASE_PATTERN,
    description: str | None = None,
    float_max: float | None = None,
    units: Units = "m",
    up: Axis = "z",
    frame_size: int = FRAME_SIZE,
    workers: int | None = None,
    overwrite: bool = False,
) -> Summary:
    """Convert ``source``, a folder or an archive, into the dataset ``folder``. This is `mmgait prepare`."""
    source, folder = Path(source).expanduser(), Path(folder).expanduser()
    if partition is not None and train_subjects is not None:
        raise MMGaitError("--partition and --train-subjects both choose the split. Give only one.")
    stated = _stated_scale(float_max, units, up, frame_size)
    layout, selection = Pattern(pattern), Selection(modalities)
    notes: list[Note] = []
    people = None if partition is None else _read_partition(Path(partition).expanduser(), notes)
    source_name = printable(source.resolve().name)

    files, files_digest = _scan(source, folder, notes)
    listed = [sorted(names) for names in (people or {}).values()]
    settings: tuple[object, ...] = (
        listed,
        train_subjects,
        sorted(selection.globs.items()),
        layout.text,
        description,
        float_max,
    )
    if stated != StreamScale(float_max, frame_size=FRAME_SIZE):  # so that a folder of 0.2.0 stays up to date
        settings += stated
    fingerprint = xxhash.xxh3_128_hexdigest(ascii((source_name, files_digest, settings)).encode())
    if finished := Output(folder, fingerprint, overwrite).check():  # before any archive is unpacked
        return finished

    def is_wanted(name: str) -> bool:
        return name.endswith((SOURCE_FILE, PARTITION_FILE)) or selection.may_need(name)

    disk = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.is_dir())
    with needing_room(folder, "Nothing has changed"), tempfile.TemporaryFile(dir=disk) as spool:
        files = _open_archives(files, Archives(is_wanted, spool, notes), is_source=source.is_file())
        declared, own_partition = _take(files, SOURCE_FILE), _take(files, PARTITION_FILE)
        tree = find_walks(files, layout, selection, notes)
        if not tree:
            raise MMGaitError("\n".join([f"No walk was found in {source}.", *describe(notes), _expected(layout)]))
        subjects = {walk.subject for walk in tree}
        people = people or _default_partition(subjects, train_subjects, own_partition, notes)
        people = match_people(people, subjects, notes)
        splits = {split: [walk for walk in tree if walk.subject in names] for split, names in people.items()}
        origin = _origin(declared, source_name, description)
        if declared and origin.kind == "simulated":
            kept = {walk: tree[walk] for walks in splits.values() for walk in walks}
            if others := _unsimulated(kept, declared, own_partition):
                reason = f"labels from simulated to recorded: {SOURCE_FILE} does not cover these people"
                notes += [Note("changed", reason, subject, declared.name) for subject in others]
                mixed = printable(f"{description or source_name}, which also holds simulated walks")
                origin = DataSource(kind="recorded", description=mixed)
        return write_dataset(
            folder,
            splits,
            WalkReader(tree, stated),
            source=origin,
            fingerprint=fingerprint,
            workers=workers,
            overwrite=overwrite,
            notes=notes,
            advice=_expected(layout),
        )


def _stated_scale(float_max: float | None, units: Units, up: Axis, frame_size: int) -> StreamScale:
    if float_max is not None and not 0 < float_max < float("inf"):
        raise MMGaitError(f"--float-max is {float_max}, but must be the value of white, usually 1 or 255.")
    if frame_size not in FRAME_SIZES:
        raise MMGaitError(f"--frame-size is {frame_size}, but must be {FRAME_SIZES[0]} to {FRAME_SIZES[-1]} pixels.")
    for option, value, valid in (("--units", units, get_args(Units)), ("--up", up, get_args(Axis))):
        if value not in valid:
            raise unknown_name(option, value, valid)
    return StreamScale(float_max, units, up, frame_size)


def _scan(source: Path, folder: Path, notes: list[Note]) -> tuple[list[File], str]:
    """The files on disk, and a digest that changes when any of them does."""
    if source.is_dir():
        if source.resolve() == folder.resolve():
            raise MMGaitError(f"{folder} is both the source and the output. Name a new folder as the output.")
        found = list_files(source, folder, notes)
    elif source.is_file() and ARCHIVE_SUFFIX.search(source.name):
        status = source.stat()
        found = iter([(disk_file(source.name, str(source), status.st_size), status.st_mtime_ns)])
    elif source.is_file() and SPLIT_SUFFIX.search(source.name):
        raise MMGaitError(f"The source {source} is one part of a split archive. {JOIN_ADVICE}.")
    else:
        problem = "is neither a folder nor a tar or zip archive" if source.exists() else "does not exist"
        raise MMGaitError(f"The source {source} {problem}. Name the folder or archive that holds one folder a person.")
    files, digest = [], xxhash.xxh3_128()
    for file, changed in tqdm(found, "Listing", unit="file", leave=False, disable=None):
        files.append(file)
        digest.update(f"{file.name}\0{file.size}\0{changed}\0".encode())
    return files, digest.hexdigest()


def _open_archives(files: list[File], archives: Archives, is_source: bool) -> list[File]:
    """Put each archive's members in its place. Inside a source folder, an archive stands for a folder of its name."""
    opened = []
    for file in files:
        if SPLIT_SUFFIX.search(file.name):
            archives.notes.append(Note("skipped", f"parts of split archives. {JOIN_ADVICE}", file.name))
            continue
        if not ARCHIVE_SUFFIX.search(file.name):
            opened.append(file)
            continue
        for member in archives.members(file, "" if is_source else ARCHIVE_SUFFIX.sub("/", file.name)):
            if ARCHIVE_SUFFIX.search(member.name):
                archives.notes.append(Note("skipped", "archives inside an archive; unpack the outer one", member.name))
            else:
                opened.append(member)
    return opened


def _take(files: list[File], base_name: str) -> File | None:
    """Remove the topmost file of that name from ``files``, and return it."""
    named = (file for file in files if file.base_name == base_name)
    if topmost := min(named, key=lambda file: file.name.count("/"), default=None):
        files.remove(topmost)
    return topmost


def _origin(declared: File | None, source_name: str, description: str | None) -> DataSource:
    """What the tree says of itself comes first, so that simulated data stays labelled."""
    origin = DataSource(kind="recorded", description=source_name)
    if declared:
        try:
            origin = DataSource.model_validate_json(_read_json(declared))
        except ValidationError as error:
            raise invalid_settings(declared.name, error) from error
    return DataSource(kind=origin.kind, description=printable(description or origin.description))


def _unsimulated(tree: Tree, declared: File, own_partition: File | None) -> list[str]:
    """The people who may be real: their files lie outside the simulator's folder, or its partition omits them."""
    inside = declared.name.removesuffix(SOURCE_FILE)
    others = {
        walk.subject
        for walk, streams in tree.items()
        if not all(files[0].name.startswith(inside) for files in streams.values())
    }
    if own_partition and own_partition.folder == declared.folder:
        listed = set().union(*parse_partition(_read_json(own_partition), own_partition.name).values())
        others |= {walk.subject for walk in tree} - listed
    return sorted(others)


def _read_partition(path: Path, notes: list[Note]) -> Partition:
    if not path.is_file():
        raise MMGaitError(f"The partition {path} is not a file. Name the JSON file that has TRAIN_SET and TEST_SET.")
    file = disk_file(str(path), str(path), path.stat().st_size)
    return parse_partition(_read_json(file), file.name, notes)


def _default_partition(
    subjects: set[str], train_subjects: int | None, own: File | None, notes: list[Note]
) -> Partition:
    if train_subjects is not None:
        return first_people(subjects, train_subjects)
    if own is None:
        raise MMGaitError(
            f"{len(subjects)} people were found, but nothing says which to train on. Give --partition FILE "
            "(for MMGait, the authors' mmgait.json), or --train-subjects N; 0 makes everybody a test person."
        )
    return parse_partition(_read_json(own), own.name, notes)


def _read_json(file: File) -> bytes:
    try:
        return file.read(MAX_JSON_BYTES)
    except MMGaitError as error:
        raise MMGaitError(f"{file.name} {error}.") from error


def _expected(layout: Pattern) -> str:
    return (
        "Expected one of these layouts, in a folder or a tar or zip archive:\n"
        f"  {layout.text}/<stream>.pkl   the MMGait release: rgb_sils.pkl, lidar_points.pkl, ...\n"
        f"  {layout.text}/<any>.pkl      an OpenGait tree; --modality NAME[=GLOB] says which stream\n"
        f"  {layout.text}/<frame>.png    silhouette images\n"
        "For other folder names, give a --pattern such as '{subject}/{view}_{condition}'."
    )
