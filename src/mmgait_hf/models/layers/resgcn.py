"""ResGCN (Song et al., 2020), the graph encoder of GaitGraph and GaitGraph2."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from einops import rearrange
from torch import Tensor, nn

from mmgait_hf.models.layers.joints import (
    TEMPORAL_REACH,
    JointLinear,
    TemporalConv,
    mix_joints,
    normalize_channels,
    shortcut,
    skip_frames,
)
from mmgait_hf.processing.packed import Packed, to_device
from mmgait_hf.processing.skeleton import adjacency

GraphBlockKind = Literal["bottleneck", "basic"]

RINGS = 3
"""A joint reads itself, its neighbours and theirs, each through its own weights."""
# Checkpoints were trained with a fourth ring that is never read but counts in the normalisation.
ADJACENCY = adjacency(RINGS)


class GraphConv(nn.Module):
    """A convolution over the skeleton with a learned weight for each edge, then BatchNorm and ReLU."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.edges = nn.Parameter(torch.empty(ADJACENCY.shape))
        self.linear = JointLinear(in_channels, RINGS * out_channels, norm=False)
        self.norm = nn.BatchNorm1d(out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.edges)

    def forward(self, features: Tensor) -> Tensor:
        weights = (self.edges * to_device(ADJACENCY, features.device).to(self.edges.dtype))[:RINGS]
        messages = rearrange(self.linear(features), "n source (ring c) -> n (source ring) c", ring=RINGS)
        mixed = mix_joints(rearrange(weights, "ring source target -> target (source ring)"), messages)
        return normalize_channels(self.norm, mixed).relu_()


class TemporalUnit(nn.Module):
    """A temporal convolution, BatchNorm, an optional residual, then ReLU."""

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.conv = TemporalConv(channels, channels, stride)
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, frames: Packed, residual: Tensor | None = None) -> Packed:
        frames = self.conv(frames)
        values = normalize_channels(self.norm, frames.values)
        return frames.with_values((values if residual is None else values + residual).relu_())


class BasicBlock(nn.Module):
    """A step over the skeleton and a step over time, with one shortcut around both."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1, residual: bool = True) -> None:
        super().__init__()
        self.stride = stride
        self.graph = GraphConv(in_channels, out_channels)
        self.temporal = TemporalUnit(out_channels, stride)
        self.shortcut = shortcut(in_channels, out_channels) if residual else None

    def forward(self, frames: Packed) -> Packed:
        residual = None if self.shortcut is None else self.shortcut(skip_frames(frames, self.stride))
        return self.temporal(frames.with_values(self.graph(frames.values)), residual)


class BottleneckBlock(nn.Module):
    """The same two steps on ``reduction`` times fewer channels, each with its own shortcut."""

    def __init__(self, in_channels: int, out_channels: int, stride: int, reduction: int) -> None:
        super().__init__()
        narrow = out_channels // reduction
        self.stride = stride
        self.graph_in = JointLinear(in_channels, narrow, slope=0.0)
        self.graph = GraphConv(narrow, narrow)
        self.graph_out = JointLinear(narrow, out_channels, slope=0.0)
        self.graph_shortcut = shortcut(in_channels, out_channels)
        self.temporal_in = JointLinear(out_channels, narrow, slope=0.0)
        self.temporal = TemporalUnit(narrow, stride)
        self.temporal_out = JointLinear(narrow, out_channels, slope=0.0)
        self.temporal_shortcut = JointLinear(out_channels, out_channels) if stride > 1 else nn.Identity()

    def forward(self, frames: Packed) -> Packed:
        values = self.graph_out(self.graph(self.graph_in(frames.values)), self.graph_shortcut(frames.values))
        residual = self.temporal_shortcut(skip_frames(frames.with_values(values), self.stride))
        hidden = self.temporal(frames.with_values(self.temporal_in(values)))
        return hidden.with_values(self.temporal_out(hidden.values, residual))


class ResGCN(nn.Module):
    """A branch for each kind of input feature, joined along channels into a trunk.

    The trunk halves time wherever it changes width; in its first block, always for bottlenecks and never otherwise.
    """

    def __init__(
        self,
        inputs: Sequence[int],
        branch_channels: Sequence[int],
        channels: Sequence[int],
        block: GraphBlockKind = "bottleneck",
        reduction: int = 8,
    ) -> None:
        super().__init__()

        def build(in_channels: int, out_channels: int, stride: int = 1) -> nn.Module:
            if block == "basic":
                return BasicBlock(in_channels, out_channels, stride)
            return BottleneckBlock(in_channels, out_channels, stride, reduction)

        self.input_norms = nn.ModuleList(nn.BatchNorm1d(width) for width in inputs)
        self.branches = nn.ModuleList(
            nn.Sequential(
                BasicBlock(width, branch_channels[0], residual=False),
                *(build(*widths) for widths in pairwise(branch_channels)),
            )
            for width in inputs
        )
        strides = [1 + (block == "bottleneck"), *(1 + (before != after) for before, after in pairwise(channels))]
        steps = zip(pairwise([len(inputs) * branch_channels[-1], *channels]), strides, strict=True)
        self.trunk = nn.Sequential(*(build(*widths, stride) for widths, stride in steps))

        self.stride, self.temporal_reach = 1, TEMPORAL_REACH * len(branch_channels)
        for stride in strides:
            self.temporal_reach += TEMPORAL_REACH * self.stride
            self.stride *= stride

    def forward(self, inputs: Sequence[Packed]) -> Packed:
        """A frame of (joints, channels) for every ``self.stride`` frames of the inputs."""
        features = [
            branch(frames.with_values(normalize_channels(norm, frames.values))).values
            for norm, branch, frames in zip(self.input_norms, self.branches, inputs, strict=True)
        ]
        return self.trunk(inputs[0].with_values(torch.cat(features, -1)))
