"""Fitting a recipe to a dataset, and building the model that training starts from."""

from collections.abc import Callable
from pathlib import Path

import torch

from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.sampler import BatchSampler
from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError
from mmgait_hf.models.layers.parts import PartClassifier
from mmgait_hf.models.loading import load_model
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.registry import get_family
from mmgait_hf.training.recipe import Recipe

Say = Callable[[str], None]


def fit_to_data(recipe: Recipe, data: str | Path, say: Say) -> tuple[Recipe, BatchSampler]:
    """The recipe with its model's streams, classes and data source settled, and its sampler."""
    available = read_manifest(data).streams("train")
    if not available:
        raise MMGaitError(f"{data} has no train split. Prepare it with --partition, or --train-subjects above 0.")
    wanted = recipe.build_config().streams
    streams = [name for name in wanted if name in available]
    if streams != wanted:
        lacking = f"The train split of {data} lacks {', '.join(name for name in wanted if name not in streams)}"
        if not streams or "streams" in recipe.model:
            example = ", ".join(streams or available[: len(wanted)])
            raise MMGaitError(
                f"{lacking}; it has {', '.join(available)}. Add the streams, choose another recipe, "
                f"or name the ones to train on: --set 'model.streams=[{example}]'."
            )
        say(f"{lacking}, so the model takes only {', '.join(streams)}.")
    sampler = BatchSampler(GaitStore(data, "train", streams), recipe.batch, recipe.seed)
    model = recipe.resolved_model(
        streams=streams, num_classes=len(sampler.people), data_source=sampler.store.source.model_dump()
    )
    return recipe.model_copy(update={"model": model}), sampler


def initial_model(recipe: Recipe, init_from: str | Path | None, say: Say) -> GaitModel:
    """Fresh weights from the recipe's seed, or those of ``init_from`` with a fresh classifier."""
    torch.manual_seed(recipe.seed)
    config = recipe.build_config()
    model = get_family(config.model_type)(config)
    if init_from is None:
        return model

    donor = load_model(init_from)[0]
    classifiers = [f"{name}.weight" for name, module in model.named_modules() if isinstance(module, PartClassifier)]
    weights, own = donor.state_dict(), model.state_dict()
    wanted = [key for key in own if key not in classifiers]
    misfits = [key for key in wanted if key not in weights or weights[key].shape != own[key].shape]
    if type(donor) is not type(model) or misfits:
        theirs = {"type": donor.config.model_type} | donor.config.settings()
        changed = [
            f"model.{key} is {theirs.get(key)!r} there and {value!r} here"
            for key, value in recipe.model.items()
            if theirs.get(key) != value and key not in ("num_classes", "data_source")
        ]
        raise MMGaitError(
            f"The weights of {init_from} do not fit the recipe: {'; '.join(changed)}. Match them with --set."
        )
    model.load_state_dict(own | {key: weights[key] for key in wanted})
    if (earlier := donor.config.trained_on) and config.data_source:
        config.data_source["description"] += (
            f"; fine-tuned from a model trained on {earlier.kind} data: {earlier.description}"
        )
    reset = (
        f"Only the classifier is reset, for {config.num_classes} people."
        if classifiers
        else "It has no classifier to reset."
    )
    say(f"Starting from the weights of {init_from}. {reset}")
    return model
