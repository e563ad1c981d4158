"""Fitting a recipe to a dataset and the machine, and building the model that training starts from."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import xxhash

from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.sampler import BatchSampler
from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.benchmark import check_evaluable
from mmgait_hf.evaluation.overlap import TrainingDataError
from mmgait_hf.hub.provenance import UNKNOWN_ANCESTRY
from mmgait_hf.models.layers.parts import PartClassifier
from mmgait_hf.models.loading import load_model
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.registry import get_family
from mmgait_hf.models.training_walks import TrainingWalks, stored_sequences
from mmgait_hf.sensors.conventions import of_streams
from mmgait_hf.training.conventions import choose_conventions
from mmgait_hf.training.recipe import Recipe
from mmgait_hf.training.simulated import SimulatedSampler, Simulation

Say = Callable[[str], None]
SET_BY_DATA = ("num_classes", "data_source", "ancestors")
"""The model's settings that a recipe does not choose."""


def choose_precision(recipe: Recipe) -> str:
    if recipe.mixed_precision != "auto":
        return recipe.mixed_precision or "no"
    if not torch.cuda.is_available():
        return "no"
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


def fit_to_data(
    recipe: Recipe, data: str | Path, say: Say, init_from: str | Path | None = None
) -> tuple[Recipe, BatchSampler]:
    """The recipe with its model's streams, classes, conventions and data source settled, and its sampler."""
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
    recipe = recipe.model_copy(update={"batch": sampler.sampling})
    return _settled(recipe, sampler, streams, len(sampler.people), init_from, say), sampler


def fit_to_simulation(
    recipe: Recipe, simulation: Simulation, say: Say, init_from: str | Path | None = None
) -> tuple[Recipe, SimulatedSampler]:
    """`fit_to_data` for a recipe that simulates its people."""
    sampler = SimulatedSampler(simulation, recipe.batch, recipe.seed)
    return _settled(recipe, sampler, recipe.build_config().streams, 1, init_from, say), sampler


def _settled(
    recipe: Recipe,
    sampler: BatchSampler | SimulatedSampler,
    streams: Sequence[str],
    classes: int,
    init_from: str | Path | None,
    say: Say,
) -> Recipe:
    model = recipe.resolved_model(
        streams=streams,
        num_classes=classes,
        data_source=sampler.source.model_dump(),
        ancestors=(),
        **choose_conventions(recipe, of_streams(sampler.conventions, streams), init_from, say),
    )
    return recipe.model_copy(update={"model": model})


def add_training_walks(earlier: TrainingWalks, sampler: BatchSampler) -> TrainingWalks:
    """``earlier``, with the walks that the sampler draws from."""
    return earlier.including(stored_sequences(sampler.store, (walk for walks in sampler.people for walk in walks)))


def check_plan(
    recipe: Recipe,
    data: str | Path | None,
    ranks: int,
    max_steps: int | None,
    training_walks: TrainingWalks | None = None,
) -> None:
    """Refuse now what would otherwise fail hours into the run."""
    recipe.check_ranks(ranks)
    if max_steps is not None and not 0 < max_steps <= recipe.steps:
        raise MMGaitError(
            f"--max-steps stops a run early, so it must be from 1 to the recipe's {recipe.steps} steps, "
            f"but is {max_steps}. For a longer schedule use `--set steps=N`."
        )
    if data is not None and 0 < recipe.eval_every <= (max_steps or recipe.steps):
        try:
            check_evaluable(recipe.build_config(), data, recipe.protocol, training_walks=training_walks)
        except TrainingDataError as error:
            advice = "Leave them out of the test split, or turn periodic evaluation off with `--set eval_every=0`."
            raise MMGaitError(f"{error.finding} {advice}") from error
        except MMGaitError as error:
            advice = "Periodic evaluation needs `--set protocol=NAME|FILE`, or turn it off with `--set eval_every=0`."
            raise MMGaitError(f"{error}\n{advice}") from error


def initial_model(recipe: Recipe, init_from: str | Path | None, say: Say) -> GaitModel:
    """Fresh weights from the recipe's seed, or those of ``init_from`` with a fresh classifier."""
    torch.manual_seed(recipe.seed)
    config = recipe.build_config()
    model = get_family(config.model_type)(config)
    if init_from is None:
        return model

    donor = load_model(init_from)[0]
    classifiers = _classifiers(model)
    weights, own = donor.weights_for(config.streams), model.state_dict()
    wanted = [key for key in own if key not in classifiers]
    misfits = [key for key in wanted if key not in weights or weights[key].shape != own[key].shape]
    if type(donor) is not type(model) or misfits:
        theirs = {"type": donor.config.model_type} | donor.config.settings()
        changed = [
            f"model.{key} is {theirs.get(key)!r} there and {value!r} here"
            for key, value in recipe.model.items()
            if theirs.get(key) != value and key not in (*SET_BY_DATA, "conventions", "keep_joint_order")
        ]
        raise MMGaitError(
            f"The weights of {init_from} do not fit the recipe: {'; '.join(changed)}. Match them with --set."
        )
    model.load_state_dict(own | {key: weights[key] for key in wanted})
    model.config.ancestors = (donor.config.trained_on or UNKNOWN_ANCESTRY).model_dump(mode="json")
    model.training_walks = donor.training_walks
    reset = (
        f"Only the classifier is reset, for {config.num_classes} people."
        if classifiers
        else "It has no classifier to reset."
    )
    say(f"Starting from the weights of {init_from}. {reset}")
    return model


def inherited_digest(model: GaitModel) -> str:
    """A digest of what `initial_model` took from ``init_from``."""
    digest, fresh = xxhash.xxh3_64(), _classifiers(model)
    for key, weights in sorted(model.state_dict().items()):
        if key not in fresh:
            digest.update(weights.numpy().tobytes())
    return digest.hexdigest()


def _classifiers(model: GaitModel) -> list[str]:
    return [f"{name}.weight" for name, module in model.named_modules() if isinstance(module, PartClassifier)]
