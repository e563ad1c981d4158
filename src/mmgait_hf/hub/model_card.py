"""The model card, which is the same for a family in `model_cards/` and for the weights that training saves."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from mmgait_hf.files import read_yaml
from mmgait_hf.hub.card_results import Results, index_entry, results_section
from mmgait_hf.hub.cards import render
from mmgait_hf.hub.provenance import Ancestry
from mmgait_hf.hub.published import Row, published
from mmgait_hf.modalities import streams_of
from mmgait_hf.settings import Settings


class Family(Settings):
    """An entry of `families.yaml`. Its texts are Markdown."""

    title: str
    summary: str = "A gait recognition model that its user added to mmgait-hf."
    limits: tuple[str, ...] = ()
    papers: tuple[str, ...] = ()


class _Notes(Settings):
    families: dict[str, Family]
    papers: dict[str, str]


class Weights(NamedTuple):
    """What a card says of one set of weights."""

    parameters: int
    source: Ancestry | None
    origin: str
    """A sentence of Markdown on how they were made."""
    results: Sequence[Results] = ()
    conventions: str = ""
    """The drawings and joint orders that they know, in words."""
    fingerprints: int = 0


@cache
def card_notes() -> _Notes:
    return _Notes(**read_yaml(Path(__file__).with_name("families.yaml"), "file of model families"))


def render_model_card(
    config: Any, weights: Weights | None, recipe: str | None, built_in: Sequence[dict[str, str]] = ()
) -> str:
    """The card of a model's ``config`` and YAML ``recipe``. A family's has no ``weights``, but ``built_in`` recipes."""
    name, notes = config.model_type, card_notes()
    family = notes.families.get(name) or Family(title=name)
    simulated = bool(weights and weights.source and not weights.source.may_be_real)
    results = weights.results if weights else ()
    metadata = {
        "library_name": "transformers",
        "pipeline_tag": "feature-extraction",
        "tags": ["gait-recognition", "mmgait-hf", name] + ["simulated"] * simulated,
    }
    return render(
        "model_card.md.jinja",
        metadata=metadata | index_entry(name, results),
        config=config,
        family=family,
        weights=weights,
        simulated=simulated,
        recipe=recipe,
        built_in=built_in,
        results=results_section(results),
        paper_rows=_paper_rows(name, config.streams if weights else None),
        follow_up=published().follow_up,
        papers=[notes.papers[key] for key in (*family.papers, "mmgait")],
    )


def _paper_rows(model_type: str, streams: Collection[str] | None) -> list[tuple[Row, list[str]]]:
    """The family's rows in the paper's tables, for these streams if given, each with the tables that have it."""
    tables = defaultdict(list)
    for table in published().paper.tables.values():
        for row in () if table.is_matrix else table.rows:
            needed = {stream for output in row.task.split("->") for stream in streams_of(output)}
            if row.recipe.split("-")[0] == model_type and (streams is None or needed <= set(streams)):
                tables[row.task, *row.figures.values()].append((row, table.name))
    return [(same[0][0], [name for _, name in same]) for same in tables.values()]
