"""Telling whether two models give the same embeddings."""

import json
from collections.abc import Mapping
from inspect import signature
from typing import Any

from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.weights import weights_digest
from mmgait_hf.processing.processor import GaitProcessor

TRAINING_ONLY = {
    "aligned_streams",
    "ancestors",
    "clips",
    "contrastive_weight",
    "conventions",
    "cross_modal_share",
    "data_source",
    "default_streams",
    "dropout",
    "fusions_per_group",
    "fusions_per_step",
    "keep_joint_order",
    "label_smoothing",
    "logit_scale",
    "num_classes",
    "softmax_weight",
    "streams_per_step",
    "temperature",
    "triplet_margin",
    "triplet_weight",
}


def model_digest(model: GaitModel, processor: GaitProcessor) -> str:
    """A digest of the weights and of the settings that affect embeddings, wherever the model is stored or runs.

    Settings at their defaults are left out, so a release that adds a setting keeps every digest.
    """
    config = model.config
    parameters = signature(type(processor).__init__).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items() if name != "self"}
    settings = [
        config.model_type,
        _changed(config.settings(), {name: getattr(type(config), name) for name in config.settings()}),
        _changed({name: getattr(processor, name) for name in defaults}, defaults),
    ]
    return weights_digest(model.state_dict(), json.dumps(settings, sort_keys=True).encode())


def _changed(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Compared as JSON, in which a default tuple equals the list that was loaded."""
    plain, usual = json.loads(json.dumps([settings, defaults]))
    return {name: value for name, value in plain.items() if name not in TRAINING_ONLY and value != usual[name]}
