"""MultiGait++: a branch for what two streams share, a branch for what each adds, and a trunk after their fusion."""

from collections.abc import Mapping, Sequence

import torch
from torch import nn

from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.backbone import TEMPORAL_REACH, Stages
from mmgait_hf.models.layers.convolution import ConvUnit
from mmgait_hf.models.layers.parts import pool_strips
from mmgait_hf.models.layers.windows import cut_windows, max_over_time
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.models.multigaitpp.agreement import split_by_agreement
from mmgait_hf.models.multigaitpp.configuration_multigaitpp import MultiGaitPPConfig
from mmgait_hf.models.residual import build_head, build_stem
from mmgait_hf.processing.packed import Packed


class MultiGaitPPModel(ImageModel):
    """A walk is as long as its longer stream: frames pair by index, and the shorter stream repeats from its start."""

    config: MultiGaitPPConfig

    def __init__(self, config: MultiGaitPPConfig) -> None:
        super().__init__(config)
        channels, strides, depths = config.channels, config.strides, config.depths
        self.stems = nn.ModuleDict({name: build_stem(config, name) for name in config.streams})
        self.scorers = nn.ModuleDict({name: _scorer(channels[0], config.attention_channels) for name in config.streams})
        self.branches = nn.ModuleDict(
            {
                name: Stages(channels[0], channels[1:-1], strides[1:-1], depths[1:-1], config.block)
                for name in (config.streams[0], "shared", config.streams[1])
            }
        )
        self.fusion = ConvUnit(3 * channels[-2], channels[-2], 1, norm=False, slope=None)
        self.trunk = Stages(channels[-2], channels[-1:], strides[-1:], depths[-1:], config.block)
        self.projection, self.neck = build_head(config)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (name,) = outputs
        reach = sum(self.config.depths[1:]) * TEMPORAL_REACH[self.config.block]
        size = self.window_size(self.config.channels[0], reach)
        maps = max_over_time(self._features, list(streams.values()), size, reach)
        return {name: self.projection(pool_strips(maps, self.config.strips))}

    def _features(self, first: Packed, second: Packed) -> Packed:
        # At full resolution frames do not affect each other, so windows can be small and need no overlap.
        windows = cut_windows(first.lengths, self.window_size(self.config.channels[0]))
        shares = zip(*(self._split(window.take(first), window.take(second)) for window in windows), strict=True)
        features = [
            branch(first.with_values(Packed.join(pieces).values)).values
            for branch, pieces in zip(self.branches.values(), shares, strict=True)
        ]
        # Checkpoints have the second stream's channels first.
        return self.trunk(first.with_values(self.fusion(torch.cat(features[::-1], 1))))

    def _split(self, *streams: Packed) -> list[Packed]:
        maps = [
            self.stems[name](self.normalize(name, frames)).values
            for name, frames in zip(self.stems, streams, strict=True)
        ]
        first, second = (scorer(values) for scorer, values in zip(self.scorers.values(), maps, strict=True))
        return [streams[0].with_values(share) for share in split_by_agreement(maps[0], maps[1], first - second)]


def _scorer(channels: int, hidden: int) -> nn.Sequential:
    """A stream's claim on each channel of each pixel."""
    return nn.Sequential(
        ConvUnit(channels, hidden, 1),
        ConvUnit(hidden, hidden, 1),
        ConvUnit(hidden, channels, 1, norm=False, slope=None),
    )
