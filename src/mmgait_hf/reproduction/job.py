"""Carrying out a reproduction, on any number of ranks, from wherever it last stopped."""

import json
from collections.abc import Callable, Sequence
from io import StringIO
from pathlib import Path
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from rich.console import Console

from mmgait_hf.data.format import SPLITS, read_manifest
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.evaluation.benchmark import check_evaluable, evaluate_model
from mmgait_hf.evaluation.overlap import TrainingDataError
from mmgait_hf.evaluation.results import Evaluation
from mmgait_hf.evaluation.tasks import split_names
from mmgait_hf.hub.published import Table, published
from mmgait_hf.models.training_walks import TrainingWalks
from mmgait_hf.ranks import own_accelerator
from mmgait_hf.reproduction.comparison import Comparison, find_obstacles
from mmgait_hf.reproduction.display import print_comparison, print_plan
from mmgait_hf.reproduction.folder import ReproductionFolder
from mmgait_hf.reproduction.runs import Run, choose_tables
from mmgait_hf.training.loop import train
from mmgait_hf.training.setup import add_training_walks, check_plan, fit_to_data
from mmgait_hf.training.stopping import together

T = TypeVar("T")


class Reproduction:
    """The runs behind some of the paper's tables, such as ``["table-3", "figure-4"]`` or ``"all"``.

    Args:
        tiny: Train each recipe's tiny stand-in, on the same streams.
        max_steps: Stop every run after this step. A later call with more, or none, goes on from there.
        overrides: ``key=value`` changes to every recipe.
        only: Work on these of the tables' recipes, and leave the others for another call.
    """

    def __init__(
        self,
        tables: str | Sequence[str],
        data: str | Path,
        output: str | Path,
        *,
        tiny: bool = False,
        max_steps: int | None = None,
        overrides: Sequence[str] = (),
        only: str | Sequence[str] = (),
    ) -> None:
        self.tables = choose_tables(tables)
        names = list(dict.fromkeys(name for table in self.tables.values() for name in table.recipes))
        self.only = split_names(only) or names
        for name in self.only:
            if name not in names:
                raise unknown_name("recipe of these tables", name, names)
        if max_steps is not None and max_steps < 1:
            raise MMGaitError(f"--max-steps must be 1 or more, but is {max_steps}.")
        self.data, self.tiny = data, tiny
        self.folder = ReproductionFolder(Path(output).expanduser(), read_manifest(data))

        self.runs: dict[str, Run] = {}
        self.impossible: dict[str, str] = {}
        held = set.intersection(*(set(self.folder.data.streams(split)) for split in SPLITS))
        for name in names:
            run = Run.of(name, tiny=tiny, overrides=overrides, max_steps=max_steps)
            if lacking := [stream for stream in run.recipe.build_config().streams if stream not in held]:
                self.impossible[name] = f"needs {', '.join(lacking)} in both splits of the data"
            else:
                self.runs[name] = run

    def print_plan(self, console: Console | None = None) -> None:
        """Say what ``run`` would do, and write nothing."""
        self.folder.check()
        rows = [(name, run.steps, self._state(run)) for name, run in self.runs.items()]
        skipped = [(name, None, f"skipped: {reason}") for name, reason in self.impossible.items()]
        trained = ((run, max(run.steps, self.folder.read(run).steps)) for run in self.runs.values())
        print_plan(console or Console(), [*rows, *skipped], find_obstacles(self.folder.data, trained, tiny=self.tiny))

    def run(self, console: Console | None = None) -> dict[str, Comparison]:
        """Train and evaluate what is not finished, then print and save the tables. Every rank calls it."""
        console = console or Console()
        with own_accelerator():
            pass  # connects the ranks
        pending = [self.runs[name] for name in _on_main(lambda: self._begin(console))]
        for run in pending:
            self._check(run)
        _on_main(self.folder.create)
        for number, run in enumerate(pending, 1):
            PartialState().print(f"\nRun {number} of {len(pending)}: {run.name}")
            self._carry_out(run)
        return _on_main(lambda: self._finish(console))

    def _state(self, run: Run) -> str:
        done = self.folder.trained_steps(run)
        if self.folder.read(run).completes(run):
            return "finished"
        if run.name not in self.only:
            return "left out by --only"
        if done >= run.steps:
            return "evaluate"
        return f"resume after step {done:,}, evaluate" if done else "train, evaluate"

    def _begin(self, console: Console) -> list[str]:
        """The runs that have work left."""
        self.print_plan(console)
        chosen = [run for name, run in self.runs.items() if name in self.only]
        if not chosen:
            reasons = "; ".join(f"{name}: {self.impossible[name]}" for name in self.only)
            raise MMGaitError(f"Nothing can run on {self.data} ({reasons}). Choose another table, or other data.")
        return [run.name for run in chosen if not self.folder.read(run).completes(run)]

    def _check(self, run: Run) -> None:
        """Refuse now what would otherwise fail days in."""
        try:
            with together(PartialState()):
                fitted, sampler = fit_to_data(run.recipe, self.data, PartialState().print)
                protocol, walks = published().paper.protocol, add_training_walks(TrainingWalks(), sampler)
                check_evaluable(fitted.build_config(), self.data, protocol, tasks=run.tasks, training_walks=walks)
                check_plan(fitted, self.data, PartialState().num_processes, run.steps)
        except TrainingDataError as error:
            advice = "Prepare the data again, with those people in one split only."
            raise MMGaitError(
                f"{run.name} cannot be scored, so nothing was trained. {error.finding} {advice}"
            ) from error
        except MMGaitError as error:
            raise MMGaitError(f"{run.name} cannot run, so nothing was trained. {error}") from error

    def _carry_out(self, run: Run) -> None:
        _on_main(lambda: self.folder.write(run, self.folder.read(run)))
        model = train(run.recipe, self.data, self.folder.run_path(run), max_steps=run.steps)
        processor, protocol = model.config.make_processor(), published().paper.protocol
        evaluation = evaluate_model(model, processor, self.data, protocol=protocol, tasks=run.tasks)
        _on_main(lambda: self._keep(run, evaluation))

    def _keep(self, run: Run, evaluation: Evaluation) -> None:
        scored = {"steps": self.folder.trained_steps(run), "evaluation": evaluation.to_dict()}
        self.folder.write(run, self.folder.read(run).model_copy(update=scored))
        for key, table in self.tables.items():
            if run.name in table.recipes:
                self._save(key, self._compare(table))

    def _finish(self, console: Console) -> dict[str, Comparison]:
        comparisons = {key: self._compare(table) for key, table in self.tables.items()}
        for key, comparison in comparisons.items():
            self._save(key, comparison)
            print_comparison(console, comparison)
        console.out(f"\nSaved {', '.join(comparisons)} as .txt and .json in {self.folder.path}.", highlight=False)
        return comparisons

    def _compare(self, table: Table) -> Comparison:
        records = {name: self.folder.read(self.runs[name]) for name in table.recipes if name in self.runs}
        scored = {name: record for name, record in records.items() if record.evaluation}
        gaps = {name: self.impossible.get(name, "not run yet") for name in table.recipes if name not in scored}
        trained = ((self.runs[name], record.steps) for name, record in scored.items())
        data = self.folder.data
        return Comparison(table, data.source, scored, gaps, find_obstacles(data, trained, tiny=self.tiny))

    def _save(self, key: str, comparison: Comparison) -> None:
        text = StringIO()
        print_comparison(Console(file=text, width=80, color_system=None, force_jupyter=False), comparison)
        self.folder.save(f"{key}.txt", text.getvalue().lstrip())
        self.folder.save(f"{key}.json", json.dumps(comparison.to_dict(), indent=1) + "\n")


def _on_main(work: Callable[[], T]) -> T:
    """Let the main process do it, and give every rank its result or its error."""
    with together(PartialState()):
        result = work() if PartialState().is_main_process else None
    return broadcast_object_list([result])[0]
