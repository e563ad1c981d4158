"""The base processor: what users have in, packed tensors out."""

import logging
import os
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch
from transformers import BatchFeature, PreTrainedConfig, ProcessorMixin

from mmgait_hf.data.recordings import as_recording
from mmgait_hf.errors import MMGaitError
from mmgait_hf.hub.auto_map import LoadsFromPackage, write_shim
from mmgait_hf.modalities import FRAME_SIZE, IMAGE_STREAMS, Recording, Stream, get_stream
from mmgait_hf.processing.frames import ColorNormalization, FrameFormat
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.skeleton import COCO, H36M, JointGraph
from mmgait_hf.processing.walks import first_frames, list_walks, present_walks
from mmgait_hf.sensors.conventions import (
    DRAWINGS,
    UNITS,
    UNKNOWN,
    convert_poses,
    describe_conventions,
    detect_conventions,
    foreign_drawings,
    stored_conventions,
)

logger = logging.getLogger(__name__)
_warn_once = cache(logger.warning)


class GaitProcessor(LoadsFromPackage, ProcessorMixin):
    """Checks walks and packs them for a gait model.

    Each stream becomes ``<stream>``, the frames of all its walks joined along time, and ``<stream>_lengths``.
    Images stay uint8; the model normalises them on its own device.

    Example:
        >>> inputs = processor(rgb_sils=[walk_a, walk_b], depth=[depth_a, depth_b])
    """

    follows_joint_order: ClassVar[bool] = True
    """Whether the model takes its bones from `joint_graph`. The published pose networks have COCO's built in."""
    conventions: dict[str, str] | None = None
    """The model's drawings and joint orders. ``None`` takes any drawing, and gives joints in COCO's order."""

    def __init__(
        self,
        streams: Sequence[str] = IMAGE_STREAMS,
        max_frames: int | None = 720,
        frame_size: int = FRAME_SIZE,
        crop_width: int | None = None,
        color_normalization: ColorNormalization = "imagenet",
    ) -> None:
        super().__init__()
        self.streams = list(streams)
        self.max_frames = max_frames
        self.frame_size = frame_size
        self.crop_width = crop_width
        self.color_normalization = color_normalization

    @property
    def frame_format(self) -> FrameFormat:
        return FrameFormat(self.frame_size, self.crop_width, self.color_normalization)

    def __call__(self, *unnamed: object, return_tensors: str = "pt", **streams: object) -> BatchFeature:
        """Pack one walk, or a list of walks, for each named stream. Only a walk's first ``max_frames`` are kept."""
        if unnamed or not streams:
            raise MMGaitError(f"Name each stream, as in processor({self.streams[0]}=[walk_a, walk_b]).")
        if return_tensors != "pt":
            raise MMGaitError(f"return_tensors={return_tensors!r} is not supported: the models take 'pt'.")
        recordings = {}
        for name, value in streams.items():
            stream = self._own_stream(name)
            recordings[name] = [as_recording(stream, walk, len(streams) > 1) for walk in list_walks(stream, value)]
        return self.pack_stored(recordings)

    def pack_stored(self, streams: Mapping[str, Sequence[Recording]]) -> BatchFeature:
        """A call without the checks of form and plausibility, for recordings that come from a dataset folder."""
        inputs: dict[str, torch.Tensor] = {}
        for name, walks in streams.items():
            stream = self._own_stream(name)
            packed = self.pack(stream, [first_frames(self._as_known(stream, walk), self.max_frames) for walk in walks])
            inputs |= {name: packed.values, f"{name}_lengths": torch.tensor(packed.lengths)}
        return BatchFeature(inputs)

    def foreign_drawings(self, streams: Mapping[str, object]) -> dict[str, str]:
        """Which of these streams a call would refuse for their drawing, each with the reason."""
        reasons: dict[str, str] = {}
        for stream in (get_stream(name) for name in streams if name in DRAWINGS):
            for walk in list_walks(stream, present_walks(stream, streams[stream.name]) or streams[stream.name]):
                found = detect_conventions(stream.name, as_recording(stream, walk), self.conventions)
                reasons |= foreign_drawings(self.conventions, found)
        return reasons

    def without_foreign_drawings(self, streams: Mapping[str, Any]) -> dict[str, Any]:
        """Leave those streams out, and log why. If no other is left, they stay, for a call to refuse."""
        reasons = self.foreign_drawings(streams)
        if len(reasons) == len(streams):
            return dict(streams)
        for reason in reasons.values():
            logger.warning(f"Left out: {reason}.")
        return {name: walks for name, walks in streams.items() if name not in reasons}

    def joint_graph(self, stream: str) -> JointGraph:
        """The bones and sides that the model and its augmentation assume."""
        return H36M if self.follows_joint_order and self.known_conventions.get(stream) == "h36m17" else COCO

    def pack(
        self,
        stream: Stream,
        walks: Sequence[Recording],
        rngs: Sequence[np.random.Generator] | None = None,
        conventions: Mapping[str, str] | None = None,
    ) -> Packed:
        """Prepare canonical recordings and join them.

        Training passes one generator for each walk, and the dataset's ``conventions``, from which poses are converted.
        """
        if conventions:
            walks = [convert_poses(stream.name, walk, conventions, self.known_conventions) for walk in walks]
        arrays = [self.prepare(stream, walk, rngs[row] if rngs else None) for row, walk in enumerate(walks)]
        return Packed(torch.from_numpy(np.concatenate(arrays)), tuple(len(array) for array in arrays))

    def prepare(self, stream: Stream, walk: Recording, rng: np.random.Generator | None) -> np.ndarray:
        """One walk as an array with time first. Without ``rng`` this is evaluation, and must be deterministic."""
        if stream.kind != "image":
            return np.asarray(walk, np.float32)
        frames = np.asarray(walk)
        self.frame_format.check(stream, frames)
        frames = frames.reshape(len(frames), stream.channels, *frames.shape[-2:])
        # In training the augmentation crops, after it has warped the whole frame.
        return frames if rng else self.frame_format.crop(frames)

    def save_pretrained(self, save_directory: str | os.PathLike[str], push_to_hub: bool = False, **kwargs: Any) -> Any:
        self.auto_map: Mapping[str, str] = write_shim(
            save_directory, "processing_mmgait", {"AutoProcessor": type(self).__name__}
        )
        return super().save_pretrained(os.fspath(save_directory), push_to_hub=push_to_hub, **kwargs)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"conventions": self.conventions}

    @classmethod
    def get_processor_dict(cls, pretrained_model_name_or_path: Any, **kwargs: Any) -> Any:
        """A processor of 0.2.0 stores no conventions, but they follow from the config beside it."""
        stored, unused = super().get_processor_dict(pretrained_model_name_or_path, **kwargs)
        if "conventions" not in stored:
            config, _ = PreTrainedConfig.get_config_dict(pretrained_model_name_or_path, **kwargs)
            stored["conventions"] = stored_conventions({"streams": stored.get("streams", ()), **config})
        return stored, unused

    @classmethod
    def from_dict(cls, processor_dict: dict[str, Any], **kwargs: Any) -> Any:
        """``conventions`` is no argument of ``__init__``, so that a subclass with its own needs no change."""
        settings = processor_dict | kwargs
        conventions = settings.pop("conventions", None)
        built = super().from_dict({}, **settings)
        (built[0] if isinstance(built, tuple) else built).conventions = conventions
        return built

    @property
    def known_conventions(self) -> dict[str, str]:
        """``conventions``, with COCO's joint order where they name none."""
        return {"pose2d": "coco17", "pose3d": "coco17"} | (self.conventions or {})

    def _as_known(self, stream: Stream, walk: Recording) -> Recording:
        """The walk in the model's joint order and axes. A drawing cannot be converted, so another one is refused."""
        name, known = stream.name, self.known_conventions
        found = detect_conventions(name, walk, known) if name in known else {}
        if reason := foreign_drawings(known, found).get(name):
            raise MMGaitError(f"{reason}. Leave {name} out, or fine-tune the model on this drawing with --init-from.")
        # 2D poses have had COCO's order in every release, so that one is in no doubt.
        if found and known[name] == UNKNOWN and found != {"pose2d": "coco17"}:
            _warn_once(
                f"{describe_conventions(found)}, and this model has no record of what it was trained on. If that "
                "differs, these embeddings mean nothing. State it under `conventions` in the model's config.json."
            )
        elif UNITS in found.keys() & known.keys() and (found[UNITS] == "other") != (known[UNITS] == "other"):
            _warn_once(
                f"{describe_conventions({UNITS: found[UNITS]})}, but in this model's training data "
                f"{describe_conventions({UNITS: known[UNITS]})}. Scale the poses to match."
            )
        return convert_poses(name, walk, found, known)

    def _own_stream(self, name: str) -> Stream:
        stream = get_stream(name)
        if name not in self.streams:
            raise MMGaitError(f"This model does not take {name}. It takes: {', '.join(self.streams)}.")
        return stream
