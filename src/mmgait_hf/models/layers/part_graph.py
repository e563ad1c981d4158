"""Part-aware graph convolution (Fu et al., 2023), the graph encoder of GPGait and GPGait++."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from mmgait_hf.models.layers.joints import (
    TEMPORAL_REACH,
    JointUnit,
    MishUnit,
    convolve_joints,
    dot_products,
    join_channels,
    normalize_joints,
    shortcut,
)
from mmgait_hf.models.layers.pose_windows import cut_pieces, divide_by_lengths, sum_per_sequence
from mmgait_hf.models.layers.windows import RunningMax, Window
from mmgait_hf.ops.joint_convolution import mix_joints
from mmgait_hf.processing import skeleton
from mmgait_hf.processing.packed import Packed, to_device
from mmgait_hf.processing.skeleton import Joints

Source = Callable[[Window], Packed]
"""Gives a layer's features for one piece of the walks."""

RINGS = 3
ATTENTION_REDUCTION = 4
KEPT_PIECES = 3
"""A walk of more pieces than this has its features recomputed where they are needed, and never stored."""
LIMBS = (skeleton.HEAD, skeleton.LEFT_ARM, skeleton.RIGHT_ARM, skeleton.LEFT_LEG, skeleton.RIGHT_LEG)


class PartGraphConv(nn.Module):
    """Joints mix by the skeleton, learned offsets and attention, but only within their part."""

    def __init__(self, in_channels: int, out_channels: int, joints: Joints, parts: Sequence[Joints]) -> None:
        super().__init__()
        members = skeleton.membership(parts, joints)
        self.adjacency, self.same_part = skeleton.adjacency(RINGS - 1, joints), members.T @ members
        self.offsets = nn.Parameter(torch.empty(self.adjacency.shape))
        narrow = out_channels // ATTENTION_REDUCTION
        self.queries, self.keys, self.values = (
            nn.ModuleList(nn.Conv1d(in_channels, width, 1) for _ in range(RINGS))
            for width in (narrow, narrow, out_channels)
        )
        self.norm = nn.BatchNorm1d(out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.offsets, 1e-6)

    def score(self, frames: Packed) -> Tensor:
        """Each frame's attention logits: (frames, rings, source, target)."""
        weights, biases = _parameters_of(*self.queries, *self.keys)
        projected = convolve_joints(frames, torch.cat(weights), torch.cat(biases)).values.chunk(2 * RINGS, -1)
        pairs = zip(projected[:RINGS], projected[RINGS:], strict=True)
        return torch.stack([dot_products(queries, keys) for queries, keys in pairs], 1) / projected[0].shape[-1]

    def weigh(self, scores: Tensor) -> Tensor:
        """From logits to the matrices that ``forward`` mixes joints by."""
        adjacency, same_part = (to_device(array, scores.device) for array in (self.adjacency, self.same_part))
        weights = (scores.softmax(-2) + (adjacency + self.offsets)).mul(same_part).to(self.offsets.dtype)
        return rearrange(weights, "n ring source target -> n (target ring) source")

    def forward(self, frames: Packed, mixing: Tensor) -> Packed:
        weights, biases = _parameters_of(*self.values)
        mixed = frames.with_values(mix_joints(mixing, frames.values))
        kernel, bias = torch.cat(weights, 1), torch.stack(biases).sum(0)
        return convolve_joints(mixed, kernel, bias, self.norm, "mish")


