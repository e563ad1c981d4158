"""GaitSet: one branch sees each frame, and another the maxima over all frames."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from mmgait_hf.modalities import get_stream
from mmgait_hf.models.gaitset.configuration_gaitset import GaitSetConfig
from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.parts import PartLinear, pool_strips
from mmgait_hf.models.layers.plain import PlainStage
from mmgait_hf.models.layers.windows import RunningMax, cut_windows
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.ops.pooling import halve
from mmgait_hf.processing.packed import Packed


class GaitSetModel(ImageModel):
    config: GaitSetConfig

    def __init__(self, config: GaitSetConfig) -> None:
        super().__init__(config)
        first = PlainStage(get_stream(config.streams[0]).channels, [config.channels[0]] * 2, first_kernel=5)
        self.frame_stages = nn.ModuleList([first, *_later_stages(config)])
        self.set_stages = nn.ModuleList(_later_stages(config))
        self.projection = PartLinear(config.num_parts, config.channels[-1], config.embedding_dim)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (name,) = outputs
        early, middle, late = self._stage_maxima(name, streams[name])
        merged = halve(self.set_stages[0](early)) + middle
        merged = self.set_stages[1](merged) + late
        parts = [pool_strips(maps, self.config.strips) for maps in (late, merged)]
        return {name: self.projection(torch.cat(parts, 1))}

    def _stage_maxima(self, name: str, frames: Packed) -> list[Tensor]:
        """Each walk's maximum over its frames, after each stage."""
        maxima = [RunningMax() for _ in self.frame_stages]
        for window in cut_windows(frames.lengths, self.window_size(self.config.channels[0])):
            maps = self.normalize(name, window.take(frames)).values
            for stage, maximum in zip(self.frame_stages, maxima, strict=True):
                maps = stage(maps) if maximum is maxima[-1] else halve(stage(maps))
                maximum.add(window, Packed(maps, window.lengths))
        return [maximum.result().contiguous(memory_format=torch.channels_last) for maximum in maxima]


def _later_stages(config: GaitSetConfig) -> list[PlainStage]:
    return [PlainStage(before, [width] * 2) for before, width in pairwise(config.channels)]
