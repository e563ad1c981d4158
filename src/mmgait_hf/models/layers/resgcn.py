"""ResGCN (Song et al., 2020), the graph encoder of GaitGraph and GaitGraph2."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from einops import rearrange
from torch import nn
from torch.nn import functional as F

from mmgait_hf.models.layers.joints import (
    TEMPORAL_REACH,
    JointUnit,
    convolve_joints,
    join_channels,
    normalize_channels,
    shortcut,
)
from mmgait_hf.ops.joint_convolution import mix_joints
from mmgait_hf.processing.packed import Packed, to_device
from mmgait_hf.processing.skeleton import adjacency

GraphBlockKind = Literal["bottleneck", "basic"]

RINGS = 3
"""A joint reads itself, its neighbours and theirs, each through its own weights."""
# Checkpoints were trained with a fourth ring that is never read but counts in the normalisation.
ADJACENCY = adjacency(RINGS)


class GraphConv(nn.Module):
    """A convolution over the skeleton with a learned weight for each edge, then BatchNorm and ReLU."""

    adjacency = ADJACENCY
    """COCO's skeleton, unless a model sets another."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.edges = nn.Parameter(torch.empty(ADJACENCY.shape))
        self.linear = nn.Linear(in_channels, RINGS * out_channels)
        self.norm = nn.BatchNorm1d(out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.edges)

    def forward(self, frames: Packed) -> Packed:
        weights = (self.edges * to_device(self.adjacency, self.edges.device).to(self.edges.dtype))[:RINGS]
        mixing = rearrange(weights, "ring source target -> 1 (target ring) source")
        # Mixing first moves fewer channels than the linear map would give. A channel of ones carries its bias along.
        mixed = mix_joints(mixing, F.pad(frames.values, (0, 1), value=1))
        affine = torch.cat([self.linear.weight, self.linear.bias[:, None]], 1)
        kernel = rearrange(affine, "(ring out) c -> out (ring c) 1", ring=RINGS)
        return convolve_joints(frames.with_values(mixed), kernel, kernel.new_zeros(len(kernel)), self.norm, "relu")


class BasicBlock(nn.Module):
    """A step over the skeleton and a step over time, with one shortcut around both."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1, residual: bool = True) -> None:
        super().__init__()
        self.graph = GraphConv(in_channels, out_channels)
        self.temporal = JointUnit(out_channels, out_channels, "relu", temporal=True, stride=stride)
        self.shortcut = shortcut(in_channels, out_channels, stride) if residual else None

    def forward(self, frames: Packed) -> Packed:
        return self.temporal(self.graph(frames), self.shortcut(frames).values if self.shortcut else None)


class BottleneckBlock(nn.Module):
    """The same two steps on ``reduction`` times fewer channels, each with its own shortcut."""

    def __init__(self, in_channels: int, out_channels: int, stride: int, reduction: int) -> None:
        super().__init__()
        narrow = out_channels // reduction
        self.graph_in = JointUnit(in_channels, narrow, "relu")
        self.graph = GraphConv(narrow, narrow)
        self.graph_out = JointUnit(narrow, out_channels, "relu")
        self.graph_shortcut = shortcut(in_channels, out_channels)
        self.temporal_in = JointUnit(out_channels, narrow, "relu")
        self.temporal = JointUnit(narrow, narrow, "relu", temporal=True, stride=stride)
        self.temporal_out = JointUnit(narrow, out_channels, "relu")
        self.temporal_shortcut = shortcut(out_channels, out_channels, stride)

    def forward(self, frames: Packed) -> Packed:
        frames = self.graph_out(self.graph(self.graph_in(frames)), self.graph_shortcut(frames).values)
        return self.temporal_out(self.temporal(self.temporal_in(frames)), self.temporal_shortcut(frames).values)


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
            branch(frames.with_values(normalize_channels(norm, frames.values)))
            for norm, branch, frames in zip(self.input_norms, self.branches, inputs, strict=True)
        ]
        return self.trunk(join_channels(*features))
