"""The files inside tar and zip archives. No member's name ever becomes a path, so none can escape."""

import io
import marshal
import mmap
import re
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from tqdm import tqdm

from mmgait_hf.data.listing import File, is_junk
from mmgait_hf.data.pickles import MAX_PICKLE_BYTES
from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.files import needing_room

ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
SPLIT_SUFFIX = re.compile(r"\.(z\d\d+|(zip|tar|tgz|gz|bz2|xz)[._-](part[._-]?)?(\d+|a[a-z]))$", re.IGNORECASE)
JOIN_ADVICE = "Join the parts first: with `cat`, in order, or .z01 parts with `zip -s 0 NAME.zip --out whole.zip`"
MAX_MEMBERS = 5_000_000
FREE_MEMBERS, LEAST_MEMBER_BYTES = 50_000, 32
"""Real files take room even when compressed, so a small archive of very many members holds no data."""
MAX_EXPANSION = 1000
"""How many times its own size an archive may unpack to, beyond the size of one largest file."""
MAX_HEADER_BYTES = 1 << 20
MAX_NAME_LENGTH = 4096
MAX_ZIP_INDEX_BYTES = 1 << 30

_READ_STEPS = {zipfile.ZIP_BZIP2: 64, zipfile.ZIP_LZMA: 4096}
"""For these methods zipfile unpacks all that it reads, whatever size a member declares: 40 bytes can give 45 MB."""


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
            with needing_room(f"the unpacked {archive.name} beside the output", "Nothing has changed"):
                return list(read(archive, prefix))
        except MMGaitError:
            raise
        except PermissionError as error:
            raise MMGaitError(f"The archive {archive.name} cannot be read ({error.strerror}).") from error
        except Exception as error:  # each format and each decompressor has its own ways to fail
            raise MMGaitError(
                f"The archive {archive.name} is damaged or cut short ({_problem(error)}). "
                "Copy or download it again, or move it out of the source."
            ) from error

    def _zip(self, archive: File, prefix: str) -> Iterator[File]:
        opened, unpacked = _open_zip(archive), 0
        fetch = partial(_read_from_zip, opened)
        for packed in _take_index(opened):
            member = _unpack(packed)
            if member.flag_bits & 1:
                raise MMGaitError(f"The archive {archive.name} needs a password. Unpack it, and prepare the folder.")
            if member.is_dir() or not (name := self._name(prefix, member.filename)):
                if member.file_size:  # opening compares its two copies of the name: damage could have hidden it
                    opened.open(member).close()
                continue
            if stat.S_ISLNK(member.external_attr >> 16):
                self._skip_link(name)
                continue
            if member.file_size <= MAX_PICKLE_BYTES:  # a larger one is never read
                _check_expansion(archive, unpacked := unpacked + member.file_size)
            yield File(name, member.file_size, fetch, packed)

    def _tar(self, archive: File, prefix: str) -> Iterator[File]:
        in_place = partial(_read_span, Path(archive.address))
        seen: dict[str, File] = {}
        unstored = 0  # the bytes of hard links and of holes, which take no room in the tar
        with tarfile.open(archive.address, tarinfo=_StrictHeader) as opened:
            is_plain = isinstance(opened.fileobj, io.BufferedReader)
            members = tqdm(iter(opened.next, None), f"Reading {archive.name}", unit="file", leave=False, disable=None)
            for count, member in enumerate(members, 1):
                opened.members.clear()  # type: ignore[attr-defined]  # tarfile keeps every header otherwise
                _check_members(archive, count)
                _check_expansion(archive, opened.offset + unstored)
                if member.isdir() or not (name := self._name(prefix, member.name)):
                    continue
                if member.islnk() and member.linkname in seen:
                    file = seen[member.linkname]._replace(name=name)
                elif not member.isfile():
                    self._skip_link(name)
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
                unstored += file.size * (member.islnk() or member.issparse())
                seen[member.name] = file
                yield file
            # Compression checks its sum only on reaching the end, and tarfile takes any blank block for the end.
            if opened.fileobj.read(MAX_HEADER_BYTES).strip(b"\0"):
                raise tarfile.ReadError("it goes on after a mark of its end")

    def _skip_link(self, name: str) -> None:
        self.notes.append(Note("skipped", "links and special files in archives", name))

    def _name(self, prefix: str, inner: str) -> str | None:
        if len(inner) > MAX_NAME_LENGTH:
            raise ValueError(f"a name has over {MAX_NAME_LENGTH:,} characters")
        parts = [part for part in printable(inner.replace("\\", "/")).split("/") if part not in ("", ".")]
        if ".." in parts:
            self.notes.append(Note("skipped", "archive members that point outside their folder", printable(inner)))
        return None if any(map(is_junk, parts)) or not parts else prefix + "/".join(parts)

    def _copy_to_spool(self, content: Any) -> int:
        offset = self.spool.seek(0, io.SEEK_END)
        shutil.copyfileobj(content, self.spool)
        self.spool.flush()
        return offset

    def _read_spooled(self, offset: int, size: int) -> bytes:
        """Mapped, since forked workers share the file's position."""
        if not size:
            return b""
        skip = offset % mmap.ALLOCATIONGRANULARITY
        with mmap.mmap(self.spool.fileno(), skip + size, offset=offset - skip, access=mmap.ACCESS_READ) as mapped:
            return mapped[skip:]


