"""Reading the user's settings files, and writing results that appear whole or not at all."""

import errno
import glob
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from safetensors import SafetensorError

from mmgait_hf.errors import DiskFullError, MMGaitError


def read_yaml(path: Path, what: str, *, strings_only: bool = False, last_wins: bool = False) -> dict[str, Any]:
    """Read a YAML mapping. With ``strings_only`` every scalar stays as typed, so ``010`` keeps its zeros.

    A repeated key is an error, unless the ``last_wins``, as it does for files that other programs read first.
    """
    if not path.is_file():
        raise MMGaitError(f"The {what} {path} is not a file.")
    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader if strings_only else yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise MMGaitError(f"The {what} {path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        found = "is empty" if content is None else f"holds {str(content)[:60]!r}"
        raise MMGaitError(f"The {what} {path} must hold `key: value` lines, but {found}.")
    if not last_wins:
        _refuse_repeats(yaml.compose(path.read_bytes(), yaml.BaseLoader), f"The {what} {path}", set())
    return content


def _refuse_repeats(node: yaml.Node | None, file: str, visited: set[int]) -> None:
    if not isinstance(node, yaml.MappingNode) or id(node) in visited:
        return
    visited.add(id(node))
    keys = set()
    for key, value in node.value:
        if key.value in keys:
            raise MMGaitError(f"{file} repeats {key.value!r} on line {key.start_mark.line + 1}. Merge the two.")
        keys.add(key.value)
        _refuse_repeats(value, file, visited)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or a new folder to; it becomes ``target`` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    remove(draft)  # in a container, a killed run had the same process id
    try:
        yield draft
        if draft.is_dir() and target.is_dir():
            target.rmdir()  # Windows does not replace a folder, even an empty one
        draft.replace(target)
    finally:
        remove(draft)


def remove_drafts(target: Path) -> None:
    """Remove what killed runs left of `atomic` writes to ``target``. Call it under a lock that keeps writers out."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        if draft.name[len(target.name) + 2 : -len(".partial")].isdigit():
            remove(draft)


def remove(path: Path) -> None:
    """Remove a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    """Write a UTF-8 file atomically."""
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_unless_taken(target: Path, content: bytes, overwrite: bool) -> bool:
    """Write a file atomically, and say whether it now has this content. Other content stays, unless ``overwrite``."""
    if target.exists() and not overwrite:
        return target.stat().st_size == len(content) and target.read_bytes() == content
    with atomic(target) as draft:
        draft.write_bytes(content)
    return True


@contextmanager
def with_system_errors(target: Path) -> Iterator[None]:
    """Raise an `OSError` where safetensors fails to write: it gives the system's error only as text."""
    try:
        yield
    except SafetensorError as error:
        if not (code := re.search(r"os error (\d+)", str(error))):
            raise
        raise OSError(int(code[1]), os.strerror(int(code[1])), str(target)) from error


@contextmanager
def needing_room(target: object, kept: str) -> Iterator[None]:
    """Explain a full disk or quota. ``kept`` tells the user what survives, such as "Finished work is kept"."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DiskFullError(
            f"There is no room left to write {target} ({os.strerror(error.errno)}). {kept}: "
            "make room, then run the same command again."
        ) from error
