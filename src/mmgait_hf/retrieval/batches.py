"""Embedding the walks that a command names, from files or from a dataset folder."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from mmgait_hf.data.audit import doubtful_walks
from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.summary import Note, printable
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.embedding import embed_walks, join, model_embedder
from mmgait_hf.evaluation.trials import listing
from mmgait_hf.extraction.clip import blaming
from mmgait_hf.modalities import Walk, streams_of, without_pass
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.retrieval.screening import why_unusable
from mmgait_hf.retrieval.storage import locked, write_private
from mmgait_hf.retrieval.walk_files import SourceWalks, needed_streams, pick_known_outputs
from mmgait_hf.sensors.plausibility import MIN_FRAMES

logger = logging.getLogger(__name__)

EMBEDDINGS_FORMAT_VERSION = 1
UNUSABLE = "walks that are blank or too short"


class Batch(NamedTuple):
    """One output's embeddings, and where each came from: a dataset's walk, or a path."""

    sources: list
    embeddings: torch.Tensor


def embed_sources(model: GaitModel, processor: GaitProcessor, sources: Iterable[SourceWalks]) -> dict[str, Batch]:
    """A row for each walk. The passes of a recording all have its path."""
    paths, rows = defaultdict(list), defaultdict(list)
    with model_embedder(model, processor) as embedder:
        for source in sources:
            with blaming(str(source.path)):
                for walk in source.walks:
                    embedded = embedder.embed({name: [frames] for name, frames in walk.items()}, source.outputs)
                    for output, row in embedded.items():
                        paths[output].append(source.path)
                        rows[output].append(row.to("cpu", torch.float32))
    return {output: Batch(paths[output], torch.cat(rows[output])) for output in paths}


def identifying(source: SourceWalks) -> SourceWalks:
    """Without the passes that are too short to identify anybody. It is an error if no walk is left."""
    problems = list(map(why_unusable, source.walks))
    if all(problems):
        raise MMGaitError(printable(f"{source.path}: {problems[0]}"))
    usable = [not problem for problem in problems]
    notes = [Note("skipped", UNUSABLE, str(source.path), problem) for problem in problems if problem]
    return source._replace(
        walks=list(compress(source.walks, usable)),
        passes=list(compress(source.passes, usable)),
        notes=source.notes + notes,
    )


def embed_dataset(
    model: GaitModel,
    processor: GaitProcessor,
    data: str | Path,
    split: str,
    asked: Sequence[str] = (),
    *,
    subjects: Sequence[str] = (),
    conditions: Sequence[str] = (),
    for_gallery: bool = False,
    narrow: Callable[[GaitStore, list[Walk]], list[Walk]] | None = None,
) -> dict[str, Batch]:
    """The walks of these subjects and conditions, by default all, that ``narrow`` keeps and that have the streams.

    ``for_gallery`` leaves out, and names, those that are blank or too short.
    """
    held = read_manifest(data).streams(split) or GaitStore(data, split).streams  # the store explains an empty split
    outputs = pick_known_outputs(
        model.config, held, asked, data, lambda streams: GaitStore(data, split, streams).conventions
    )
    store = GaitStore(data, split, needed_streams(outputs))
    for doubt in doubtful_walks(store):
        logger.warning("%s", doubt)
    walks = store.walks
    for field, labels in (("subject", set(subjects)), ("condition", set(conditions))):
        present = set().union(*(_labels(walk, field) for walk in walks))
        if absent := labels - present:
            raise MMGaitError(
                printable(f"The {split} split of {data} has no {field} {listing(absent)}. It has: {listing(present)}.")
            )
        walks = [walk for walk in walks if not labels or labels & _labels(walk, field)]
    walks = narrow(store, walks) if narrow else walks
    wanted = {
        output: np.array([all(store.has(name, walk) for name in streams_of(output)) for walk in walks], bool)
        for output in outputs
    }
    if for_gallery:
        _leave_out_unusable(store, walks, wanted)
    if lacking := [output for output, mask in wanted.items() if not mask.any()]:
        raise MMGaitError(f"None of the chosen walks of {data} has usable {listing(lacking)}. Choose others.")
    with model_embedder(model, processor, stored=True) as embedder:
        batches = list(embed_walks(embedder, store, walks, wanted, "Embedding"))
    joined = {output: join([batch[output] for batch in batches if output in batch]) for output in outputs}
    return {
        output: Batch([walks[row] for row in np.sort(rows)], embeddings[rows.argsort()])
        for output, (rows, embeddings) in joined.items()
    }


def _leave_out_unusable(store: GaitStore, walks: Sequence[Walk], wanted: dict[str, np.ndarray]) -> None:
    for output, mask in wanted.items():
        unusable = []
        for row in np.flatnonzero(mask).tolist():
            if why_unusable({name: store.read(name, walks[row]) for name in streams_of(output)}):
                mask[row] = False
                unusable.append(str(walks[row]))
        if unusable:
            rule = f"fewer than {MIN_FRAMES} distinct frames"
            logger.warning(
                "%s", printable(f"Left out {len(unusable):,} {output} {UNUSABLE} ({rule}): {listing(unusable, 100)}.")
            )


def _labels(walk: Walk, field: str) -> set[str]:
    return {walk.subject} if field == "subject" else {walk.condition, without_pass(walk.condition)}


def save_embeddings(
    path: Path, batches: dict[str, Batch], model: GaitModel, processor: GaitProcessor, overwrite: bool = False
) -> None:
    """A safetensors file with an (n, parts, dim) tensor for each output, and its rows' names in the metadata."""
    metadata = {
        "format_version": str(EMBEDDINGS_FORMAT_VERSION),
        "model_digest": model_digest(model, processor),
        "distance": model.config.distance,
        "walks": json.dumps({output: batch.sources for output, batch in batches.items()}, default=str),
    }
    with locked(path) as target:
        if target.exists() and not overwrite:
            raise MMGaitError(f"{path} exists. Name another file, or pass --overwrite.")
        write_private(target, {output: batch.embeddings.numpy() for output, batch in batches.items()}, metadata)
