"""What the models for image streams share: their frame format, input scaling and window size."""

from collections.abc import Sequence
from math import ceil
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch.nn import functional as F

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE, Kind, get_stream
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.layers.convolution import is_inferring
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.processing.frames import ColorNormalization, FrameFormat
from mmgait_hf.processing.packed import Packed, to_device

# How many values the widest layer's output may hold at once: on a CPU, what its caches favour.
CPU_WINDOW_VALUES = 2**21
GPU_WINDOW_VALUES = 2**26
# Windows overlap by a model's temporal reach, and that work is done twice; larger ones fall out of the caches.
WINDOW_PER_REACH = 16


class ImageConfig(GaitConfig):
    """Adds the frame format."""

    stream_kind: ClassVar[Kind | None] = "image"

    frame_size: PositiveInt = FRAME_SIZE
    crop_width: PositiveInt | None = None
    color_normalization: ColorNormalization = "imagenet"
    """For three-channel streams. Silhouettes and heatmaps are always divided by 255."""
    downscale: PositiveInt = 1
    """Average blocks of this many pixels a side first. The published models use 1; tiny ones use more."""

    @property
    def frame_format(self) -> FrameFormat:
        return FrameFormat(self.frame_size, self.crop_width, self.color_normalization)

    def check(self) -> None:
        super().check()
        if self.frame_format.width > self.frame_size:
            raise MMGaitError(f"crop_width is {self.crop_width}, more than frame_size, {self.frame_size}.")

    def check_strips(self, strips: Sequence[int], stride: int) -> None:
        """Raise unless the feature map after this total stride divides into each of these numbers of strips."""
        height, width = (ceil(side // self.downscale / stride) for side in (self.frame_size, self.frame_format.width))
        if not strips or not width or any(height * width % count for count in strips):
            raise MMGaitError(
                f"With downscale={self.downscale} the last feature map is {height}x{width}, which does not divide "
                f"into {list(strips)} strips. Use numbers that divide {height}."
            )


class ImageModel(GaitModel):
    """The base of the families that take frames."""

    config: ImageConfig

    def normalize(self, name: str, frames: Packed) -> Packed:
        """From a stream's 0..255 frames to the first layer's input, channels last."""
        statistics = self.config.frame_format.statistics(get_stream(name))
        mean, std = (to_device(values[:, None, None], frames.values.device) for values in statistics)
        values = frames.values.to(self.dtype, memory_format=torch.channels_last, copy=True)
        if self.config.downscale > 1:
            values = F.avg_pool2d(values, self.config.downscale)
        return frames.with_values(values.sub_(mean).div_(std))

    def window_size(self, channels: int, reach: int = 0) -> int | None:
        """How many frames to compute at once, given the channels at full resolution; ``None`` for all of them."""
        if not is_inferring(self):
            return None
        pixels = self.config.frame_size * self.config.frame_format.width // self.config.downscale**2
        budget = CPU_WINDOW_VALUES if self.device.type == "cpu" else GPU_WINDOW_VALUES
        return max(budget // (channels * pixels), WINDOW_PER_REACH * reach, 1)
