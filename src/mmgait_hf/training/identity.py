"""What makes two commands the same training run, as its `run.json` records it."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mmgait_hf.errors import MMGaitError, invalid_settings
from mmgait_hf.training.recipe import Recipe

RUN_FORMAT_VERSION = 1

Identity = dict[str, Any]


def identify(recipe: Recipe, data_digest: str, init_from: str | Path | None, init_digest: str | None) -> Identity:
    """Data and initial weights count by their content, so they may move between the parts of a run."""
    return {
        "format_version": RUN_FORMAT_VERSION,
        "data": data_digest,
        "init_from": None if init_from is None else Path(init_from).resolve().name,
        "init_weights": init_digest,
        "recipe": _essentials(recipe),
    }


def read_identity(record: Path) -> Identity:
    """The stored identity, in which settings that were added since the run began take their defaults."""
    try:
        stored = json.loads(record.read_bytes())
        version, settings = stored["format_version"], dict(stored["recipe"])
    except (ValueError, KeyError, TypeError) as error:
        raise MMGaitError(
            f"{record} is damaged, or another program's. Restore it, or choose a new --output."
        ) from error
    if version != RUN_FORMAT_VERSION:
        raise MMGaitError(
            f"{record} has format version {version!r}, and this mmgait-hf reads version {RUN_FORMAT_VERSION}. "
            "Install the version that began the run, or choose a new --output."
        )
    try:
        return stored | {"recipe": _essentials(Recipe(**settings))}
    except ValidationError as error:
        problem = invalid_settings(f"The recipe in {record}", error)
        raise MMGaitError(f"{problem}\nInstall the version of mmgait-hf that began the run.") from error


def differences(stored: Identity, wanted: Identity) -> list[str]:
    """One phrase for each thing that differs. Initial weights go by their name only if their digest is not stored."""
    start = "init_weights" if "init_weights" in stored else "init_from"
    return [line for key in ("data", start, "recipe") for line in _compare(stored.get(key), wanted[key], key)]


def _essentials(recipe: Recipe) -> dict[str, Any]:
    # The data's digest stands for its source and conventions, and that of the initial weights for the ancestors.
    model = recipe.resolved_model(data_source=None, ancestors=())
    del model["conventions"]
    return recipe.model_copy(update={"model": model}).model_dump(mode="json", exclude=set(Recipe.INCIDENTAL))


def _compare(stored: Any, wanted: Any, key: str) -> list[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        nested = (_compare(stored.get(name), wanted.get(name), f"{key}.{name}") for name in stored | wanted)
        return [line for lines in nested for line in lines]
    return [] if stored == wanted else [f"{key} was {stored!r}, now {wanted!r}"]
