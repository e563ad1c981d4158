"""The ``gait-embedding`` task of `transformers.pipeline`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from transformers import AutoModel, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from mmgait_hf.errors import MMGaitError

TASK = "gait-embedding"


class GaitEmbeddingPipeline(Pipeline):
    """From one walk, as a mapping of its streams, to a (parts, dim) tensor for each output.

    Example:
        >>> embed = pipeline("gait-embedding", model="bnu-ivc/omnigait")
        >>> embed({"rgb_sils": walk, "depth": depth}, outputs=["rgb_sils+depth"])
    """

    _load_processor: Any = True
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False
    _load_tokenizer: Any = False

    def _sanitize_parameters(self, outputs: str | Sequence[str] | None = None) -> tuple[dict, dict, dict]:  # type: ignore[override]
        return {}, {} if outputs is None else {"outputs": outputs}, {}

    def preprocess(self, input_: Any, **_: Any) -> Any:
        if not isinstance(input_, Mapping):
            raise MMGaitError(
                f"A walk must name its streams, as in {{'depth': frames}}, got a {type(input_).__name__}."
            )
        inputs = self.processor(**input_)  # type: ignore[misc]
        if (walks := max(len(inputs[f"{name}_lengths"]) for name in input_)) > 1:
            raise MMGaitError(f"A mapping holds one walk, but got {walks}. Pass a list of mappings.")
        return inputs

    def _forward(self, input_tensors: Any, **parameters: Any) -> Any:
        return self.model.eval()(**input_tensors, **parameters).embeddings

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        return {output: rows[0].float() for output, rows in model_outputs.items()}

    def get_iterator(self, inputs: Iterable[Any], _workers: int, _batch_size: int, *steps: Any) -> Iterator[Any]:
        """A walk is already a batch of frames, and transformers would pad walks to one length."""
        return (self.run_single(walk, *steps) for walk in inputs)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save a plain model folder. transformers would add this class's source, and leave out the processor."""
        for part in (self.model, self.processor):
            part.save_pretrained(save_directory, **kwargs)  # type: ignore[union-attr]


def register_pipeline() -> None:
    PIPELINE_REGISTRY.register_pipeline(TASK, pipeline_class=GaitEmbeddingPipeline, pt_model=AutoModel)