def _parameters_of(*layers: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    return [layer.get_parameter("weight") for layer in layers], [layer.get_parameter("bias") for layer in layers]


class PartBlock(nn.Module):
    """A block of a ``PartGraphEncoder``."""

    temporal_reach = 0

    def follow(self, source: Source, pieces: Sequence[Window]) -> Source:
        """The source of this block's output, given that of its input."""
        return lambda piece: self(source(piece))


class SetBlock(PartBlock):
    """GPGait's block. Frames form a set: they meet only in the attention, whose logits are their mean."""

    def __init__(self, in_channels: int, out_channels: int, joints: Joints, parts: Sequence[Joints]) -> None:
        super().__init__()
        self.graph = PartGraphConv(in_channels, out_channels, joints, parts)
        self.shortcut = shortcut(in_channels, out_channels)

    def follow(self, source: Source, pieces: Sequence[Window]) -> Source:
        def total(frames: Packed) -> Tensor:
            return sum_per_sequence(frames.with_values(self.graph.score(frames)))

        totals = reduce(torch.add, (total(source(piece)) for piece in pieces))
        lengths = [sum(shares) for shares in zip(*(piece.lengths for piece in pieces), strict=True)]
        mixing = self.graph.weigh(divide_by_lengths(totals, lengths))
        return lambda piece: self(source(piece), mixing)

    def forward(self, frames: Packed, mixing: Tensor) -> Packed:
        if len(mixing) > 1:  # a single walk's matrix serves every frame as it is
            mixing = mixing[to_device(np.repeat(np.arange(len(frames.lengths)), frames.lengths), mixing.device)]
        return frames.with_values(self.graph(frames, mixing).values + self.shortcut(frames).values)


class SequenceBlock(PartBlock):
    """GPGait++'s block: attention for each frame, a step over time, and shortcuts that join as channels."""

    temporal_reach = TEMPORAL_REACH

    def __init__(
        self, in_channels: int, out_channels: int, joints: Joints, parts: Sequence[Joints], dropout: float = 0.1
    ) -> None:
        super().__init__()
        half, third = out_channels // 2, out_channels // 3
        self.graph = PartGraphConv(in_channels, half, joints, parts)
        self.graph_shortcut = JointUnit(in_channels, out_channels - half)
        self.temporal = MishUnit(out_channels, third + 1, temporal=True, dropout=dropout)
        self.temporal_shortcut = JointUnit(out_channels, third)
        self.shortcut = MishUnit(in_channels, out_channels - 2 * third - 1)

    def forward(self, frames: Packed) -> Packed:
        mixed = self.graph(frames, self.graph.weigh(self.graph.score(frames)))
        hidden = join_channels(mixed, self.graph_shortcut(frames))
        return join_channels(self.temporal(hidden), self.temporal_shortcut(hidden), self.shortcut(frames))


class BlockChain(nn.ModuleList):
    """Blocks one after another, from source to source."""

    def forward(self, source: Source, pieces: Sequence[Window]) -> Source:
        for position, block in enumerate(self):
            assert isinstance(block, PartBlock)
            source = block.follow(_kept(source, pieces) if position else source, pieces)
        return source


BuildBlock = Callable[[int, int, Joints, Sequence[Joints]], PartBlock]


class PartGraphEncoder(nn.Module):
    """Shared blocks that keep to single limbs, then a head for each partition of the body, pooled over its parts."""

    def __init__(
        self,
        build: BuildBlock,
        channels: Sequence[int],
        shared_blocks: int,
        partitions: Sequence[Sequence[Joints]],
        joints: Joints = skeleton.WHOLE_BODY,
    ) -> None:
        super().__init__()
        widths = list(pairwise(channels))
        self.norm = nn.BatchNorm1d(len(joints) * channels[0])
        shared = [build(*pair, joints, LIMBS) for pair in widths[:shared_blocks]]
        self.shared = BlockChain(shared)
        self.heads = nn.ModuleList(
            BlockChain(build(*pair, joints, parts) for pair in widths[shared_blocks:]) for parts in partitions
        )
        self.parts = [[np.flatnonzero(part) for part in skeleton.membership(parts, joints)] for parts in partitions]
        self.temporal_reach = len(widths) * shared[0].temporal_reach

    def forward(self, describe: Callable[[Tensor], Tensor], walks: Packed, size: int | None = None) -> Tensor:
        """(walks, parts, channels) for one group of walks. ``describe`` turns frames of poses into input features."""
        pieces = cut_pieces(walks.lengths, size, self.temporal_reach)
        padded = {piece: piece.within(walks.lengths, self.temporal_reach) for piece in pieces}

        def read(piece: Window) -> Packed:
            frames = padded[piece].take(walks)
            return frames.with_values(normalize_joints(self.norm, describe(frames.values)))

        shared = _kept(self.shared(_kept(read, pieces), pieces), pieces)
        pooled = []
        for head, parts in zip(self.heads, self.parts, strict=True):
            source, running = head(shared, pieces), RunningMax()
            for piece in pieces:
                running.add(piece, padded[piece].narrow(source(piece), piece))
            maxima = running.result()
            by_part = [maxima.index_select(1, to_device(part, maxima.device)) for part in parts]
            pooled += [part.mean(1) + part.max(1).values for part in by_part]
        return torch.stack(pooled, 1)


def _kept(source: Source, pieces: Sequence[Window]) -> Source:
    return source if len(pieces) > KEPT_PIECES else {piece: source(piece) for piece in pieces}.__getitem__
