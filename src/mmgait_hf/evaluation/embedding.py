"""Embedding the walks of a dataset, in batches of bounded size that are dealt out to the ranks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from tqdm.auto import tqdm

from mmgait_hf.data.store import GaitStore
from mmgait_hf.evaluation.scoring import finite_float32
from mmgait_hf.hub.provenance import Ancestry
from mmgait_hf.modalities import Recording, Walk, streams_of
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.training_walks import TrainingWalks
from mmgait_hf.processing.processor import GaitProcessor

BATCH_WALKS = 32
BATCH_FRAMES = 8192
"""Over all streams of a batch: about 100 MB of colour frames."""

T = TypeVar("T")
Recordings = Mapping[str, list[Recording]]


@dataclass(frozen=True)
class Embedder:
    """What evaluation needs of a model, learned or not."""

    name: str
    config: GaitConfig
    embed: Callable[[Recordings, list[str]], Mapping[str, torch.Tensor]]
    """From each stream's recordings and the outputs wanted, to (walks, parts, dim) for each output."""
    digest: Callable[[], str | None] = lambda: None
    """Of the weights, if there are any. It reads them all, so it is computed only when asked for."""
    training_walks: TrainingWalks | None = None

    @property
    def trained_on(self) -> Ancestry | None:
        return self.config.trained_on


class Embedded(NamedTuple):
    """One output's embeddings, on the CPU, for some rows of a list of walks."""

    rows: np.ndarray
    embeddings: torch.Tensor


def join(pieces: Sequence[Embedded]) -> Embedded:
    return Embedded(np.concatenate([piece.rows for piece in pieces]), torch.cat([piece.embeddings for piece in pieces]))


@contextmanager
def model_embedder(
    model: GaitModel, processor: GaitProcessor, name: str | None = None, *, stored: bool = False
) -> Iterator[Embedder]:
    """A model in evaluation mode. Afterwards each of its modules is in the mode that it had, frozen ones included.

    ``stored`` walks come from a dataset folder, and are not checked again.
    """

    @torch.no_grad()
    def embed(recordings: Recordings, outputs: list[str]) -> Mapping[str, torch.Tensor]:
        inputs = processor.pack_stored(recordings) if stored else processor(**recordings)  # type: ignore[arg-type]
        return model(**inputs.to(model.device), outputs=outputs).embeddings

    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        digest = cache(lambda: model_digest(model, processor))
        yield Embedder(name or model.config.model_type, model.config, embed, digest, model.training_walks)
    finally:
        for module, training in modes:
            module.train(training)


def embed_walks(
    embedder: Embedder, store: GaitStore, walks: Sequence[Walk], wanted: Mapping[str, np.ndarray], label: str
) -> Iterator[dict[str, Embedded]]:
    """This rank's share of the batches. ``wanted`` has a mask over ``walks`` for each output.

    Each walk passes the model once, for all its outputs, in a batch that does not depend on the number of ranks.
    """
    rank, ranks = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    batches = list(_batches(store, walks, wanted))[rank::ranks]
    for outputs, streams, rows in progress(batches, label, "batch"):
        recordings = {stream: [store.read(stream, walks[row]) for row in rows] for stream in streams}
        yield {
            output: Embedded(np.array(rows), finite_float32(embeddings, rows, walks, output))
            for output, embeddings in embedder.embed(recordings, outputs).items()
        }


def progress(steps: Sequence[T], label: str, unit: str) -> Iterable[T]:
    """A bar on the first rank's terminal."""
    return tqdm(
        steps, label, leave=False, unit=unit, disable=True if dist.is_initialized() and dist.get_rank() else None
    )


def _batches(
    store: GaitStore, walks: Sequence[Walk], wanted: Mapping[str, np.ndarray]
) -> Iterator[tuple[list[str], list[str], list[int]]]:
    """Outputs, their streams, and rows that all want exactly those outputs."""
    groups = defaultdict(list)
    for row in np.flatnonzero(np.any(list(wanted.values()), axis=0)).tolist():
        groups[tuple(output for output, mask in wanted.items() if mask[row])].append(row)
    for outputs, rows in groups.items():
        streams = list(dict.fromkeys(stream for output in outputs for stream in streams_of(output)))
        batch, frames = [], 0
        for row in rows:
            batch.append(row)
            frames += sum(store.length(stream, walks[row]) for stream in streams)
            if len(batch) == BATCH_WALKS or frames >= BATCH_FRAMES or row == rows[-1]:
                yield list(outputs), streams, batch
                batch, frames = [], 0
