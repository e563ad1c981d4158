"""Libraries that only some sensors need."""

from importlib import import_module
from typing import Any

from mmgait_hf.errors import MMGaitError


class SetupError(MMGaitError):
    """A missing library or an unusable model: no recording will work until it is put right."""


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_extra(f"This recording needs {module}, which cannot be imported ({error})", extra) from error


def missing_extra(problem: str, extra: str) -> SetupError:
    return SetupError(f'{problem}. In the project\'s folder, run: pip install ".[{extra}]"')
