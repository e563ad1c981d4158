"""Two models on the same people. Each draw of people scores both, so that a hard person counts against neither."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, TypedDict

import numpy as np
from rich.console import Console

from mmgait_hf.evaluation.averages import GROUPS, WITH_INTERVALS, grouped
from mmgait_hf.evaluation.bootstrap import Interval, bootstrap_settings, interval, resample
from mmgait_hf.evaluation.pairing import EvaluationLike, Key, Side, read_side, shared_tasks
from mmgait_hf.evaluation.report import write_page
from mmgait_hf.evaluation.results import cautions, describe_training
from mmgait_hf.evaluation.saved import results_version, run_name, write_json
from mmgait_hf.evaluation.tables import FIGURES, INTERVAL, Cell, Table, interval_text, task_name
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.evaluation.terminal import print_page

_TASKS_IN_TERMINAL = 12


class Difference(TypedDict):
    """One figure of both models. ``difference`` is B minus A, in percentage points."""

    tasks: int
    a: float
    b: float
    difference: float
    interval: Interval


Differences = dict[str, dict[str, Difference]]
"""By condition, and then by ``rank1`` or ``mAP``."""


@dataclass(frozen=True)
class Comparison:
    """``results["depth->depth"]["CL"]["rank1"]["interval"]``, and the same in ``means["cross_modal"]``."""

    a: Side
    b: Side
    people: int
    by_task: dict[Task, Differences]
    means: dict[str, Differences]

    @property
    def results(self) -> dict[str, Differences]:
        return {str(task): differences for task, differences in self.by_task.items()}

    @property
    def run(self) -> str:
        return name_comparison(self.a.run, self.b.run)

    @property
    def facts(self) -> dict[str, str]:
        """The lines that head the tables."""
        a, b, shared = self.a, self.b, len(self.by_task)
        return {
            "A": str(a.about["model"]),
            "A trained on": describe_training(a.trained_on, a.overlap),
            "B": str(b.about["model"]),
            "B trained on": describe_training(b.trained_on, b.overlap),
            "Tested on": f"{a.data_source}; {a.split} split",
            "Protocol": str(a.protocol),
            "Tasks": f"{shared} shared, of {len(a.tasks)} in A and {len(b.tasks)} in B",
            "Intervals": f"of B - A, from drawing the same {self.people} people again for both",
        }

    @property
    def warnings(self) -> list[str]:
        sides = (("A", self.a), ("B", self.b))
        collapsed = {f"{name}'s {output}": share for name, side in sides for output, share in side.collapsed.items()}
        overlaps = {f"Model {name}": side.overlap for name, side in sides}
        left_out = [f"Left out for {name}: {side.left_out}." for name, side in sides if side.left_out]
        of_data = dict.fromkeys([*self.a.data_warnings, *self.b.data_warnings])
        return [*cautions(collapsed, self.a.split, self.people, overlaps), *left_out, *of_data]

    def to_dict(self) -> dict[str, Any]:
        """What `save_json` writes."""
        return {
            "format_version": results_version(self.a.overlap, self.b.overlap),
            "run": self.run,
            "a": self.a.about,
            "b": self.b.about,
            "protocol": self.a.protocol.name,
            "data_source": self.a.data_source.model_dump(),
            "data_digest": self.a.data_digest,
            "split": self.a.split,
            "bootstrap": bootstrap_settings(self.people),
            "means": self.means,
            "results": self.results,
        }

    def save_json(self, path: str | Path) -> None:
        write_json(path, self.to_dict())

    def save_report(self, path: str | Path) -> None:
        """Write one HTML file that needs no network and runs no script."""
        models = {"Model A": self.a.trained_on, "Model B": self.b.trained_on}
        by_task = {FIGURES[figure]: self._task_tables(figure) for figure in WITH_INTERVALS}
        write_page(path, "comparison", self, self.a.data_source, models, means=self._mean_tables(), by_task=by_task)

    def print(self, console: Console | None = None) -> None:
        """The means, and each task's Rank-1 if there are few."""
        by_task = self._task_tables("rank1") if 1 < len(self.by_task) <= _TASKS_IN_TERMINAL else []
        print_page(console or Console(), self.facts, [*by_task, *self._mean_tables()], self.warnings)

    def _mean_tables(self) -> list[Table]:
        rows = {
            f"{GROUPS[group]} ({figures['rank1']['tasks']}), {condition}": figures
            for group, conditions in self.means.items()
            for condition, figures in conditions.items()
        }
        return [_table(f"Mean {FIGURES[figure]} over tasks", rows, figure) for figure in WITH_INTERVALS]

    def _task_tables(self, figure: str) -> list[Table]:
        tables = []
        for condition in self.a.protocol.probes:
            if rows := {task_name(task): row[condition] for task, row in self.by_task.items() if condition in row}:
                tables.append(_table(f"{FIGURES[figure]}, {condition}", rows, figure))
        return tables


def compare(a: EvaluationLike, b: EvaluationLike) -> Comparison:
    """Compare two evaluations, or their JSON files, on the tasks that they share. Differences are B minus A."""
    first, second = read_side(a), read_side(b)
    pairs = shared_tasks(first, second)
    keys = [key for key in first.figures if key[0] in pairs]
    keys_of_b = [(pairs[task], condition, figure) for task, condition, figure in keys]
    values = {key: (first.figures[key][0], second.figures[own][0]) for key, own in zip(keys, keys_of_b, strict=True)}
    by_person = first.by_person(keys), second.by_person(keys_of_b)
    draws = resample({(key, side): by_person[side][row] for row, key in enumerate(keys) for side in (0, 1)})

    def difference(keys: Sequence[Key]) -> Difference:
        mean_a, mean_b = (fmean(values[key][side] for key in keys) for side in (0, 1))
        gaps = np.mean([draws[key, 1] - draws[key, 0] for key in keys], axis=0)
        return Difference(tasks=len(keys), a=mean_a, b=mean_b, difference=mean_b - mean_a, interval=interval(gaps))

    def over(tasks: Sequence[Task]) -> Differences:
        return {
            condition: {figure: difference([(task, condition, figure) for task in scored]) for figure in WITH_INTERVALS}
            for condition in first.protocol.probes
            if (scored := [task for task in tasks if (task, condition, "rank1") in values])
        }

    by_task = {task: over([task]) for task in pairs}
    means = {group: over(tasks) for group, tasks in grouped(pairs).items()}
    return Comparison(first, second, len(by_person[0][0].values), by_task, means)


def name_comparison(a: str, b: str) -> str:
    """The `Comparison.run` of two evaluations' runs."""
    return run_name("comparison", a, b)


def _table(title: str, rows: Mapping[str, Mapping[str, Difference]], figure: str) -> Table:
    columns = [("", name) for name in ("A", "B", "B - A", INTERVAL, "ahead")]
    return Table(title, "", columns, {name: _cells(figures[figure]) for name, figures in rows.items()})


def _cells(difference: Difference) -> list[Cell]:
    low, high = difference["interval"] or (0, 0)
    ahead = "B" if low > 0 else "A" if high < 0 else "unclear"
    gap, ends = f"{difference['difference']:+z.1f}", interval_text(difference["interval"], signed=True)
    return [difference["a"], difference["b"], gap, ends, ahead]
