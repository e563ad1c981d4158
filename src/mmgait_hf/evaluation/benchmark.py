"""Evaluating a model on a dataset folder.

The galleries are embedded first and shared among the ranks. Each rank then embeds its probes a block at a time,
searches every task's gallery for them, and keeps only the tally: probe embeddings never pile up and never travel.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
import torch.distributed as dist
from accelerate.utils import extract_model_from_parallel

from mmgait_hf.evaluation.embedding import Embedded, Embedder, embed_walks, join, model_embedder
from mmgait_hf.evaluation.plan import Plan
from mmgait_hf.evaluation.protocol import ProtocolLike
from mmgait_hf.evaluation.results import Evaluation
from mmgait_hf.evaluation.search import PROBE_BLOCK, GallerySearch, empty_tally, summarise
from mmgait_hf.evaluation.tasks import Names
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.processing.processor import GaitProcessor

T = TypeVar("T")
Batch = dict[str, Embedded]


def check_evaluable(config: GaitConfig, data: str | Path, protocol: ProtocolLike = "mmgait", **options: object) -> None:
    """Raise now whatever `evaluate_model`, with the same ``options``, would raise before it embeds anything."""
    Plan(config, data, protocol, **options)  # type: ignore[arg-type]


def evaluate_model(
    model: GaitModel,
    processor: GaitProcessor,
    data: str | Path,
    *,
    protocol: ProtocolLike = "mmgait",
    split: str = "test",
    all_walks: bool = False,
    outputs: Names = None,
    tasks: Names = None,
) -> Evaluation:
    """Score single-modal, cross-modal and fused retrieval. In a process group, every rank calls it and gets the result.

    Args:
        all_walks: Keep the walks that lack one of the model's streams, for the tasks that do not need it.
        outputs: Score every task among these outputs only.
        tasks: Score exactly these, such as ``["depth", "rgb_sils->lidar_depth"]``.
    """
    model = extract_model_from_parallel(model)
    plan = Plan(model.config, data, protocol, split=split, all_walks=all_walks, outputs=outputs, tasks=tasks)
    with model_embedder(model, processor) as embedder:
        return run_plan(plan, embedder)


def run_plan(plan: Plan, embedder: Embedder) -> Evaluation:
    """Embed each walk of the plan once, and score all its tasks."""
    trials = plan.trials
    is_probe, is_gallery = trials.in_condition.any(0), np.isin(np.arange(len(plan.walks)), trials.gallery_rows)
    searching, enrolled = {task.probe for task in plan.tasks}, {task.gallery for task in plan.tasks}
    as_probe = {output: has & is_probe & (output in searching) for output, has in plan.gives.items()}
    as_gallery = {output: has & is_gallery & (output in enrolled) for output, has in plan.gives.items()}

    # A walk that is both enrolled and searching gives all its outputs now, and its probe embeddings wait.
    wanted = {output: as_gallery[output] | (as_probe[output] & is_gallery) for output in plan.gives}
    shares, waiting = {output: _Share(int(as_gallery[output].sum())) for output in enrolled}, []
    for batch in embed_walks(embedder, plan.store, plan.walks, wanted, "Gallery"):
        waiting.append(_select(batch, as_probe))
        for output, piece in _select(batch, as_gallery).items():
            shares[output].add(piece)
    galleries = {}
    for output in sorted(enrolled):
        if pieces := [piece for piece in _from_every_rank(shares.pop(output).filled()) if len(piece.rows)]:
            galleries[output] = GallerySearch(trials, *join(pieces), embedder.config.distance)

    wanted = {output: as_probe[output] & ~is_gallery for output in plan.gives}
    tallies = {task: empty_tally(trials) for task in plan.tasks}
    for block in _blocks(chain(waiting, embed_walks(embedder, plan.store, plan.walks, wanted, "Probes"))):
        for task, tally in tallies.items():
            if task.probe in block and task.gallery in galleries:
                galleries[task.gallery].add_to(tally, *block[task.probe])

    every_tally = _from_every_rank(tallies)
    scores = {}
    for task in plan.tasks:
        total = sum((share[task] for share in every_tally), empty_tally(trials))
        scores[task] = summarise(trials, total, int(as_gallery[task.gallery].sum()))
    return Evaluation(
        model=embedder.name,
        trained_on=embedder.trained_on,
        distance=embedder.config.distance,
        data_source=plan.store.source,
        split=plan.split,
        protocol=trials.protocol,
        counts=plan.counts,
        views=trials.views,
        absent_labels=trials.absent_labels,
        scores=scores,
    )


class _Share:
    """One rank's part of a gallery, in a single allocation: many small ones are not given back when freed."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._rows: list[int] = []
        self._embeddings = torch.empty(0)

    def add(self, piece: Embedded) -> None:
        if not self._rows:
            self._embeddings = piece.embeddings.new_empty(self._capacity, *piece.embeddings.shape[1:])
        self._embeddings[len(self._rows) :][: len(piece.rows)] = piece.embeddings
        self._rows += piece.rows.tolist()

    def filled(self) -> Embedded:
        """A copy, because pickling a view would send the unused capacity too."""
        return Embedded(np.array(self._rows), self._embeddings[: len(self._rows)].clone())


def _select(batch: Batch, masks: dict[str, np.ndarray]) -> Batch:
    kept = {output: masks[output][piece.rows] for output, piece in batch.items()}
    return {
        output: Embedded(piece.rows[kept[output]], piece.embeddings[kept[output]])
        for output, piece in batch.items()
        if kept[output].any()
    }


def _blocks(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Join batches until the matrix products are large enough to be efficient."""
    pending: dict[str, list[Embedded]] = defaultdict(list)
    for batch in batches:
        for output, piece in batch.items():
            pending[output].append(piece)
            if sum(len(piece.rows) for piece in pending[output]) >= PROBE_BLOCK:
                yield {output: join(pending.pop(output))}
    yield {output: join(pieces) for output, pieces in pending.items()}


def _from_every_rank(share: T) -> list[T]:
    if not dist.is_initialized():
        return [share]
    shares = [share] * dist.get_world_size()
    dist.all_gather_object(shares, share)
    return shares
