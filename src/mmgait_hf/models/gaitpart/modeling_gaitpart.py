"""GaitPart: a vector for each part of each frame, then each part's strongest short motions."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from mmgait_hf.modalities import get_stream
from mmgait_hf.models.gaitpart.configuration_gaitpart import GaitPartConfig
from mmgait_hf.models.gaitpart.motion import MicroMotion
from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.parts import PartLinear, pool_strips
from mmgait_hf.models.layers.plain import PlainStage
from mmgait_hf.models.layers.windows import cut_windows, max_over_time
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.ops.pooling import halve
from mmgait_hf.processing.packed import Packed

MOTION_SIZES = (3, 5)
# Part vectors are small, so motions are found over this many windows of frames at once, and little is computed twice.
WINDOWS_PER_MOTION_PASS = 8


class GaitPartModel(ImageModel):
    config: GaitPartConfig

    def __init__(self, config: GaitPartConfig) -> None:
        super().__init__(config)
        width = get_stream(config.streams[0]).channels
        self.stages = nn.ModuleList()
        for channels, strips in zip(config.channels, config.focal_strips, strict=True):
            self.stages.append(PlainStage(width, channels, strips, first_kernel=3 if self.stages else 5))
            width = channels[-1]
        self.motions = nn.ModuleList(MicroMotion(config.num_parts, width, size) for size in MOTION_SIZES)
        self.projection = PartLinear(config.num_parts, width, config.embedding_dim)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (name,) = outputs
        size = self.window_size(self.config.channels[0][-1])
        strongest = max_over_time(
            partial(self._motions, name, size),
            [streams[name]],
            size and size * WINDOWS_PER_MOTION_PASS,
            reach=max(MOTION_SIZES) // 2,
        )
        return {name: self.projection(strongest)}

    def _motions(self, name: str, size: int | None, frames: Packed) -> Packed:
        windows = cut_windows(frames.lengths, size)
        parts = frames.with_values(torch.cat([self._parts(name, window.take(frames)) for window in windows]))
        short, long = (motion(parts) for motion in self.motions)
        return parts.with_values(short + long)

    def _parts(self, name: str, frames: Packed) -> Tensor:
        first, *later = self.stages
        maps = first(self.normalize(name, frames).values)
        for stage in later:
            maps = stage(halve(maps))
        return pool_strips(maps, self.config.strips)
