"""The outcome of an evaluation, with everything that a reader needs to judge its figures."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console

from mmgait_hf.evaluation.averages import Average, Averages, Scores
from mmgait_hf.evaluation.bootstrap import FEW_PEOPLE, Interval, bootstrap_settings
from mmgait_hf.evaluation.collapse import collapse_warning
from mmgait_hf.evaluation.overlap import OverlapCounts
from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.evaluation.report import report_sections, write_page
from mmgait_hf.evaluation.saved import pack_people, results_version, write_json
from mmgait_hf.evaluation.search import ConditionScore, Figures
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.evaluation.terminal import print_page, terminal_tables
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.hub.provenance import Ancestry, DataSource, ancestry_entries

T = TypeVar("T")


@dataclass(frozen=True)
class WalkCounts:
    """What became of a split's walks."""

    walks: int
    """Those with at least one of the model's streams."""
    dropped: int
    """Those left out because they lack another."""
    in_protocol: int
    subjects: int
    missing: dict[str, int]
    """How many walks lack each stream."""


@dataclass(frozen=True)
class Evaluation:
    """One model's scores on one split under one protocol."""

    run: str
    """Equal for equal weights, data, protocol and tasks."""
    model: str
    model_digest: str | None
    trained_on: Ancestry | None
    overlap: OverlapCounts | None
    """What it has in common with the data. ``None`` if the model keeps no fingerprints to tell by."""
    distance: str
    data_source: DataSource
    data_digest: str
    split: str
    protocol: Protocol
    counts: WalkCounts
    views: list[str]
    absent_labels: list[str]
    left_out: dict[str, str]
    """The streams that are not drawn as the model knows them, each with the reason."""
    data_warnings: list[str]
    people: int
    """Those who have a probe, and whom the intervals draw."""
    walks_digests: dict[Task, str]
    collapsed: dict[str, float]
    """For each collapsed output, the percentage of pairs of different people that embed alike."""
    scores: Scores

    @property
    def results(self) -> dict[str, dict[str, Figures]]:
        """``results["rgb_sils->depth"]["NM"]["rank1"]``. A condition with nothing to score is absent."""
        return self._by_task(lambda score: score.figures)

    @property
    def intervals(self) -> dict[str, dict[str, dict[str, Interval]]]:
        """``intervals["rgb_sils->depth"]["NM"]["rank1"]``, and ``"mAP"``."""
        return {
            str(task): {condition: average["intervals"] for condition, average in conditions.items()}
            for task, conditions in self._averages.of_tasks.items()
        }

    @property
    def means(self) -> dict[str, dict[str, Average]]:
        """``means["cross_modal"]["NM"]["rank1"]``, and ``"single_modal"`` and ``"fused"`` if there are such tasks."""
        return self._averages.of_groups

    @property
    def warnings(self) -> list[str]:
        return cautions(self.collapsed, self.split, self.people, {"The model": self.overlap}) + self.data_warnings

    @property
    def facts(self) -> dict[str, str]:
        """The lines that head the tables."""
        counts = self.counts
        walks = f"{counts.in_protocol} scored, of {counts.subjects} people"
        if unused := counts.walks - counts.dropped - counts.in_protocol:
            walks += f"; {unused} in conditions outside the protocol"
        if counts.missing:
            lacking = ", ".join(f"{stream}: {count}" for stream, count in counts.missing.items())
            walks += (
                f"; {counts.dropped} of {counts.walks} dropped for a missing stream ({lacking}); see --all-walks"
                if counts.dropped
                else f"; those with a missing stream ({lacking}) count in the tasks that do not need it"
            )
        facts = {
            "Model": f"{self.model}, {self.distance} distance",
            "Trained on": describe_training(self.trained_on, self.overlap),
            "Tested on": f"{self.data_source}; {self.split} split",
            "Protocol": str(self.protocol),
            "Walks": walks,
        }
        if self.left_out:
            facts["Left out"] = "; ".join(self.left_out.values())
        if self.absent_labels:
            facts["Not in the data"] = f"the protocol's {listing(self.absent_labels)}"
        empty = {cell for scores in self.scores.values() for score in scores.values() for cell in score.empty_cells}
        if empty:
            cells = listing((f"{probe}->{gallery}" for probe, gallery in empty), 8)
            facts["Empty view cells"] = f"{cells}; left out of the mean wherever a task has no probe or gallery there"
        return facts

    def to_dict(self) -> dict[str, Any]:
        """What `save_json` writes."""
        return {
            "format_version": results_version(self.overlap),
            "run": self.run,
            "protocol": self.protocol.name,
            "data_source": self.data_source.model_dump(),
            "data_digest": self.data_digest,
            "split": self.split,
            "model": self.model,
            "model_digest": self.model_digest,
            **ancestry_entries(self.trained_on, "model_"),
            "training_overlap": self.overlap and self.overlap.model_dump(),
            "distance": self.distance,
            "protocol_settings": self.protocol.model_dump(exclude={"name"}),
            "counts": asdict(self.counts),
            "collapsed": self.collapsed,
            "left_out": self.left_out,
            "data_warnings": self.data_warnings,
            "bootstrap": bootstrap_settings(self.people),
            "means": self.means,
            "results": self.results,
            "intervals": self.intervals,
            "cmc": self._by_task(lambda score: score.cmc),
            "verification": self._by_task(lambda score: score.verification),
            "rank1_by_probe_view": self._by_task(lambda score: score.rank1_by_probe_view),
            "empty_cells": self._by_task(lambda score: [list(cell) for cell in score.empty_cells]),
            "walks_digest": {str(task): digest for task, digest in self.walks_digests.items()},
            "by_person": pack_people(self.scores),
        }

    def save_json(self, path: str | Path) -> None:
        write_json(path, self.to_dict())

    def save_report(self, path: str | Path) -> None:
        """Write one HTML file that needs no network and runs no script."""
        sections = report_sections(self.scores, self._averages, self.protocol, self.views)
        write_page(
            path, "report", self, self.data_source, {"The model": self.trained_on}, people=self.people, **sections
        )

    def print(self, console: Console | None = None) -> None:
        tables = terminal_tables(self.scores, self._averages, list(self.protocol.probes))
        print_page(console or Console(), self.facts, tables, self.warnings)

    @cached_property
    def _averages(self) -> Averages:
        return Averages(self.scores, list(self.protocol.probes))

    def _by_task(self, pick: Callable[[ConditionScore], T]) -> dict[str, dict[str, T]]:
        return {
            str(task): {condition: pick(score) for condition, score in scores.items()}
            for task, scores in self.scores.items()
        }


def describe_training(trained_on: Ancestry | None, overlap: OverlapCounts | None) -> str:
    if not trained_on:
        return "no data on record"
    return f"{trained_on}" + ("" if overlap else ". It keeps no fingerprints, so overlap with the test is not checked")


def cautions(
    collapsed: dict[str, float],
    split: str,
    people: int,
    overlaps: Mapping[str, OverlapCounts | None],
) -> list[str]:
    """Reasons not to take the figures at face value. ``overlaps`` has an entry for each model."""
    warnings = [overlap.warning(model) for model, overlap in overlaps.items() if overlap and overlap.people]
    if collapsed:
        warnings.append(collapse_warning(collapsed))
    if split == "train" and None in overlaps.values():
        warnings.append("This is the train split. A model that was trained on it has seen these people.")
    if people < FEW_PEOPLE:
        warnings.append(f"The intervals rest on {people} people. With fewer than {FEW_PEOPLE} they are too narrow.")
    return warnings
