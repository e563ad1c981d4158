"""Writing a complete model folder."""

from collections.abc import Sequence
from pathlib import Path

from mmgait_hf.files import with_system_errors
from mmgait_hf.hub.card_results import Results
from mmgait_hf.hub.model_card import Weights, render_model_card
from mmgait_hf.models.loading import without_progress_bars
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.sensors.conventions import describe_conventions

CARD_NAME = "README.md"


def save_model(
    model: GaitModel, folder: Path, origin: str, *, recipe: str | None = None, results: Sequence[Results] = ()
) -> None:
    """Save the weights, config and processor, with a card.

    ``origin`` is a sentence on how the weights were made, ``recipe`` is YAML, and ``results`` are the weights' own.
    """
    with without_progress_bars(), with_system_errors(folder.parent):
        model.save_pretrained(folder)
    model.config.make_processor().save_pretrained(folder)
    card = weights_card(model, origin, recipe, results)
    (folder / CARD_NAME).write_text(card, encoding="utf-8")


def weights_card(model: GaitModel, origin: str, recipe: str | None = None, results: Sequence[Results] = ()) -> str:
    config, conventions = model.config, describe_conventions(model.config.conventions or {})
    weights = Weights(
        model.num_parameters(), config.trained_on, origin, results, conventions, len(model.training_walks)
    )
    return render_model_card(config, weights, recipe)
