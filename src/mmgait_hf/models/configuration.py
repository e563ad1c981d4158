"""What every gait model's config holds."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from functools import cache
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    create_model,
)
from transformers import PreTrainedConfig

from mmgait_hf.errors import MMGaitError, invalid_settings, unknown_name
from mmgait_hf.hub.auto_map import LoadsFromPackage, write_shim
from mmgait_hf.hub.provenance import NOT_STATED, Ancestry, migrate_config
from mmgait_hf.modalities import Kind, get_stream, streams_of
from mmgait_hf.models.weights import tied_to
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.sensors.conventions import Conventions, stored_conventions

MODEL_FORMAT_VERSION = 2


class GaitConfig(LoadsFromPackage, PreTrainedConfig):
    """The streams that a model takes, its losses, and how its embeddings are compared."""

    stream_kind: ClassVar[Kind | None] = None
    """The kind that all the streams must be."""
    stream_count: ClassVar[int | None] = None
    """How many streams the family takes, if that is fixed."""
    has_neck: ClassVar[bool] = True
    takes_masks: ClassVar[bool] = False
    """Whether some walks of a batch may lack a stream, as ``<stream>_mask`` then says."""
    processor_type: ClassVar[type[GaitProcessor]] = GaitProcessor

    format_version: int = MODEL_FORMAT_VERSION
    streams: Sequence[str] = ("rgb_sils",)
    max_frames: PositiveInt | None = 720
    distance: Literal["euclidean", "cosine"] = "euclidean"
    embedding_after_neck: bool = False
    num_classes: PositiveInt = 200
    triplet_weight: NonNegativeFloat = 1.0
    triplet_margin: NonNegativeFloat = 0.2
    softmax_weight: NonNegativeFloat = 1.0
    logit_scale: PositiveFloat = 16.0
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.1
    data_source: dict[str, str] | None = None
    """The last dataset that the weights learnt from; ``None`` for untrained weights."""
    ancestors: Sequence[dict[str, str]] = ()
    """The datasets before that one, oldest first."""
    conventions: Conventions | None = None
    """The drawing or joint order in which the model knows each stream that has a choice. Training records it."""
    keep_joint_order: bool = False
    """Train on the dataset's joint order even if the network is built for another, as the reference does."""

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version not in (1, MODEL_FORMAT_VERSION):
            raise MMGaitError(
                f"This model has format version {self.format_version}, and this mmgait-hf reads versions up to "
                f"{MODEL_FORMAT_VERSION}. Upgrade mmgait-hf."
            )
        schema = self._schema()
        try:
            settings = schema(**{name: getattr(self, name) for name in schema.model_fields})
        except ValidationError as error:
            raise invalid_settings(f"The {self.model_type} config", error) from None
        for name, value in settings.model_dump(mode="json").items():
            setattr(self, name, value)
        if self.format_version == 1:
            self.conventions, self.keep_joint_order = stored_conventions(self.settings()), True
            self.format_version = MODEL_FORMAT_VERSION
        self.check()
        super().__post_init__(**kwargs)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """A stored record of training data does not pass to the new weights that this config may build."""
        stored = migrate_config(config_dict)
        return super().from_dict(stored, **{"data_source": tied_to(None, stored.get("data_source"))} | kwargs)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Build a config, refusing keys that it does not have; transformers would keep them silently."""
        known = cls._schema().model_fields
        for name in settings:
            if name not in known:
                raise unknown_name(f"{cls.model_type} setting", name, known)
        return cls(**settings)

    def settings(self) -> dict[str, Any]:
        """The inverse of ``from_settings``."""
        return {name: getattr(self, name) for name in self._schema().model_fields}

    def check(self) -> None:
        """Raise if the settings do not fit together."""
        kinds = {get_stream(name).kind for name in self.streams}
        if len(set(self.streams)) != (self.stream_count or max(len(self.streams), 1)):
            count = self.stream_count or "one or more"
            raise MMGaitError(f"{self.model_type} takes {count} distinct stream(s), got {self.streams}.")
        if self.stream_kind and kinds != {self.stream_kind}:
            raise MMGaitError(f"{self.model_type} takes {self.stream_kind} streams, got {self.streams}.")
        if not self.has_neck and (self.softmax_weight or self.embedding_after_neck):
            raise MMGaitError(
                f"{self.model_type} has no neck and no classifier. "
                "Leave softmax_weight at 0 and embedding_after_neck false."
            )

    @property
    def outputs(self) -> list[str]:
        """The embeddings that the model is scored on: stream names, and fusions such as ``rgb_sils+depth``."""
        return list(self.streams)

    def name_output(self, streams: Collection[str]) -> str | None:
        """The output of exactly these of its streams, if it has one. A family may give more than ``outputs`` lists."""
        return next((output for output in self.outputs if set(streams_of(output)) == set(streams)), None)

    def default_output(self, streams: Collection[str]) -> str | None:
        """What to search with when the user names no output, if the model has a preference among these streams."""
        return None

    def draw_outputs(self, rng: np.random.Generator) -> list[str]:
        """What one training step computes."""
        return self.outputs

    @property
    def trained_on(self) -> Ancestry | None:
        if not (self.data_source or self.ancestors):
            return None
        return Ancestry.model_validate([*self.ancestors, self.data_source or NOT_STATED])

    def make_processor(self) -> GaitProcessor:
        """The processor that feeds this model. It takes each of its settings from the field of the same name."""
        wanted = get_annotations(self.processor_type.__init__)
        processor = self.processor_type(**{name: value for name, value in self.settings().items() if name in wanted})
        processor.conventions = self.conventions
        return processor

    def save_pretrained(self, save_directory: str | os.PathLike[str], push_to_hub: bool = False, **kwargs: Any) -> None:
        family = type(self).__name__.removesuffix("Config")
        classes = {"AutoConfig": f"{family}Config", "AutoModel": f"{family}Model"}
        self.auto_map = write_shim(save_directory, "modeling_mmgait", classes)
        super().save_pretrained(save_directory, push_to_hub=push_to_hub, **kwargs)

    @classmethod
    @cache
    def _schema(cls) -> type[BaseModel]:
        """A validator for the fields that we add to transformers' own."""
        inherited = {field.name for field in fields(PreTrainedConfig)}
        own: dict[str, Any] = {field.name: (field.type, ...) for field in fields(cls) if field.name not in inherited}
        return create_model(cls.__name__, __config__=ConfigDict(allow_inf_nan=False), **own)