def _check_members(archive: File, count: int) -> None:
    most = min(MAX_MEMBERS, FREE_MEMBERS + archive.size // LEAST_MEMBER_BYTES)
    _check_limit(archive, count <= most, f"has over {most:,} members, the limit for its size")


def _check_expansion(archive: File, unpacked: int) -> None:
    is_within = unpacked <= MAX_PICKLE_BYTES + MAX_EXPANSION * archive.size
    _check_limit(archive, is_within, f"unpacks to over {MAX_EXPANSION} times its size")


def _check_limit(archive: File, is_within: bool, excess: str) -> None:
    if not is_within:
        raise MMGaitError(f"The archive {archive.name} {excess}. If you trust it, unpack it and prepare the folder.")


def _not_unpacked(address: None, size: int) -> bytes:
    raise MMGaitError("was not unpacked")


def _read_span(path: Path, offset: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def _open_zip(archive: File) -> zipfile.ZipFile:
    """zipfile reads the whole index at once and never counts it, so its closing record is checked first."""
    file = _Reopening(Path(archive.address))
    if not (end := zipfile._EndRecData(file)):  # type: ignore[attr-defined]
        raise zipfile.BadZipFile("it has no index")
    _, part, _, _, count, index_bytes, *_ = end
    if part:
        raise MMGaitError(f"{archive.name} is the last part of a split archive. {JOIN_ADVICE}.")
    _check_members(archive, count)
    _check_limit(archive, index_bytes <= MAX_ZIP_INDEX_BYTES, f"has an index of over {MAX_ZIP_INDEX_BYTES >> 20:,} MiB")
    opened = zipfile.ZipFile(file)
    _check_members(archive, found := len(opened.infolist()))
    if (found - count) % 2**16:  # some programs let the count wrap round
        raise zipfile.BadZipFile(f"its index lists {found:,} of {count:,} members")
    return opened


def _take_index(archive: zipfile.ZipFile) -> list[bytes]:
    """As objects, a release's members take hundreds of megabytes, which workers copy as they touch them."""
    index = [marshal.dumps([getattr(member, field, None) for field in member.__slots__]) for member in archive.filelist]
    archive.filelist, archive.NameToInfo = [], {}
    return index


def _unpack(packed: bytes) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo()
    for field, value in zip(member.__slots__, marshal.loads(packed), strict=True):
        setattr(member, field, value)
    return member


def _read_from_zip(archive: zipfile.ZipFile, packed: bytes, size: int) -> bytes:
    member = _unpack(packed)
    try:
        with archive.open(member) as content:
            step = content.MIN_READ_SIZE = _READ_STEPS.get(member.compress_type, 1 << 20)  # type: ignore[attr-defined]
            shutil.copyfileobj(content, unpacked := io.BytesIO(), step)
            return unpacked.getvalue()
    except Exception as error:
        raise MMGaitError(f"is damaged in its archive ({_problem(error)})") from error


def _problem(error: Exception) -> str:
    return printable(str(error).partition("\n")[0].rstrip(":")[:200] or type(error).__name__)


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
