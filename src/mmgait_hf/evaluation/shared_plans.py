"""Planning two models' evaluations so that they can be compared, before either embeds anything."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmgait_hf.evaluation.benchmark import walks_digests
from mmgait_hf.evaluation.pairing import no_shared_task, require_same_walks, task_streams
from mmgait_hf.evaluation.plan import Plan
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.training_walks import TrainingWalks


def plan_both(
    a: GaitConfig,
    b: GaitConfig,
    data: str | Path,
    training_walks: Sequence[TrainingWalks | None] = (None, None),
    **options: Any,
) -> list[Plan]:
    """A plan for each model, with those tasks of either that both can do. The ``options`` are those of `Plan`."""
    own = [Plan(config, data, **options).tasks for config in (a, b)]
    either = {task_streams(task): task for task in (*own[0], *own[1])}.values()
    shared = [str(task) for task in either if can_do(a, task) and can_do(b, task)]
    if not shared:
        raise no_shared_task(own[0], own[1], "Compare models that have an output in common.")
    options.update(outputs=None, tasks=shared)
    plans = [
        Plan(config, data, training_walks=walks, **options)
        for config, walks in zip((a, b), training_walks, strict=True)
    ]
    digests = zip(*(walks_digests(plan).values() for plan in plans), strict=True)
    require_same_walks(dict(zip(plans[0].tasks, digests, strict=True)))
    return plans


def can_do(config: GaitConfig, task: Task) -> bool:
    return all(streams <= set(config.streams) and config.name_output(streams) for streams in task_streams(task))
