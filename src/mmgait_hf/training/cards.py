"""Model cards: their recipes, adding results, and the families' own, ``python -m mmgait_hf.training.cards FOLDER``."""

from collections.abc import Sequence
from pathlib import Path

import torch
import typer
import yaml

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.saved import HOW_TO_EVALUATE, read_json
from mmgait_hf.files import needing_room, write_text
from mmgait_hf.hub.card_results import Results, with_results
from mmgait_hf.hub.model_card import render_model_card
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.loading import load_model
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.registry import MODELS
from mmgait_hf.models.saving import CARD_NAME, weights_card
from mmgait_hf.training.catalog import load_recipe, recipe_names
from mmgait_hf.training.recipe import Recipe
from mmgait_hf.training.setup import SET_BY_DATA


def recipe_text(recipe: Recipe) -> str:
    """Every setting that decides what is learnt, as a recipe file with no free text in it."""
    settings = recipe.model_dump(mode="json", exclude=set(Recipe.INCIDENTAL))
    model = recipe.resolved_model()
    settings["model"] = {key: model[key] for key in model if key not in ("format_version", *SET_BY_DATA)}
    return yaml.safe_dump(settings, default_flow_style=None, sort_keys=False, width=100)


def read_results(file: str | Path) -> Results:
    """An evaluation's JSON file."""
    return read_json(file, Results.model_validate)


def add_results(model: str | Path, results: Sequence[str | Path]) -> Path:
    """Put evaluations' JSON files in a model folder's card, in place of its results, and return the card's path.

    They must be of these very weights. The rest of the card stays as it is.
    """
    folder = Path(model).expanduser()
    if not folder.is_dir():
        raise MMGaitError(
            f"{model} is not a folder. A card is edited in a model's own folder, and then pushed. "
            "For a model on the Hub, first run `hf download OWNER/NAME --local-dir DIR`."
        )
    network, processor = load_model(folder)
    digest, evaluations = model_digest(network, processor), []
    for file in results:
        evaluation = read_results(file)
        if not evaluation.model_digest:
            raise MMGaitError(f"{file} does not say which weights it scored: it has no model_digest. {HOW_TO_EVALUATE}")
        if evaluation.model_digest != digest:
            raise MMGaitError(f"{file} has the results of other weights than those in {folder}. {HOW_TO_EVALUATE}")
        evaluations.append(evaluation)
    return put_results(folder, network, evaluations)


def has_results(folder: Path) -> bool:
    card = folder / CARD_NAME
    return card.exists() and b"model-index:" in card.read_bytes()


def put_results(folder: Path, model: GaitModel, evaluations: Sequence[Results]) -> Path:
    """`add_results`, for evaluations that are known to be of ``model``, which is saved in ``folder``."""
    card, config = folder / CARD_NAME, model.config
    try:
        text = (
            card.read_text(encoding="utf-8-sig")
            if card.exists()
            else weights_card(model, "How they were made is not on record.")
        )
        text = with_results(text, config.model_type, evaluations)
    except (ValueError, yaml.YAMLError) as error:
        raise MMGaitError(f"{card} must be UTF-8 text with valid YAML metadata: {error}") from error
    with needing_room(card, "The card is unchanged"):
        write_text(card, text)
    return card


def family_cards() -> dict[str, str]:
    """The card of each registered family, by file name."""
    recipes = {name: load_recipe(name) for name in recipe_names()}
    cards = {}
    for model_type, family in MODELS.items():
        own = {name: recipe for name, recipe in recipes.items() if recipe.model["type"] == model_type}
        first = next(iter(own.values()), None)
        config = first.build_config() if first else family.config_class()
        rows = [_describe(name, recipe) for name, recipe in own.items()]
        cards[f"{model_type}.md"] = render_model_card(config, None, recipe_text(first) if first else None, rows)
    return cards


def _describe(name: str, recipe: Recipe) -> dict[str, str]:
    config, batch = recipe.build_config(), recipe.batch
    with torch.device("meta"):
        parameters = MODELS[config.model_type](config).num_parameters()
    return {
        "Recipe": name,
        "Streams": ", ".join(config.streams),
        f"Parameters, for {config.num_classes} people": f"{parameters:,}",
        "People x walks x frames": f"{batch.people} x {batch.walks} x {batch.frames}",
        "Steps": f"{recipe.steps:,}",
    }


def write_family_cards(folder: Path) -> None:
    """Write each family's card into FOLDER."""
    for name, card in family_cards().items():
        write_text(folder / name, card)


if __name__ == "__main__":
    typer.run(write_family_cards)
