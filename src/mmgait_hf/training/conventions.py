"""Settling the drawings and joint orders that a model will know, from its dataset."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mmgait_hf.models.loading import load_model
from mmgait_hf.sensors.conventions import JOINT_ORDERS, describe_conventions, foreign_drawings
from mmgait_hf.training.recipe import Recipe


def choose_conventions(
    recipe: Recipe, given: Mapping[str, str], init_from: str | Path | None, say: Callable[[str], None]
) -> dict[str, Any]:
    """The model's ``conventions`` and ``keep_joint_order`` for a dataset that has the ``given`` ones.

    Drawings and axes are always the dataset's. A joint order is the first of: the recipe's own, the dataset's with
    ``keep_joint_order``, that of ``init_from``, and COCO's for a network that is built for it.
    """
    config = recipe.build_config()
    inherited = (load_model(init_from)[0].config.conventions if init_from and given else None) or {}
    for reason in foreign_drawings(inherited, given).values():
        say(f"In this dataset {reason}. Fine-tuning replaces that drawing with the dataset's.")

    chosen, stated = dict(given), recipe.model.get("conventions") or {}
    built_for = None if config.processor_type.follows_joint_order else "coco17"
    for stream in (name for name, value in given.items() if value in JOINT_ORDERS):
        kept = given[stream] if config.keep_joint_order else None
        orders = stated.get(stream), kept, inherited.get(stream), built_for, given[stream]
        chosen[stream] = order = next(order for order in orders if order in JOINT_ORDERS)
        found = f"In this dataset {describe_conventions({stream: given[stream]})}."
        if order != given[stream]:
            say(f"{found} The model gets it converted, {JOINT_ORDERS[order]}.")
        elif built_for not in (None, order):
            say(
                f"{found} {config.model_type} is built for COCO's, and gets it unconverted, as in the authors' code. "
                f"To convert it, add --set 'model.conventions={{{stream}: coco17}}'."
            )
    return {"conventions": chosen, "keep_joint_order": chosen == given}
