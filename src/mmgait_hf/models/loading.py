"""Opening a model strictly, from a folder or the Hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from inspect import get_annotations
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors import SafetensorError
from transformers.utils import CONFIG_NAME, PROCESSOR_NAME, SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME, logging

from mmgait_hf.errors import MMGaitError, invalid_settings
from mmgait_hf.hub.ids import HubId
from mmgait_hf.hub.provenance import migrate_config
from mmgait_hf.hub.resolve import Location, locate
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.registry import get_family
from mmgait_hf.models.training_walks import FINGERPRINTS_NAME
from mmgait_hf.processing.processor import GaitProcessor

DEFAULT_MODEL = "omnigait-sim"
DEMO_MODEL = Path(__file__).parents[1] / "demo" / "model"
PACKAGED_MODELS = {DEFAULT_MODEL: Path(__file__).parents[1] / "pretrained" / DEFAULT_MODEL, "demo": DEMO_MODEL}
"""Their names win over folders of the same name. A `Path` is always a folder."""
WEIGHT_FILES = (SAFE_WEIGHTS_NAME, SAFE_WEIGHTS_INDEX_NAME, "model-*-of-*.safetensors")
MODEL_FILES = (CONFIG_NAME, PROCESSOR_NAME, FINGERPRINTS_NAME, *WEIGHT_FILES)
"""All that is read of a model, and so all that is downloaded: no code, and no pickles."""


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """Our weights load and save in a moment, and transformers' bars would break up the training bar."""
    was_enabled = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if was_enabled:
            logging.enable_progress_bar()


def locate_model(name: str | Path) -> Location:
    """A finished model, by its folder or Hub id, or the name of a packaged one."""
    remedy = "`mmgait train` and `mmgait import-checkpoint` write one."
    return locate(PACKAGED_MODELS.get(name, name) if isinstance(name, str) else name, "model", CONFIG_NAME, remedy)


def load_model(name: str | Path = DEFAULT_MODEL) -> tuple[GaitModel, GaitProcessor]:
    """A model in evaluation mode, with its processor. No code that comes with it runs, and every weight must fit.

    ``name`` is a folder, or else a Hub id: ``owner/name`` or ``owner/name@revision``. The strings ``"omnigait-sim"``
    and ``"demo"`` are the simulator-trained models inside the package; for a folder, write ``./demo``.
    """
    location = locate_model(name)
    stored = _read_settings(location, CONFIG_NAME)
    family = get_family(stored.get("model_type", ""))  # before another kind of model's weights are downloaded
    try:
        config = _build(family.config_class, migrate_config(stored))
        _ = config.trained_on
    except ValidationError as error:
        raise invalid_settings(f"The data_source or ancestors in the {CONFIG_NAME} of {location}", error) from error
    config.weights_digest = stored.get("weights_digest")
    location.fetch(MODEL_FILES)
    folder = location.path
    if not any(folder.glob("model*.safetensors")):
        raise MMGaitError(f"The model in {location} has no {SAFE_WEIGHTS_NAME}. Copy or push it again.")
    try:
        with without_progress_bars():
            loaded: Any = family.from_pretrained(
                folder, config=config, output_loading_info=True, ignore_mismatched_sizes=True, use_safetensors=True
            )
    except (json.JSONDecodeError, SafetensorError) as error:
        raise MMGaitError(f"The model in {location} is damaged: {error}. Copy it again.") from error
    if (folder / PROCESSOR_NAME).is_file():
        processor = _build(config.processor_type, _read_settings(location, PROCESSOR_NAME))
        processor.conventions = config.conventions
    else:
        processor = config.make_processor()
    model, report = loaded
    if problems := [f"{kind.replace('_', ' ')}: {sorted(keys)[:3]}" for kind, keys in report.items() if keys]:
        raise MMGaitError(f"The weights in {location} do not fit its {CONFIG_NAME} ({'; '.join(problems)}).")
    model.name_or_path = model.config.name_or_path = str(location)
    return model, processor


def model_name(model: GaitModel) -> str:
    """What `load_model` takes to load this model again from any working folder. Empty if it was never loaded."""
    name = str(model.name_or_path or "")
    if not name or (HubId.parse(name) and not Path(name).is_dir()):
        return name
    folder = Path(name).resolve()
    return next((name for name, own in PACKAGED_MODELS.items() if folder == own.resolve()), str(folder))


def _read_settings(location: Location, name: str) -> dict[str, Any]:
    try:
        return {**json.loads((location.path / name).read_bytes())}
    except (ValueError, TypeError) as error:
        raise MMGaitError(f"The model in {location} is damaged: {name}: {error}. Copy it again.") from error


def _build(cls: Any, stored: dict[str, Any]) -> Any:
    """Keep only the settings that the class declares: others can make transformers fetch kernels or other models."""
    declared = [field.name for field in fields(cls)] if is_dataclass(cls) else get_annotations(cls.__init__)
    return cls(**{name: value for name, value in stored.items() if name in declared})
