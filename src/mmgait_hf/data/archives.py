"""The files inside tar and zip archives. No member's name ever becomes a path, so none can escape."""

import io
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from os import pread
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from mmgait_hf.data.listing import File, is_junk
from mmgait_hf.data.pickles import MAX_PICKLE_BYTES
from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError

ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
MAX_MEMBERS = 5_000_000
MAX_EXPANSION = 1000
"""How many times its own size a compressed tar may unpack to, beyond the size of one largest file."""
MAX_HEADER_BYTES = 1 << 20

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)


class Archives:
    """Lists archives. Zip and plain tar are read in place; a compressed tar has no random access, so the members
    that are wanted are copied to ``spool``, a nameless file that even `kill -9` cannot leave behind."""

    def __init__(self, is_wanted: Callable[[str], bool], spool: IO[bytes], notes: list[Note]) -> None:
        self.is_wanted = is_wanted
        self.spool = spool
        self.notes = notes

    def members(self, archive: File, prefix: str) -> list[File]:
        """The archive's files, named ``prefix`` + their path inside it."""
        read = self._zip if archive.name.lower().endswith(".zip") else self._tar
        try:
            return list(read(archive, prefix))
        except _DAMAGE as error:
            problem = str(error).splitlines()[0].rstrip(":")
            raise MMGaitError(
                f"The archive {archive.name} is damaged or cut short ({problem}). "
                "Copy or download it again, or move it out of the source."
            ) from error
        except OSError as error:
            raise MMGaitError(
                f"Could not unpack {archive.name}: {error}. "
                "It must be intact, and its unpacked size must fit on the output's disk."
            ) from error

    def _zip(self, archive: File, prefix: str) -> Iterator[File]:
        opened = zipfile.ZipFile(_Reopening(Path(archive.address)))
        fetch = partial(_read_from_zip, opened)
        for number, member in enumerate(opened.infolist()):
            _check_limit(archive, number < MAX_MEMBERS, f"has over {MAX_MEMBERS:,} members")
            if member.flag_bits & 1:
                raise MMGaitError(f"The archive {archive.name} needs a password. Unpack it, and prepare the folder.")
            if not member.is_dir() and (name := self._name(prefix, member.filename)):
                yield File(name, member.file_size, fetch, member)

    def _tar(self, archive: File, prefix: str) -> Iterator[File]:
        in_place = partial(_read_span, Path(archive.address))
        allowance = MAX_PICKLE_BYTES + MAX_EXPANSION * archive.size
        seen: dict[str, File] = {}
        with tarfile.open(archive.address, tarinfo=_StrictHeader) as opened:
            is_plain = isinstance(opened.fileobj, io.BufferedReader)
            members = tqdm(iter(opened.next, None), f"Reading {archive.name}", unit="file", leave=False, disable=None)
            for number, member in enumerate(members):
                opened.members.clear()  # type: ignore[attr-defined]  # tarfile keeps every header otherwise
                _check_limit(archive, number < MAX_MEMBERS, f"has over {MAX_MEMBERS:,} members")
                _check_limit(archive, opened.offset <= allowance, f"unpacks to over {MAX_EXPANSION} times its size")
                if member.isdir() or not (name := self._name(prefix, member.name)):
                    continue
                if member.islnk() and member.linkname in seen:
                    file = seen[member.linkname]._replace(name=name)
                elif not member.isfile():
                    self.notes.append(Note("skipped", "links and special files in archives", name))
                    continue
                elif is_plain and not member.issparse():
                    file = File(name, member.size, in_place, member.offset_data)
                elif not self.is_wanted(name):
                    yield File(name, member.size, _not_unpacked, None)
                    continue
                else:
                    too_large = f"holds {name}, which is over the limit of {MAX_PICKLE_BYTES >> 20} MiB"
                    _check_limit(archive, member.size <= MAX_PICKLE_BYTES, too_large)
                    file = File(name, member.size, self._read_spooled, self._copy_to_spool(opened.extractfile(member)))
                seen[member.name] = file
                yield file
            opened.fileobj.read(MAX_HEADER_BYTES)  # compression checks its sum only on reaching the end

    def _name(self, prefix: str, inner: str) -> str | None:
        parts = [part for part in printable(inner.replace("\\", "/")).split("/") if part not in ("", ".")]
        if ".." in parts:
            self.notes.append(Note("skipped", "archive members that point outside their folder", printable(inner)))
        return None if any(map(is_junk, parts)) or not parts else prefix + "/".join(parts)

    def _copy_to_spool(self, content: Any) -> int:
        offset = self.spool.tell()
        shutil.copyfileobj(content, self.spool)
        self.spool.flush()
        return offset

    def _read_spooled(self, offset: int, size: int) -> bytes:
        return pread(self.spool.fileno(), size, offset)


def _check_limit(archive: File, is_within: bool, excess: str) -> None:
    if not is_within:
        raise MMGaitError(f"The archive {archive.name} {excess}. If you trust it, unpack it and prepare the folder.")


def _not_unpacked(address: None, size: int) -> bytes:
    raise MMGaitError("was not unpacked")


def _read_span(path: Path, offset: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def _read_from_zip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, size: int) -> bytes:
    try:
        with archive.open(member) as content:
            return content.read(size)
    except _DAMAGE as error:
        raise MMGaitError(f"is damaged in its archive ({error})") from error


class _Reopening(io.RawIOBase):
    """A file with no descriptor: forked workers would share its position, and a thousand zips would run out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + (self.path.stat().st_size if whence == io.SEEK_END else whence * self.position)
        if self.position < 0:
            raise OSError("the file is too short")
        return self.position

    def read(self, size: int = -1) -> bytes:
        content = _read_span(self.path, self.position, size)
        self.position += len(content)
        return content


class _StrictHeader(tarfile.TarInfo):
    """By itself, tarfile takes a missing or damaged header for the end, and reads a header of any size."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from error

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if not self.isfile() and self.size > MAX_HEADER_BYTES:
            raise tarfile.ReadError("oversized header")
        return super()._proc_member(archive)  # type: ignore[misc]
