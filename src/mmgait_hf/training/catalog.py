"""Finding recipes by name or file, and resolving what they extend and what the user overrides."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from mmgait_hf.errors import MMGaitError, invalid_settings, unknown_name
from mmgait_hf.files import read_yaml
from mmgait_hf.models.identity import TRAINING_ONLY
from mmgait_hf.models.loading import load_model
from mmgait_hf.training.recipe import Recipe
from mmgait_hf.training.setup import SET_BY_DATA

RECIPE_FOLDER = Path(__file__).with_name("recipes")
REFERENCE_FAULTS = "_published"
_SET_BY_RUN = ("format_version", "conventions", "keep_joint_order")


def recipe_names() -> list[str]:
    """The built-in recipes. Entries whose names start with ``_`` are only parts of others."""
    return [name for name in _catalog() if not name.startswith("_")]


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """A built-in recipe or a YAML file, with ``key.subkey=value`` overrides applied in order."""
    return _build(name, _resolve(str(name), Path(), ()), overrides)


def fine_tuning_recipe(model: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """A short, gentle run of this model's network, for any number of people and any subset of its default streams."""
    config = load_model(model)[0].config
    family = config.model_type
    base = "_light_fine_tuning" if getattr(config, "encoders", None) == "light" else family
    if base not in _catalog():
        raise MMGaitError(f"{family} has no built-in recipe to fine-tune {model} with. Give one with --recipe.")
    network = {key: value for key, value in config.settings().items() if key not in (*SET_BY_DATA, *_SET_BY_RUN)}
    if network["streams"] == list(type(config).streams):
        del network["streams"]  # streams that a recipe names are required of the data
    layers = [_resolve(name, Path(), (Path(),)) for name in (base, "_fine_tuning")]
    settings = reduce(_merge, [{"model": {"type": family} | network}, *(_without_network(each) for each in layers)])
    return _build(f"for fine-tuning {model}", settings, overrides)


def _without_network(settings: Mapping[str, Any]) -> dict[str, Any]:
    losses = {key: value for key, value in settings.get("model", {}).items() if key in TRAINING_ONLY}
    return {**settings, "model": losses}


def _build(name: str | Path, settings: dict[str, Any], overrides: Sequence[str]) -> Recipe:
    try:
        return Recipe(**reduce(_merge, map(_parse_override, overrides), settings))
    except ValidationError as error:
        raise invalid_settings(f"The recipe {name}", error) from None


@cache
def _catalog() -> dict[str, dict[str, Any]]:
    files = sorted(RECIPE_FOLDER.glob("*.yaml"))
    return {name: entry for file in files for name, entry in read_yaml(file, "recipe file").items()}


def _resolve(name: str, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """The settings of a recipe merged over those of everything that it extends, left to right.

    ``children`` are the user's files that led here.
    """
    path = (folder / Path(name).expanduser()).resolve()
    if name in _catalog():
        entry = _for_own_recipe(_catalog()[name]) if children else _catalog()[name]
    elif path in children:
        raise MMGaitError(f"The recipe {path} extends itself.")
    elif path.is_file() or path.suffix.lower() in (".yaml", ".yml"):
        entry, folder, children = read_yaml(path, "recipe"), path.parent, (*children, path)
    else:
        raise unknown_name("recipe", name, recipe_names())
    parents = [_resolve(parent, folder, children) for parent in _parents(entry)]
    return reduce(_merge, [*parents, {str(key): value for key, value in entry.items() if key != "extends"}], {})


def _parents(entry: Mapping[str, Any]) -> list[str]:
    extends = entry.get("extends", [])
    return [str(parent) for parent in (extends if isinstance(extends, list) else [extends])]


def _for_own_recipe(entry: Mapping[str, Any]) -> dict[str, Any]:
    """A built-in recipe without the reference's faults, and without a description that says "as published"."""
    parents = [parent for parent in _parents(entry) if parent != REFERENCE_FAULTS]
    return {key: value for key, value in entry.items() if key != "description"} | {"extends": parents}


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge section by section. A section that changes its ``type`` starts afresh, since its keys depend on it."""
    if "type" in base and changes.get("type", base["type"]) != base["type"]:
        return dict(changes)
    merged = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if both_sections else value
    return merged


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise MMGaitError(f"--set takes key=value, such as optimizer.lr=0.01, but got {override!r}.")
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise MMGaitError(f"The value in --set {override!r} is not valid YAML: {error}") from error
    return reduce(lambda inner, part: {part: inner}, reversed(key.strip().split(".")), value)
