"""Scores arranged as the benchmark's tables, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmgait_hf.evaluation.search import ConditionScore
from mmgait_hf.evaluation.tasks import Task

Scores = Mapping[Task, Mapping[str, ConditionScore]]
Cell = float | str | None
"""A percentage, a count as text, or nothing to score."""

FIGURES = {"rank1": "R1", "rank5": "R5", "mAP": "mAP"}
_COUNTS = {
    "probes": "probes",
    "gallery": "gallery",
    "cells": "view cells",
    "empty_cells": "empty cells",
    "unmatched": "searches with no match",
    "chance": "chance R1",
}
_CONDITIONS_ACROSS = 3


@dataclass(frozen=True)
class Table:
    title: str
    corner: str
    columns: list[tuple[str, str]]
    """Each column's group, which may be empty, and its name."""
    rows: dict[str, list[Cell]]


def single_modal(scores: Scores) -> list[Task]:
    return [task for task in scores if task.probe == task.gallery and not task.is_fused]


def cross_modal(scores: Scores) -> list[Task]:
    return [task for task in scores if task.probe != task.gallery and not task.is_fused]


def fused(scores: Scores) -> list[Task]:
    return [task for task in scores if task.is_fused]


def task_tables(title: str, scores: Scores, tasks: Sequence[Task], conditions: Sequence[str]) -> list[Table]:
    """A row for each task, in as many tables as it takes to keep them narrow."""
    tables = []
    for start in range(0, len(conditions) if tasks else 0, _CONDITIONS_ACROSS):
        keys = [(condition, key) for condition in conditions[start : start + _CONDITIONS_ACROSS] for key in FIGURES]
        rows = {
            task.probe if task.probe == task.gallery else str(task): [_figure(scores, task, *key) for key in keys]
            for task in tasks
        }
        tables.append(Table(title, "", [(condition, FIGURES[key]) for condition, key in keys], rows))
    return tables


def matrix(scores: Scores, condition: str, figure: str) -> Table:
    """Probe streams down and gallery streams across. The diagonal is single-modal."""
    streams = list(dict.fromkeys(stream for task in scores if not task.is_fused for stream in task))
    rows = {probe: [_figure(scores, Task(probe, other), condition, figure) for other in streams] for probe in streams}
    return Table(f"Cross-modal {FIGURES[figure]}, {condition}", "probe \\ gallery", [("", s) for s in streams], rows)


def counts_table(scores: Scores, conditions: Sequence[str]) -> Table:
    """What stands behind each condition's figures, as a range where tasks differ."""
    rows: dict[str, list[Cell]] = {}
    for condition in conditions:
        scored = [task for task in scores if condition in scores[task]]
        rows[condition] = [_span([_figure(scores, task, condition, key) for task in scored]) for key in _COUNTS]
    return Table("Counts for each task", "", [("", name) for name in _COUNTS.values()], rows)


def _figure(scores: Scores, task: Task, condition: str, key: str) -> Any:
    score = scores.get(task, {}).get(condition)
    return dict(score.figures)[key] if score else None


def _span(values: list[float]) -> str | None:
    ends = [min(values), max(values)] if values else []
    return "-".join(dict.fromkeys(f"{end:.1f}" if isinstance(end, float) else str(end) for end in ends)) or None
