"""The files under a source folder."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError

JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


class File(NamedTuple):
    """A file on disk or in an archive."""

    name: str
    """Its path from the source, with forward slashes. Only ever matched and shown, never opened."""
    size: int
    fetch: Callable[[Any, int], bytes]
    """Called with the address and the size."""
    address: Any

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    def read(self, limit: int) -> bytes:
        check_size(self.size, limit)
        try:
            return self.fetch(self.address, self.size)
        except OSError as error:
            raise MMGaitError(f"cannot be read ({error.strerror or error})") from error


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise MMGaitError(f"takes {-(-size >> 20):,} MiB, over the limit of {limit >> 20:,} MiB")


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden, or was left by an operating system."""
    return name.startswith(".") or name.lower() in JUNK


def disk_file(name: str, path: str, size: int) -> File:
    return File(printable(name), size, _read_from_disk, path)


def list_files(source: Path, exclude: Path, notes: list[Note]) -> Iterator[tuple[File, int]]:
    """Each file under ``source`` with its time of change, in a fixed order. Links are followed, but not in circles."""

    def visit(folder: str, prefix: str, closed: set[str]) -> Iterator[tuple[File, int]]:
        with os.scandir(folder) as entries:
            children = sorted(entries, key=lambda entry: entry.name)
        for child in children:
            if is_junk(child.name):
                continue
            try:
                status = child.stat()
                if child.is_file():
                    yield disk_file(prefix + child.name, child.path, status.st_size), status.st_mtime_ns
                # By its path, since on Windows a listing gives every folder the inode 0.
                elif child.is_dir() and (real := os.path.realpath(child.path)) not in closed:
                    yield from visit(child.path, f"{prefix}{child.name}/", closed | {real})
            except OSError as error:
                where = printable(prefix + child.name)
                notes.append(Note("skipped", "unreadable files or folders", where, error.strerror or ""))

    return visit(str(source), "", {os.path.realpath(source), os.path.realpath(exclude)})


def _read_from_disk(path: str, size: int) -> bytes:
    return Path(path).read_bytes()
