"""From the tables that a user names to the training runs behind them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.evaluation.tasks import split_names
from mmgait_hf.hub.published import Table, published
from mmgait_hf.models.registry import get_family
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.identity import Identity, differences, identify
from mmgait_hf.training.recipe import Recipe

OWN_TINY_RECIPES = {"lidargaitpp-radar_pcd": "lidargaitpp-radar-tiny"}
"""The rest use their family's."""
TESTED_EARLY = {"gpgait-pose2d": 20_000}
"""The step whose checkpoint the authors' code tests, where that is not the recipe's last."""


@dataclass(frozen=True)
class Run:
    """One model to train and evaluate, under the name of the published recipe that it stands for."""

    name: str
    recipe: Recipe
    steps: int
    """Where training stops, which may be before the recipe's end."""
    tested_step: int
    """Where it stops without ``--max-steps``."""

    @classmethod
    def of(cls, name: str, *, tiny: bool, overrides: Sequence[str], max_steps: int | None) -> "Run":
        source = name
        if tiny:
            config = load_recipe(name).build_config()
            source = OWN_TINY_RECIPES.get(name, f"{config.model_type}-tiny")
            overrides = [f"model.streams=[{', '.join(config.streams)}]", *overrides]
        recipe = load_recipe(source, overrides)
        if recipe.recompute and not _can_recompute(recipe):  # one --set serves a table of many families
            recipe = recipe.model_copy(update={"recompute": False})
        is_published_length = recipe.steps == load_recipe(source).steps
        tested_step = TESTED_EARLY.get(source, recipe.steps) if is_published_length else recipe.steps
        return cls(name, recipe, min(max_steps or tested_step, tested_step), tested_step)

    @property
    def tasks(self) -> list[str]:
        """Those of every table, so that asking for another table later embeds nothing again."""
        rows = (row for table in published().paper.tables.values() for row in table.rows)
        return list(dict.fromkeys(row.task for row in rows if row.recipe == self.name))

    @property
    def is_as_published(self) -> bool:
        original = load_recipe(self.name)
        converts_alike = original.model.get("conventions") == self.recipe.model.get("conventions")
        return converts_alike and not differences(identity_of(original), identity_of(self.recipe))


def _can_recompute(recipe: Recipe) -> bool:
    config = recipe.build_config()
    with torch.device("meta"):
        return get_family(config.model_type)(config).recompute_activations()


def identity_of(recipe: Recipe, data_digest: str = "") -> Identity:
    """What decides the weights of a run from scratch."""
    return identify(recipe, data_digest, None, None)


def choose_tables(names: str | Sequence[str]) -> dict[str, Table]:
    """Tables by key, such as ``table-3``, ``figure-4`` or ``all``. ``Table 3`` and ``table3`` do as well."""
    tables = published().paper.tables
    keys = [re.sub(r"[\s_-]*(\d+)$", r"-\1", name.lower()) for name in split_names(names)]
    if not keys:
        raise MMGaitError(f"Name one or more tables: {', '.join(tables)}, or all.")
    for key in keys:
        if key not in (*tables, "all"):
            raise unknown_name("table", key.lstrip("-"), [*tables, "all"])
    return dict(tables) if "all" in keys else {key: tables[key] for key in keys}
