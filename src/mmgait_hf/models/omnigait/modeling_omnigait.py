"""OmniGait, from the MMGait paper."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import zip_longest

import torch
from torch import Tensor, nn

from mmgait_hf.modalities import get_stream, streams_of
from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.backbone import Stages, Stem
from mmgait_hf.models.layers.convolution import ConvUnit
from mmgait_hf.models.layers.parts import BNNeck, PartLinear, pool_strips
from mmgait_hf.models.layers.windows import RunningMax, Window, cut_windows, longest
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.models.omnigait.configuration_omnigait import OmniGaitConfig
from mmgait_hf.models.omnigait.repeats import RepeatingStream
from mmgait_hf.processing.packed import Packed


class GatedFusion(nn.Module):
    """A 1x1 mix of two feature maps, plus the maps themselves, weighed frame by frame."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = ConvUnit(2 * channels, channels, 1, norm=False, slope=None)
        # The sigmoid is in the authors' code, not in their paper. It holds each weight within 0.27..0.73.
        self.gate = nn.Sequential(
            nn.Linear(channels, channels, bias=False), nn.ReLU(), nn.Linear(channels, 2), nn.Sigmoid(), nn.Softmax(1)
        )

    def forward(self, anchor: Tensor, partner: Tensor) -> Tensor:
        mixed = self.mix(torch.cat([anchor, partner], 1))
        anchor_weight, partner_weight = self.gate(mixed.mean((2, 3))).T[..., None, None, None].to(mixed.dtype)
        return torch.addcmul(mixed, anchor_weight, anchor).addcmul_(partner_weight, partner)


class OmniGaitModel(ImageModel):
    """Embeds each image stream, and the anchor fused with each other stream, into one space.

    A fusion is as long as its longer stream: frames pair by index, and the shorter stream repeats from its start.
    """

    config: OmniGaitConfig

    def __init__(self, config: OmniGaitConfig) -> None:
        super().__init__(config)
        width = config.stem_channels[1]
        self.stems = nn.ModuleDict(
            {name: Stem(get_stream(name).channels, *config.stem_channels) for name in config.streams}
        )
        if len(config.outputs) > len(config.streams):
            self.fusion = GatedFusion(width)
        self.backbone = Stages(width, config.channels, config.strides)
        self.projection = PartLinear(config.num_parts, config.channels[-1], config.embedding_dim)
        self.neck = BNNeck(config.num_parts, config.embedding_dim, config.num_classes)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        lengths = {output: longest([streams[name] for name in streams_of(output)]) for output in outputs}
        sources = {}
        for name, frames in streams.items():
            if uses := [lengths[output] for output in outputs if name in streams_of(output)]:
                sources[name] = RepeatingStream(frames, _longest_of(uses), partial(self._stem, name))

        pooled = {output: RunningMax() for output in outputs}
        for window in cut_windows(_longest_of(lengths.values()), self.window_size(self.config.stem_channels[1])):
            parts = {output: part for output in outputs if (part := window.within(lengths[output])).spans}
            maps = (self._features(output, sources, window, part) for output, part in parts.items())
            for (output, part), features in zip(parts.items(), self._backbone(maps), strict=True):
                pooled[output].add(part, features)
        return {
            name: self.projection(pool_strips(maps.result(), [self.config.num_parts])) for name, maps in pooled.items()
        }

    def _stem(self, name: str, frames: Packed) -> Packed:
        return self.stems[name](self.normalize(name, frames))

    def _features(self, output: str, sources: Mapping[str, RepeatingStream], window: Window, part: Window) -> Packed:
        maps = [sources[name].features(window, part) for name in streams_of(output)]
        return maps[0] if len(maps) == 1 else maps[0].with_values(self.fusion(maps[0].values, maps[1].values))

    def _backbone(self, maps: Iterable[Packed]) -> Iterable[Packed]:
        return self.backbone.jointly(list(maps)) if self.training else map(self.backbone, maps)


def _longest_of(lengths: Iterable[Sequence[int]]) -> tuple[int, ...]:
    """The element-wise maximum. Streams that are not fused may hold different numbers of walks."""
    return tuple(map(max, zip_longest(*lengths, fillvalue=0)))
