"""A model's measured results in its card: as `model-index` metadata, and as a section that can be replaced later."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from huggingface_hub import EvalResult, RepoCard
from huggingface_hub.repocard_data import eval_results_to_model_index
from pydantic import BaseModel, FiniteFloat

from mmgait_hf.hub.cards import front_matter, render
from mmgait_hf.hub.provenance import DataSource

METRICS = {"rank1": "Rank-1", "mAP": "mAP"}
LISTED_CROSS_MODAL = 12
"""More cross-modal tasks than this are given as their mean."""
_SECTION = re.compile(r"^<!-- results -->$.*?^<!-- /results -->$", re.DOTALL | re.MULTILINE)


class _Figures(BaseModel):
    rank1: FiniteFloat
    mAP: FiniteFloat


class _Counts(BaseModel):
    subjects: int


class _Overlap(BaseModel):
    people: int


class Results(BaseModel):
    """What a card takes from an evaluation's JSON."""

    protocol: str
    data_source: DataSource
    split: str
    counts: _Counts
    results: dict[str, dict[str, _Figures]]
    model_digest: str | None = None
    training_overlap: _Overlap | None = None

    @property
    def trained_on_people(self) -> int:
        return self.training_overlap.people if self.training_overlap else 0

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(name for conditions in self.results.values() for name in conditions))

    @property
    def rows(self) -> dict[str, dict[str, _Figures]]:
        """The figures by task and condition."""
        cross = {task: scores for task, scores in self.results.items() if len(set(task.split("->"))) > 1}
        if len(cross) <= LISTED_CROSS_MODAL:
            return self.results
        mean = {
            name: _Figures(**{key: fmean(getattr(row[name], key) for row in cross.values()) for key in METRICS})
            for name in self.conditions
            if all(name in row for row in cross.values())
        }
        others = {task: scores for task, scores in self.results.items() if task not in cross}
        return others | {f"mean of {len(cross)} cross-modal tasks": mean}


def index_entry(model_name: str, evaluations: Sequence[Results]) -> dict[str, Any]:
    """The card's ``model-index``, or nothing if there are no results."""
    entries = [
        EvalResult(
            task_type="gait-recognition",
            task_name="Gait recognition",
            dataset_type=_slug(evaluation.data_source),
            dataset_name=str(evaluation.data_source),
            dataset_config=f"{task}, {evaluation.protocol} protocol"
            + ", with people whom the model was trained on" * bool(evaluation.trained_on_people),
            dataset_split=evaluation.split,
            metric_type=metric,
            metric_name=f"{title} (%), {condition}",
            metric_value=round(getattr(figures, metric), 1),
        )
        for evaluation in evaluations
        for task, conditions in evaluation.rows.items()
        for condition, figures in conditions.items()
        for metric, title in METRICS.items()
    ]
    return {"model-index": eval_results_to_model_index(model_name, entries)} if entries else {}


def results_section(evaluations: Sequence[Results]) -> str:
    return render("model_card_results.md.jinja", evaluations=evaluations).rstrip()


def with_results(card: str, model_name: str, evaluations: Sequence[Results]) -> str:
    """The card with these results in place of its own. All that its owner added elsewhere stays."""
    parsed, section = RepoCard(card), results_section(evaluations)
    text, found = _SECTION.subn(lambda _: section, parsed.text, count=1)
    parsed.data.pop("model-index", None)
    metadata = parsed.data.to_dict() | index_entry(model_name, evaluations)
    return f"{front_matter(metadata)}\n" + (text if found else f"{text.rstrip()}\n\n{section}\n")


def _slug(source: DataSource) -> str:
    """The Hub takes this for a dataset's id, so it starts with the kind: simulated data never links to MMGait."""
    return "-".join(re.findall("[a-z0-9]+", f"{source.kind} {source.description}".lower()))[:96].rstrip("-")
