"""The self-contained HTML pages."""

from collections.abc import Mapping, Sequence
from math import log
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmgait_hf.evaluation import tables
from mmgait_hf.evaluation.averages import GROUPS, Average, Averages, Scores, grouped
from mmgait_hf.evaluation.bootstrap import CONFIDENCE, RESAMPLES
from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.evaluation.saved import write_result
from mmgait_hf.evaluation.search import CMC_RANKS
from mmgait_hf.hub.provenance import Ancestry, DataSource

_RANK_TICKS = (1, 2, 5, 10, 20, 50, 100, 200, 1000)


def write_page(
    path: str | Path,
    template: str,
    result: object,
    tested_on: DataSource,
    models: Mapping[str, Ancestry | None],
    **sections: object,
) -> None:
    """Fill a template for a ``result``, which has ``run``, ``facts`` and ``warnings``."""
    environment = Environment(
        loader=PackageLoader("mmgait_hf.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(f"{template}.html.jinja").render(
        result=result,
        tested_on_simulated=not tested_on.may_be_real,
        simulated_models=[name for name, ancestry in models.items() if ancestry and not ancestry.may_be_real],
        confidence=f"{CONFIDENCE:.0%}",
        resamples=f"{RESAMPLES:,}",
        **sections,
    )
    write_result(path, page)


def report_sections(scores: Scores, averages: Averages, protocol: Protocol, views: Sequence[str]) -> dict[str, Any]:
    """What the report of an evaluation shows."""
    conditions, groups = list(protocol.probes), grouped(scores)
    gallery = max((score.figures["gallery"] for task in scores for score in scores[task].values()), default=0)
    # The curves end once every search has run out of candidates.
    candidates = gallery if protocol.distractors == "all" else gallery / len(views)
    last_rank = next((rank for rank in CMC_RANKS if rank >= max(candidates, 5)), CMC_RANKS[-1])
    return {
        "titles": GROUPS,
        "groups": groups,
        "conditions": conditions,
        "counts": tables.counts_table(scores, conditions),
        "means": tables.means_table(averages),
        "figures": {group: tables.task_tables("", scores, tasks, conditions) for group, tasks in groups.items()},
        "details": {group: tables.detail_tables(averages, tasks, conditions) for group, tasks in groups.items()},
        "rank1_matrices": [tables.matrix(scores, condition, "rank1") for condition in conditions],
        "map_matrices": [tables.matrix(scores, condition, "mAP") for condition in conditions],
        "rank_ticks": {rank: _across(rank, last_rank) for rank in _RANK_TICKS if rank <= last_rank},
        "group_curves": {group: _curves(rows, last_rank) for group, rows in averages.of_groups.items()},
        "task_curves": {task: _curves(rows, last_rank) for task, rows in averages.of_tasks.items()},
        "scores": scores,
        "views": views,
        "counted": [[protocol.counts(probe, gallery) for gallery in views] for probe in views],
    }


def _curves(averages: Mapping[str, Average], last_rank: int) -> dict[str, str]:
    """Each condition's CMC curve as SVG points, in a plot 200 wide and 100 high."""
    ranks = [rank for rank in CMC_RANKS if rank <= last_rank]
    return {
        condition: " ".join(f"{_across(rank, last_rank)},{100 - average['cmc'][str(rank)]:.1f}" for rank in ranks)
        for condition, average in averages.items()
    }


def _across(rank: int, last_rank: int) -> float:
    return round(200 * log(rank) / log(last_rank), 1)
