"""OmniGait, from the MMGait paper."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import zip_longest

import torch
from torch import Tensor, nn

from mmgait_hf.modalities import get_stream, streams_of
from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.backbone import ResidualBlock, Stages, Stem
from mmgait_hf.models.layers.convolution import ConvUnit
from mmgait_hf.models.layers.parts import BNNeck, PartLinear, pool_strips
from mmgait_hf.models.layers.recompute import Recomputing
from mmgait_hf.models.layers.windows import RunningMax, cut_windows, longest, max_per_sequence
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.models.omnigait.configuration_omnigait import OmniGaitConfig
from mmgait_hf.models.omnigait.repeats import RepeatingStream
from mmgait_hf.processing.packed import Packed

Lengths = Mapping[str, Sequence[int]]
"""For each output, the length of each walk."""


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


class OmniGaitModel(Recomputing, ImageModel):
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
        maps = self._pool_as_one_batch(streams, lengths) if self.training else self._pool_by_window(streams, lengths)
        parts = self.projection(pool_strips(maps, [self.config.num_parts]))
        return dict(zip(outputs, parts.split([len(walks) for walks in lengths.values()]), strict=True))

    def _pool_by_window(self, streams: Mapping[str, Packed], lengths: Lengths) -> Tensor:
        """The last feature map's maximum over time, for each walk of each output."""
        stems, pooled = self._lazy_stems(streams, lengths), {output: RunningMax() for output in lengths}
        for window in cut_windows(_longest_of(lengths.values()), self.window_size(self.config.stem_channels[1])):
            for output, maximum in pooled.items():
                if (part := window.within(lengths[output])).spans:
                    features = self._fuse(*(stems[name].features(window, part) for name in streams_of(output)))
                    maximum.add(part, self.backbone(features))
        return torch.cat([maximum.result() for maximum in pooled.values()])

    def _pool_as_one_batch(self, streams: Mapping[str, Packed], lengths: Lengths) -> Tensor:
        """The same, with all outputs in one batch: BatchNorm statistics that mix the streams are what aligns them."""
        first = self.backbone[0]
        assert isinstance(first, ResidualBlock)

        def up_to_second_block() -> Packed:
            # Outputs are joined only after the strided convolutions, where they are half the size.
            stems = self._lazy_stems(streams, lengths)
            (window,) = cut_windows(_longest_of(lengths.values()), None)
            branches = []
            for output, walks in lengths.items():
                maps = (stems[name].features(window, window.within(walks)) for name in streams_of(output))
                branches.append(self.recomputed(lambda *maps: first.begin(self._fuse(*maps)), *maps))
            main, shortcut = map(Packed.join, zip(*branches, strict=True))
            branches.clear()
            return first.resume(main, shortcut)

        return max_per_sequence(self.backbone(self.recomputed(up_to_second_block), skip=1))

    def _lazy_stems(self, streams: Mapping[str, Packed], lengths: Lengths) -> dict[str, RepeatingStream]:
        stems = {}
        for name, frames in streams.items():
            if uses := [walks for output, walks in lengths.items() if name in streams_of(output)]:
                stems[name] = RepeatingStream(frames, _longest_of(uses), partial(self._stem, name))
        return stems

    def _stem(self, name: str, frames: Packed) -> Packed:
        return self.stems[name](self.normalize(name, frames))

    def _fuse(self, first: Packed, partner: Packed | None = None) -> Packed:
        return first if partner is None else first.with_values(self.fusion(first.values, partner.values))


def _longest_of(lengths: Iterable[Sequence[int]]) -> tuple[int, ...]:
    """The element-wise maximum. Streams that are not fused may hold different numbers of walks."""
    return tuple(map(max, zip_longest(*lengths, fillvalue=0)))
