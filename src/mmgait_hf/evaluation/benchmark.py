"""Evaluating a model on a dataset folder.

Each rank embeds its share of the walks and spools the embeddings. The ranks then join one output's gallery at a time,
and each searches it for its own probes: memory holds a single gallery, and only outcomes of probes travel.
"""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import gettempdir
from typing import Any, TypeVar

import numpy as np
import torch.distributed as dist
import xxhash
from accelerate.utils import extract_model_from_parallel

from mmgait_hf.evaluation.collapse import collapsed_share, sample_rows
from mmgait_hf.evaluation.embedding import Embedded, Embedder, embed_walks, join, model_embedder, progress
from mmgait_hf.evaluation.plan import Plan
from mmgait_hf.evaluation.protocol import ProtocolLike
from mmgait_hf.evaluation.results import Evaluation
from mmgait_hf.evaluation.saved import run_name
from mmgait_hf.evaluation.search import ConditionScore, GallerySearch
from mmgait_hf.evaluation.spool import Spool
from mmgait_hf.evaluation.tasks import Task
from mmgait_hf.files import needing_room
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.processing.processor import GaitProcessor

SPOOL_MEMORY = 2**30
"""Bytes of embeddings that a rank keeps in memory, over all outputs."""

T = TypeVar("T")


def check_evaluable(config: GaitConfig, data: str | Path, protocol: ProtocolLike = "mmgait", **options: Any) -> None:
    """Raise now whatever `evaluate_model`, with the same ``options``, would raise before it embeds anything."""
    Plan(config, data, protocol, **options)


def evaluate_model(model: GaitModel, processor: GaitProcessor, data: str | Path, **options: Any) -> Evaluation:
    """Score single-modal, cross-modal and fused retrieval. In a process group, every rank calls it and gets the result.

    The ``options`` are those of `Plan`:
        protocol: A built-in name, a YAML file, or a mapping with a file's keys.
        split: ``"test"``, or ``"train"``.
        all_walks: Keep the walks that lack one of the model's streams, for the tasks that do not need it.
        outputs: Score every task among these outputs only.
        tasks: Score exactly these, such as ``["depth", "rgb_sils->lidar_depth"]``.
        allow_training_data: Score people whom the model was trained on, instead of refusing. The result says so.
    """
    model = extract_model_from_parallel(model)
    model.review_source()
    plan = Plan(model.config, data, training_walks=model.training_walks, **options)
    with model_embedder(model, processor, stored=True) as embedder:
        return run_plan(plan, embedder)


def name_run(plan: Plan, embedder: Embedder) -> str:
    """The `Evaluation.run` that this plan will have."""
    rules = plan.trials.protocol.model_dump(exclude={"name"}, exclude_defaults=True)
    model = embedder.digest() or embedder.name
    return run_name("evaluation", model, plan.store.digest, plan.split, rules, len(plan.walks), sorted(plan.tasks))


def walks_digests(plan: Plan) -> dict[Task, str]:
    """For each task, a digest of the walks on each side."""
    names = np.array([xxhash.xxh3_64_intdigest(json.dumps(walk).encode()) for walk in plan.walks], dtype="<u8")

    def digest(output: str, rows: np.ndarray) -> bytes:
        return xxhash.xxh3_64_digest(names[rows[plan.gives[output][rows]]].tobytes())

    sides = plan.trials.probe_rows, plan.trials.gallery_rows
    return {task: xxhash.xxh3_64_hexdigest(b"".join(map(digest, task, sides))) for task in plan.tasks}


def run_plan(plan: Plan, embedder: Embedder) -> Evaluation:
    """Embed each walk of the plan once, and score all its tasks."""
    trials = plan.trials
    is_probe, is_gallery = (
        np.isin(np.arange(len(plan.walks)), rows) for rows in (trials.probe_rows, trials.gallery_rows)
    )
    searching, enrolled = {task.probe for task in plan.tasks}, {task.gallery for task in plan.tasks}
    wanted = {
        output: has & ((is_probe & (output in searching)) | (is_gallery & (output in enrolled)))
        for output, has in plan.gives.items()
    }
    scores: dict[Task, dict[str, ConditionScore]] = {task: {} for task in plan.tasks}
    advice = "They wait there to be scored, unless TMPDIR names another folder"
    with needing_room(f"the embeddings to {gettempdir()}", advice), ExitStack() as stack:
        spools = {output: stack.enter_context(closing(Spool(SPOOL_MEMORY // len(wanted)))) for output in wanted}
        for batch in embed_walks(embedder, plan.store, plan.walks, wanted, "Embedding"):
            for output, piece in batch.items():
                spools[output].add(piece)
        collapsed = _find_collapsed(plan, spools, wanted, embedder.config.distance)
        for output in progress(sorted(enrolled), "Scoring", "gallery"):
            if (wanted[output] & is_gallery).any():
                gallery = GallerySearch(trials, *_gathered(spools[output], is_gallery), embedder.config.distance)
                for task in (task for task in plan.tasks if task.gallery == output):
                    outcomes = gallery.search(*spools[task.probe].read(is_probe))
                    scores[task] = gallery.summarise(_from_every_rank(outcomes))
                del gallery  # before the next one is built
    return Evaluation(
        run=name_run(plan, embedder),
        model=embedder.name,
        model_digest=embedder.digest(),
        trained_on=embedder.trained_on,
        overlap=plan.overlap,
        distance=embedder.config.distance,
        data_source=plan.store.source,
        data_digest=plan.store.digest,
        split=plan.split,
        protocol=trials.protocol,
        counts=plan.counts,
        views=trials.views,
        absent_labels=trials.absent_labels,
        left_out=plan.left_out,
        data_warnings=plan.data_warnings,
        people=len(trials.searchers),
        walks_digests=walks_digests(plan),
        collapsed=collapsed,
        scores=scores,
    )


def _find_collapsed(
    plan: Plan, spools: dict[str, Spool], embedded: dict[str, np.ndarray], distance: str
) -> dict[str, float]:
    collapsed = {}
    for output, has in embedded.items():
        if has.any():
            sample = _gathered(spools[output], np.isin(np.arange(len(has)), sample_rows(np.flatnonzero(has))))
            if share := collapsed_share(sample.embeddings, plan.trials.probe_codes[0, sample.rows], distance):
                collapsed[output] = share
    return collapsed


def _gathered(spool: Spool, wanted: np.ndarray) -> Embedded:
    """The ``wanted`` rows of every rank's spool."""
    return join([share for share in _from_every_rank(spool.read(wanted)) if len(share.rows)])


def _from_every_rank(share: T) -> list[T]:
    if not dist.is_initialized():
        return [share]
    shares = [share] * dist.get_world_size()
    dist.all_gather_object(shares, share)
    return shares
