"""The ``gait-embedding`` task of `transformers.pipeline`."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from transformers import AutoModel, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from mmgait_hf.errors import MMGaitError
from mmgait_hf.models.loading import DEFAULT_MODEL, PACKAGED_MODELS

logger = logging.getLogger(__name__)

TASK = "gait-embedding"


class GaitEmbeddingPipeline(Pipeline):
    """From one walk, as a mapping of its streams or as a path, to a (parts, dim) tensor for each output.

    A path is read as `mmgait embed` reads it, with ``sensor``, ``method`` and ``person``. Passes are averaged.

    Example:
        >>> embed = pipeline("gait-embedding")  # omnigait-sim, unless a `model` is given
        >>> embed({"rgb_sils": walk, "depth": depth}, outputs=["rgb_sils+depth"])
        >>> embed("monday.mp4")
    """

    _load_processor: Any = True
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False
    _load_tokenizer: Any = False

    def _sanitize_parameters(  # type: ignore[override]
        self,
        outputs: str | Sequence[str] | None = None,
        sensor: str | None = None,
        method: str | None = None,
        person: int | Sequence[int] | None = None,
    ) -> tuple[dict, dict, dict]:
        given = {"outputs": outputs, "sensor": sensor, "method": method, "person": person}
        return {name: value for name, value in given.items() if value is not None}, {}, {}

    def preprocess(self, input_: Any, outputs: Any = None, **raw: Any) -> Any:
        if isinstance(input_, str | os.PathLike):
            return self._read(Path(input_).expanduser(), [outputs] if isinstance(outputs, str) else outputs, **raw)
        if not isinstance(input_, Mapping):
            raise MMGaitError(
                f"A walk must name its streams, as in {{'depth': frames}}, or be a path, got a {type(input_).__name__}."
            )
        inputs = self.processor(**input_)  # type: ignore[misc]
        if (walks := max(len(inputs[f"{name}_lengths"]) for name in input_)) > 1:
            raise MMGaitError(f"A mapping holds one walk, but got {walks}. Pass a list of mappings.")
        return {**inputs, "outputs": outputs}

    def _read(self, path: Path, outputs: Sequence[str] | None, person: Any = (), **raw: Any) -> dict[str, Any]:
        # Importing the package registers this class, and must not import the readers.
        from mmgait_hf.retrieval.passes import RawOptions
        from mmgait_hf.retrieval.screening import report
        from mmgait_hf.retrieval.walk_files import read_walks

        options = RawOptions(person=[person] if isinstance(person, int) else person, **raw)
        config: Any = self.model.config
        source = read_walks(path, config, outputs or (), options)
        report(source.notes)
        if len(source.passes) > 1:
            logger.warning("%s", source.describe_passes())
        inputs = self.processor(**{name: [walk[name] for walk in source.walks] for name in source.walks[0]})  # type: ignore[misc]
        return {**inputs, "outputs": outputs or source.outputs}

    def _forward(self, input_tensors: Any, **_: Any) -> Any:
        return self.model.eval()(**input_tensors).embeddings

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        return {output: rows.float().mean(0) for output, rows in model_outputs.items()}

    def get_iterator(self, inputs: Iterable[Any], _workers: int, _batch_size: int, *steps: Any) -> Iterator[Any]:
        """A walk is already a batch of frames, and transformers would pad walks to one length."""
        return (self.run_single(walk, *steps) for walk in inputs)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save a plain model folder. transformers would add this class's source, and leave out the processor."""
        for part in (self.model, self.processor):
            part.save_pretrained(save_directory, **kwargs)  # type: ignore[union-attr]


def register_pipeline() -> None:
    default = {"model": (str(PACKAGED_MODELS[DEFAULT_MODEL]), "main")}
    PIPELINE_REGISTRY.register_pipeline(TASK, pipeline_class=GaitEmbeddingPipeline, pt_model=AutoModel, default=default)
