"""The outcome of an evaluation, with everything that a reader needs to judge its figures."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console

from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.evaluation.report import render_report
from mmgait_hf.evaluation.search import ConditionScore, Figures
from mmgait_hf.evaluation.tables import Scores
from mmgait_hf.evaluation.terminal import print_tables
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.files import write_text
from mmgait_hf.hub.provenance import DataSource

RESULTS_FORMAT_VERSION = 1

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

    model: str
    trained_on: DataSource | None
    distance: str
    data_source: DataSource
    split: str
    protocol: Protocol
    counts: WalkCounts
    views: list[str]
    absent_labels: list[str]
    scores: Scores

    @property
    def results(self) -> dict[str, dict[str, Figures]]:
        """``results["rgb_sils->depth"]["NM"]["rank1"]``. A condition with nothing to score is absent."""
        return self._by_task(lambda score: score.figures)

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
            "Data": f"{self.data_source}; {self.split} split",
            "Model": f"{self.model}, {self.distance} distance",
            "Trained on": str(self.trained_on or "no data on record"),
            "Protocol": str(self.protocol),
            "Walks": walks,
        }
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
            "format_version": RESULTS_FORMAT_VERSION,
            "protocol": self.protocol.name,
            "data_source": self.data_source.model_dump(),
            "split": self.split,
            "model": self.model,
            "model_data_source": self.trained_on.model_dump() if self.trained_on else None,
            "distance": self.distance,
            "protocol_settings": self.protocol.model_dump(exclude={"name"}),
            "counts": asdict(self.counts),
            "results": self.results,
            "rank1_by_probe_view": self._by_task(lambda score: score.rank1_by_probe_view),
            "empty_cells": self._by_task(lambda score: [list(cell) for cell in score.empty_cells]),
        }

    def save_json(self, path: str | Path) -> None:
        write_text(Path(path).expanduser(), json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n")

    def save_report(self, path: str | Path) -> None:
        """Write one HTML file that needs no network and runs no script."""
        simulated = any(source and source.kind == "simulated" for source in (self.data_source, self.trained_on))
        page = render_report(self.facts, self.scores, self.protocol, self.views, simulated=simulated)
        write_text(Path(path).expanduser(), page)

    def print(self, console: Console | None = None) -> None:
        print_tables(console or Console(), self.facts, self.scores, list(self.protocol.probes))

    def _by_task(self, pick: Callable[[ConditionScore], T]) -> dict[str, dict[str, T]]:
        return {
            str(task): {condition: pick(score) for condition, score in scores.items()}
            for task, scores in self.scores.items()
        }
