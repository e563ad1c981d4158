"""The base processor: what users have in, packed tensors out."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature, ProcessorMixin

from mmgait_hf.data.recordings import as_recording
from mmgait_hf.errors import MMGaitError
from mmgait_hf.hub.auto_map import LoadsFromPackage, write_shim
from mmgait_hf.modalities import FRAME_SIZE, IMAGE_STREAMS, Recording, Stream, get_stream
from mmgait_hf.processing.frames import ColorNormalization, FrameFormat
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.walks import list_walks


class GaitProcessor(LoadsFromPackage, ProcessorMixin):
    """Checks walks and packs them for a gait model.

    Each stream becomes ``<stream>``, the frames of all its walks joined along time, and ``<stream>_lengths``.
    Images stay uint8; the model normalises them on its own device.

    Example:
        >>> inputs = processor(rgb_sils=[walk_a, walk_b], depth=[depth_a, depth_b])
    """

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
        inputs: dict[str, torch.Tensor] = {}
        for name, value in streams.items():
            stream = self._own_stream(name)
            walks = [as_recording(stream, walk)[: self.max_frames] for walk in list_walks(stream, value)]
            packed = self.pack(stream, walks)
            inputs |= {name: packed.values, f"{name}_lengths": torch.tensor(packed.lengths)}
        return BatchFeature(inputs)

    def pack(
        self, stream: Stream, walks: Sequence[Recording], rngs: Sequence[np.random.Generator] | None = None
    ) -> Packed:
        """Prepare canonical recordings and join them. Training passes one generator for each walk."""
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

    def _own_stream(self, name: str) -> Stream:
        stream = get_stream(name)
        if name not in self.streams:
            raise MMGaitError(f"This model does not take {name}. It takes: {', '.join(self.streams)}.")
        return stream
