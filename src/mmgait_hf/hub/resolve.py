"""Turning a name that the user gave into a local folder."""

from pathlib import Path

from mmgait_hf.errors import MMGaitError


def resolve_folder(name: str | Path, what: str, marker: str, remedy: str) -> Path:
    """Return the folder ``name``, which must hold the file ``marker``; ``remedy`` says how to make one."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        raise MMGaitError(f"There is no {what} folder at {folder}. {remedy}")
    if not (folder / marker).is_file():
        raise MMGaitError(f"{folder} is not a finished {what} folder: it has no {marker}. {remedy}")
    return folder
