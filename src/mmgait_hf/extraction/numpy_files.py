"""NumPy files, without pickles."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from mmgait_hf.data.images import MAX_IMAGE_PIXELS
from mmgait_hf.data.listing import check_size
from mmgait_hf.errors import MMGaitError

NUMPY_SUFFIXES = (".npy", ".npz")
MAX_NPZ_BYTES = 1 << 30
MAX_FRAMES = 1_000_000
MAX_ROW_VALUES = 4 * MAX_IMAGE_PIXELS
"""Of an array that is one frame or one table."""


def load_array(path: Path, max_npz_bytes: int = MAX_NPZ_BYTES, key: str | None = None) -> np.ndarray:
    """The one array in a file, or that of a ``key``. A ``.npy`` is mapped, so only its frames have a limit."""
    array = _open(path, max_npz_bytes, key)
    _check_shape(array.shape, len(array.dtype.names or ()) or 1)
    return array


def is_sequence(path: Path) -> bool:
    """Whether a file holds many frames, rather than one of two dimensions."""
    try:
        return _has_frames(_open(path, MAX_NPZ_BYTES, None).shape)
    except MMGaitError:
        return False


def array_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each array of an ``.npz``, from the headers alone."""
    shapes = {}
    with _reading():
        archive = _archive(path)
        for member in archive.infolist():
            _check_compression(member)
            with archive.open(member) as content:
                is_first_version = np.lib.format.read_magic(content) == (1, 0)
                read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
                shapes[member.filename.removesuffix(".npy")] = read(content)[0]
    return shapes


def recording_keys(path: Path) -> tuple[list[str], list[str]]:
    """The keys of an ``.npz`` that is a folder of recordings, and its other keys. Two empty lists for any other file.

    Arrays of different kinds, such as ``keypoints`` and ``scores``, are one recording, unless their keys are paths.
    """
    try:
        shapes = array_shapes(path) if path.suffix.lower() == ".npz" else {}
    except MMGaitError:
        return [], []
    keys = [key for key, shape in shapes.items() if _has_frames(shape)]
    kinds = {(len(shape), shape[-1:]) for shape in shapes.values()}
    if any("/" in key for key in keys) or (len(keys) > 1 and len(kinds) == 1):
        return keys, sorted(shapes.keys() - keys)
    return [], []


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except MMGaitError:
        raise
    except OSError as error:
        raise MMGaitError(f"cannot be read ({error.strerror or error})") from error
    except Exception as error:  # the header is Python source, and the zip has decompressors of its own
        raise MMGaitError("is damaged, or holds Python objects. Save a plain array of numbers") from error


def _open(path: Path, max_npz_bytes: int, key: str | None) -> np.ndarray:
    with _reading():
        if key is not None:
            loaded = _read_member(archive := _archive(path), archive.getinfo(f"{key}.npy"), max_npz_bytes)
        elif not isinstance(loaded := np.load(path, mmap_mode="r"), np.ndarray):
            with loaded:
                if len(names := list(loaded)) != 1:
                    raise MMGaitError(f"holds the arrays {names[:20]}. Save the one to read by itself")
                loaded = _read_member(loaded.zip, loaded.zip.infolist()[0], max_npz_bytes)
    if loaded.dtype.kind not in "uifb" and not loaded.dtype.names:
        raise MMGaitError(f"holds {loaded.dtype} values, but needs numbers")
    return loaded


def _archive(path: Path) -> ZipFile:
    """Opening reads the list of all keys, so the last archive stays open. A forked worker needs its own position."""
    status = path.stat()
    return _open_archive(path, (status.st_ino, status.st_size, status.st_mtime_ns, os.getpid()))


@lru_cache(maxsize=1)
def _open_archive(path: Path, version: object) -> ZipFile:
    return ZipFile(path)


def _read_member(archive: ZipFile, member: ZipInfo, max_bytes: int) -> np.ndarray:
    check_size(member.file_size, max_bytes)
    _check_compression(member)
    with archive.open(member) as content:
        array = np.lib.format.read_array(content)
        if content.read(1):  # the checksum is compared only at the end
            raise ValueError("it is longer than its header says")
    return array


def _check_compression(member: ZipInfo) -> None:
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # the others unpack past a declared size
        raise MMGaitError("is compressed in a way that NumPy does not write. Save it with numpy.savez_compressed")


def _has_frames(shape: tuple[int, ...]) -> bool:
    return len(shape) > 2 and shape[2:] != (1,)


def _check_shape(shape: tuple[int, ...], fields: int) -> None:
    sides = [side or 1 for side in shape]  # an empty array takes no bytes, however many frames it claims
    if not _has_frames(shape):
        if math.prod(sides) * fields > MAX_ROW_VALUES:
            raise MMGaitError(f"has shape {shape}, over the limit of {MAX_ROW_VALUES:,} numbers")
    elif sides[0] > MAX_FRAMES or math.prod(sides[1:]) * fields > MAX_IMAGE_PIXELS:
        raise MMGaitError(
            f"has shape {shape}, over the limit of {MAX_FRAMES:,} frames of {MAX_IMAGE_PIXELS:,} numbers each"
        )
