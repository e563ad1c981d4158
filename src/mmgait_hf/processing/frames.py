"""The size, crop and normalisation that a model expects of image frames."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from torch import Tensor

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE, Stream

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

ColorNormalization = Literal["imagenet", "unit"]
Frames = TypeVar("Frames", np.ndarray, Tensor)


@dataclass(frozen=True)
class FrameFormat:
    """Square frames of ``size``, of which the model sees the middle ``crop_width`` columns."""

    size: int = FRAME_SIZE
    crop_width: int | None = None
    color_normalization: ColorNormalization = "imagenet"

    @property
    def width(self) -> int:
        return self.crop_width or self.size

    def check(self, stream: Stream, frames: np.ndarray) -> None:
        height, width = frames.shape[-2:]
        if height != self.size or width not in (self.size, self.width):
            cropped = f" or {self.size}x{self.width}" if self.width != self.size else ""
            raise MMGaitError(
                f"{stream.name}: got {height}x{width} frames, but the model takes {self.size}x{self.size}{cropped} "
                f"(height x width), aligned on the person. `mmgait prepare --frame-size {self.size}` resizes crops and "
                "aligns full-frame masks; add --overwrite to make a dataset again."
            )

    def crop(self, frames: Frames) -> Frames:
        """Keep the middle columns. Frames that are already cropped pass unchanged."""
        left = (frames.shape[-1] - self.width) // 2
        return frames[..., left : left + self.width]

    def statistics(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's mean and standard deviation, on the 0..255 scale."""
        if stream.channels == 3 and self.color_normalization == "imagenet":
            return 255 * np.array(IMAGENET_MEAN, np.float32), 255 * np.array(IMAGENET_STD, np.float32)
        return np.zeros(stream.channels, np.float32), np.full(stream.channels, 255, np.float32)
