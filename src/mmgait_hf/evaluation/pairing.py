"""Reading two evaluations, and making sure that they ran the same searches."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.averages import WITH_INTERVALS
from mmgait_hf.evaluation.bootstrap import ByPerson
from mmgait_hf.evaluation.overlap import OverlapCounts
from mmgait_hf.evaluation.protocol import Protocol
from mmgait_hf.evaluation.results import Evaluation
from mmgait_hf.evaluation.saved import HOW_TO_EVALUATE, SavedJson, read_json, source_name, unpack_people
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.hub.provenance import Ancestry, DataSource

EvaluationLike = Evaluation | SavedJson
Streams = tuple[frozenset[str], ...]
Key = tuple[Task, str, str]
"""A task, a condition and a figure."""
_ABOUT_A_MODEL = ("model", "model_digest", "model_data_source", "model_ancestry", "training_overlap", "collapsed")


class Side:
    """One of the two evaluations, read from what `Evaluation.save_json` writes."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.about = {key: saved[key] for key in _ABOUT_A_MODEL}
        self.run = saved["run"]
        self.collapsed = {output: float(share) for output, share in saved["collapsed"].items()}
        self.trained_on = Ancestry(saved["model_ancestry"]) if saved["model_ancestry"] else None
        self.overlap = OverlapCounts(**saved["training_overlap"]) if saved["training_overlap"] else None
        self.left_out = "; ".join(saved["left_out"].values())
        self.data_warnings = list(map(str, saved["data_warnings"]))
        self.data_source = DataSource(**saved["data_source"])
        self.data_digest, self.split = saved["data_digest"], saved["split"]
        self.protocol = Protocol(name=saved["protocol"], **saved["protocol_settings"])
        self.tasks: dict[Streams, Task] = {}
        self.walks: dict[Task, str] = {}
        self.figures: dict[Key, tuple[float, ByPerson]] = {}
        for name, conditions in saved["results"].items():
            task = Task(*name.split("->"))
            self.walks[task] = saved["walks_digest"][name]
            for condition, figures in conditions.items():
                self.tasks[task_streams(task)] = task
                for figure in WITH_INTERVALS:
                    by_person = unpack_people(saved["by_person"], name, condition, figure)
                    if by_person.values.shape != (saved["bootstrap"]["people"],):
                        raise ValueError(f"{name} has other people than the rest.")
                    self.figures[task, condition, figure] = float(figures[figure]), by_person

    def by_person(self, keys: Sequence[Key]) -> list[ByPerson]:
        """These figures, of the people who count in any. Others, whom only this model's streams saw, are left out."""
        figures = [self.figures[key][1] for key in keys]
        counted = np.any([figure.weights for figure in figures], axis=0)
        return [ByPerson(values[counted], weights[counted]) for values, weights in figures]


def task_streams(task: Task) -> Streams:
    """What a task is in any model, because models may name a fusion in different orders."""
    return tuple(frozenset(side.split("+")) for side in task)


def read_side(evaluation: EvaluationLike) -> Side:
    """From an evaluation, its `to_dict`, or its JSON file."""
    source = evaluation.to_dict() if isinstance(evaluation, Evaluation) else evaluation
    side = read_json(
        source, lambda saved: None if "rank1_by_probe_view" in saved and "by_person" not in saved else Side(saved)
    )
    if side is None:
        raise MMGaitError(
            f"{source_name(source)} has no figures by person, which a paired comparison needs. {HOW_TO_EVALUATE}"
        )
    return side


def shared_tasks(a: Side, b: Side) -> dict[Task, Task]:
    """B's name for each task of A that it has too. Raises unless both ran the same searches."""
    rules = [side.protocol.model_copy(update={"name": ""}) for side in (a, b)]
    for what, differs, shown in (
        ("data", a.data_digest != b.data_digest, [f"{side.data_source} [{side.data_digest}]" for side in (a, b)]),
        ("split", a.split != b.split, [a.split, b.split]),
        ("protocol", rules[0] != rules[1], [str(a.protocol), str(b.protocol)]),
    ):
        if differs:
            raise MMGaitError(
                f"A and B differ in their {what}, so their people cannot be paired.\n  A: {shown[0]}\n  B: {shown[1]}\n"
                f"Evaluate both with the same --{what}."
            )
    pairs = {task: b.tasks[streams] for streams, task in a.tasks.items() if streams in b.tasks}
    if not pairs:
        raise no_shared_task(a.tasks.values(), b.tasks.values(), "Evaluate both with the same --tasks.")
    require_same_walks({task: (a.walks[task], b.walks[other]) for task, other in pairs.items()})
    return pairs


def no_shared_task(a: Iterable[Task], b: Iterable[Task], remedy: str) -> MMGaitError:
    tasks = [listing(map(str, side), 6) for side in (a, b)]
    return MMGaitError(f"A and B share no task.\n  A: {tasks[0]}\n  B: {tasks[1]}\n{remedy}")


def require_same_walks(digests: Mapping[Task, tuple[str, str]]) -> None:
    """Raise unless A and B have the same digest of the walks in each task."""
    if unlike := [str(task) for task, (a, b) in digests.items() if a != b]:
        raise MMGaitError(
            f"A and B have different walks in {listing(unlike, 6)}, because a walk is dropped if it lacks one of "
            "the model's streams. Evaluate both with --all-walks."
        )
