"""Reading the YAML file that an OpenGait checkpoint was trained with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.modalities import FRAME_SIZE, STREAMS, get_stream

# MMGait's `data_in_use` flags follow the sorted file names of a complete walk.
FLAG_ORDER = [stream.name for stream in sorted(STREAMS.values(), key=lambda stream: f"{stream.release_name}.pkl")]
DISTANCES = {"euc": "euclidean", "cos": "cosine"}
FRAME_TRANSFORMS = ("BaseSilCuttingTransform", "BaseSilTransform", "BaseRgbTransform")
REQUIRED: Any = object()


@dataclass(frozen=True)
class ReferenceConfig:
    """The file's sections, and what the user states where the file is silent."""

    sections: Mapping[str, Any]
    modalities: Sequence[str] = ()
    frame_size: int = FRAME_SIZE

    def get(self, path: str, default: Any = REQUIRED) -> Any:
        """The setting at a dotted path such as ``model_cfg.Backbone.channels``."""
        value: Any = self.sections
        for key in path.split("."):
            if not isinstance(value, Mapping) or key not in value:
                if default is REQUIRED:
                    raise MMGaitError(f"The config has no {path}. Pass the YAML file that trained this checkpoint.")
                return default
            value = value[key]
        return value

    @property
    def streams(self) -> list[str]:
        """The streams in the order that the reference's model receives them."""
        if self.modalities:
            return [get_stream(name).name for name in self.modalities]
        flags = self.get("data_cfg.data_in_use", None) or ()
        if len(flags) != len(FLAG_ORDER):
            raise MMGaitError(
                "The config does not say which stream the model takes: data_cfg.data_in_use is not MMGait's 13 flags. "
                f"Name it with --modality, once for each stream. Valid: {', '.join(STREAMS)}."
            )
        return [name for name, used in zip(FLAG_ORDER, flags, strict=True) if used]

    def loss(self, *types: str) -> Mapping[str, Any] | None:
        """The first loss of one of these types."""
        losses = self.get("loss_cfg", [])
        return next((loss for loss in _as_list(losses) if loss.get("type") in types), None)

    def common_settings(self) -> dict[str, Any]:
        """Streams, distance, frame limit and losses. What is absent takes OpenGait's defaults."""
        metric = self.get("evaluator_cfg.metric", "euc")
        if metric not in DISTANCES:
            raise unknown_name("evaluator_cfg.metric", metric, DISTANCES)
        limit = self.get("evaluator_cfg.sampler.frames_all_limit", -1)
        settings = {"streams": self.streams, "distance": DISTANCES[metric], "max_frames": limit if limit > 0 else None}
        if triplet := self.loss("TripletLoss", "Cross_TripletLoss"):
            settings["triplet_margin"] = triplet.get("margin", 0.2)
            settings["triplet_weight"] = triplet.get("loss_term_weight", 1.0)
        if softmax := self.loss("CrossEntropyLoss"):
            settings["logit_scale"] = softmax.get("scale", 16)
            settings["label_smoothing"] = softmax.get("eps", 0.1) if softmax.get("label_smooth", True) else 0.0
            settings["softmax_weight"] = softmax.get("loss_term_weight", 1.0)
        return settings

    def image_settings(self) -> dict[str, Any]:
        """The common settings, and the crop and normalisation of the evaluation transforms."""
        streams = self.streams
        transforms = _as_list(self.get("evaluator_cfg.transform", [{"type": FRAME_TRANSFORMS[0]}] * len(streams)))
        if len(transforms) != len(streams):
            raise MMGaitError(f"evaluator_cfg.transform has {len(transforms)} entries, but the streams are {streams}.")
        formats = [self._frame_format(name, transform) for name, transform in zip(streams, transforms, strict=True)]
        settings = self.common_settings() | {"frame_size": self.frame_size}
        for key, value in (item for frame_format in formats for item in frame_format.items()):
            if settings.setdefault(key, value) != value:
                raise MMGaitError(f"evaluator_cfg.transform gives the streams different values of {key}: unsupported.")
        return settings

    def _frame_format(self, stream: str, transform: Mapping[str, Any]) -> dict[str, Any]:
        kind = transform.get("type")
        if kind not in FRAME_TRANSFORMS:
            raise unknown_name("evaluator_cfg.transform type", kind, FRAME_TRANSFORMS)
        if custom := [
            key for key, usual in (("divsor", 255), ("mean", None), ("std", None)) if transform.get(key, usual) != usual
        ]:
            raise MMGaitError(f"evaluator_cfg.transform sets {custom[0]}; only the default normalisation is supported.")
        margin = transform.get("cutting", self.frame_size // 64 * 10) if kind == "BaseSilCuttingTransform" else 0
        frame_format: dict[str, Any] = {"crop_width": self.frame_size - 2 * margin if margin else None}
        if get_stream(stream).channels == 3:
            frame_format["color_normalization"] = "imagenet" if kind == "BaseRgbTransform" else "unit"
        elif kind == "BaseRgbTransform":
            raise MMGaitError(f"evaluator_cfg.transform is {kind}, which is for colour, but the stream is {stream}.")
        return frame_format


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
