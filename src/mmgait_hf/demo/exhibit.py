"""A model and the few people on show, with their embeddings, which are computed when first needed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from mmgait_hf.data.store import GaitStore
from mmgait_hf.demo.walks import SimulatedWalks
from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.embedding import model_embedder
from mmgait_hf.evaluation.protocol import ProtocolLike, load_protocol
from mmgait_hf.evaluation.scoring import finite_float32
from mmgait_hf.evaluation.trials import Trials
from mmgait_hf.modalities import Recording, Walk, streams_of
from mmgait_hf.models.loading import PACKAGED_MODELS, model_name
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.routing import find_output
from mmgait_hf.models.training_walks import stored_sequences
from mmgait_hf.ops.ranking import DistanceIndex
from mmgait_hf.ops.threads import without_kernels
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.retrieval.walk_files import pick_outputs, possible_outputs
from mmgait_hf.sensors.conventions import foreign_drawings

T = TypeVar("T")


class Hit(NamedTuple):
    walk: Walk
    distance: float


class Exhibit:
    """The first ``people`` of a dataset or of the simulator, in evenly spread ``views``."""

    def __init__(
        self,
        model: GaitModel,
        processor: GaitProcessor,
        data: str | Path | None = None,
        *,
        protocol: ProtocolLike = "mmgait",
        split: str = "test",
        people: int = 16,
        views: int = 3,
    ) -> None:
        self.model, self.processor = model, processor
        self.store = GaitStore(data, split) if data else SimulatedWalks(people, views)
        self.split = split if data else None
        model.review_source()
        self.trained_on = model.config.trained_on
        self.left_out = foreign_drawings(model.config.conventions, self.store.conventions)
        """The streams that are not drawn as the model knows them, each with the reason."""
        self.outputs = self.usable_outputs(self.store.streams, self.left_out, data or "The simulator")
        pairs = list(combinations([output for output in self.outputs if "+" not in output], 2))
        self.fuses_any = len(pairs) > 1 and all(map(model.config.name_output, pairs))
        """Whether any of the streams go together, which makes too many outputs to list."""

        everything = Trials(load_protocol(protocol), self.store.walks)
        places = np.unique(np.linspace(0, len(everything.views), views, endpoint=False).astype(int))
        subjects, shown = set(everything.subjects[:people]), {everything.views[place] for place in places}
        self.walks = [walk for walk in self.store.walks if walk.subject in subjects and walk.view in shown]
        self.trained_on_people: set[str] = set()
        if isinstance(self.store, GaitStore):
            own = [walk for walk in self.store.walks if walk.subject in subjects]
            self.trained_on_people = model.training_walks.find(stored_sequences(self.store, own)).people
        self.trials = Trials(everything.protocol, self.walks)
        self.gallery = [self.walks[row] for row in self.trials.gallery_rows]
        self.templates = [self.walks[row] for row in np.flatnonzero(self.trials.is_template)]
        """The gallery without the protocol's distractors."""
        self.probes = [self.walks[row] for row in np.flatnonzero(self.trials.in_condition.any(0))]

        self._worker = ThreadPoolExecutor(1, "model")
        # A Space starts with no compiled kernels, and for a packaged model, compiling takes longer than it saves.
        self._kernel_choice = without_kernels if model_name(model) in PACKAGED_MODELS else nullcontext
        self._embeddings: dict[tuple[str, Walk], torch.Tensor] = {}

    def usable_outputs(self, streams: Collection[str], left_out: Mapping[str, str], source: object) -> list[str]:
        """The outputs that the streams give without those ``left_out``. An error if there is none."""
        outputs = possible_outputs(self.model.config, [name for name in streams if name not in left_out])
        if not outputs:
            pick_outputs(self.model.config, streams, (), source)
            reasons = "; ".join(left_out.values())
            raise MMGaitError(f"{source} has nothing that this model can take: {reasons}. Use another model.")
        return outputs

    def submit(self, work: Callable[..., T], *arguments: Any, **keywords: Any) -> Future[T]:
        """All work with the model takes turns, so a query waits for one walk of the background work at most."""

        def job() -> T:
            with self._kernel_choice():
                return work(*arguments, **keywords)

        return self._worker.submit(job)

    def run(self, work: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        return self.submit(work, *arguments, **keywords).result()

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def name_output(self, chosen: str | Sequence[str] | None) -> str:
        """The model's name for what a visitor chose: an output, or streams in any order."""
        if not chosen:
            raise MMGaitError("Choose one or more streams for the query, and for the gallery.")
        return find_output(self.model.config, chosen if isinstance(chosen, str) else "+".join(chosen))

    def has(self, output: str, walk: Walk) -> bool:
        return all(self.store.has(stream, walk) for stream in streams_of(output))

    def read(self, walk: Walk, output: str | None = None) -> dict[str, Recording]:
        """The streams behind an output; by default all that the walk has."""
        if walk not in self.walks:
            raise MMGaitError(f"The walk {walk} was not recorded. Choose another.")
        if output and (lacking := [name for name in streams_of(output) if not self.store.has(name, walk)]):
            raise MMGaitError(f"The walk {walk} has no {lacking[0]}. Choose another walk or stream.")
        streams = streams_of(output) if output else self.store.streams
        return {name: self.store.read(name, walk) for name in streams if self.store.has(name, walk)}

    def embed(self, walk: Walk, outputs: Sequence[str]) -> None:
        if new := [output for output in outputs if (output, walk) not in self._embeddings and self.has(output, walk)]:
            recordings = {name: [frames] for output in new for name, frames in self.read(walk, output).items()}
            with model_embedder(self.model, self.processor, stored=True) as embedder:
                for output, rows in embedder.embed(recordings, new).items():
                    self._embeddings[output, walk] = finite_float32(rows, [0], [walk], output)

    def embeddings(self, output: str, walks: Sequence[Walk]) -> torch.Tensor:
        for walk in walks:
            self.embed(walk, [output])
        return torch.cat([self._embeddings[output, walk] for walk in walks])

    def search(self, query: Walk, query_output: str, gallery_output: str, gallery_view: str) -> list[Hit]:
        """Every template of one view, nearest first. As in the benchmark, a walk is never its own match."""
        self.read(query, query_output)
        walks = [walk for walk in self.templates if walk.view == gallery_view and walk != query]
        if not (walks := [walk for walk in walks if self.has(gallery_output, walk)]):
            raise MMGaitError(f"No gallery walk at the view {gallery_view} has {gallery_output}. Choose another.")
        index = DistanceIndex(self.embeddings(gallery_output, walks), self.model.config.distance)
        distances = index.distances(self.embeddings(query_output, [query]))[0].clamp(min=0).tolist()
        # Ties count against the query.
        return sorted(map(Hit, walks, distances), key=lambda hit: (hit.distance, hit.walk.subject == query.subject))
