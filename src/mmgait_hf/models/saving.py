"""Writing a complete model folder."""

from pathlib import Path

from safetensors import SafetensorError

from mmgait_hf.hub.cards import render
from mmgait_hf.models.loading import without_progress_bars
from mmgait_hf.models.modeling import GaitModel


def save_model(model: GaitModel, folder: Path, origin: str) -> None:
    """Save the weights, config and processor, with a card. ``origin`` is a sentence on how the weights were made."""
    config = model.config
    with without_progress_bars():
        try:
            model.save_pretrained(folder)
        except SafetensorError as error:  # how it reports a full disk
            raise OSError(f"Could not write the weights to {folder.parent}: {error}") from error
    config.make_processor().save_pretrained(folder)
    source = config.trained_on
    card = render("model_card.md.jinja", config=config, parameters=model.num_parameters(), source=source, origin=origin)
    (folder / "README.md").write_text(card, encoding="utf-8")
