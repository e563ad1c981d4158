"""Opening a model folder strictly."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers.utils import CONFIG_NAME, PROCESSOR_NAME, logging

from mmgait_hf.errors import MMGaitError
from mmgait_hf.hub.resolve import resolve_folder
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.registry import get_family
from mmgait_hf.processing.processor import GaitProcessor

DEMO_MODEL = Path(__file__).parents[1] / "demo" / "model"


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


def load_model(name: str | Path) -> tuple[GaitModel, GaitProcessor]:
    """A model in evaluation mode, with its processor. No code in the folder runs, and every weight must fit.

    The string ``"demo"`` is the small simulator-trained OmniGait inside the package; for a folder, write ``./demo``.
    """
    remedy = "`mmgait train` and `mmgait import-checkpoint` write one."
    folder = resolve_folder(DEMO_MODEL if name == "demo" else name, "model", CONFIG_NAME, remedy)
    try:
        family = get_family(json.loads((folder / CONFIG_NAME).read_bytes()).get("model_type"))
        with without_progress_bars():
            loaded: Any = family.from_pretrained(
                folder, output_loading_info=True, ignore_mismatched_sizes=True, use_safetensors=True
            )
    except (json.JSONDecodeError, SafetensorError) as error:
        raise MMGaitError(f"The model in {folder} is damaged: {error}. Copy it again.") from error
    model, report = loaded
    if problems := [f"{kind.replace('_', ' ')}: {sorted(keys)[:3]}" for kind, keys in report.items() if keys]:
        raise MMGaitError(f"The weights in {folder} do not fit its {CONFIG_NAME} ({'; '.join(problems)}).")
    if (folder / PROCESSOR_NAME).is_file():
        return model, model.config.processor_type.from_pretrained(folder)
    return model, model.config.make_processor()
