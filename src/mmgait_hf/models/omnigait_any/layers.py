"""The two layers that OmniGait-any does not take whole from a baseline."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from mmgait_hf.modalities import NUM_JOINTS
from mmgait_hf.models.layers.joints import normalize_joints
from mmgait_hf.models.layers.resgcn import RINGS, GraphConv
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.pose_features import bones
from mmgait_hf.processing.skeleton import JointGraph, adjacency

JOINT_FEATURES = 6
# Scales the trusts, so that they leave their even start as fast as the layers before them learn.
TRUST_GAIN = 5.0


class JointEncoder(nn.Module):
    """GaitGraph's convolutions over the skeleton, on all three values of each joint and of its bone."""

    reach = 0

    def __init__(self, channels: Sequence[int], graph: JointGraph) -> None:
        super().__init__()
        self.graph = graph
        self.norm = nn.BatchNorm1d(NUM_JOINTS * JOINT_FEATURES)
        convolutions = [GraphConv(*widths) for widths in pairwise([JOINT_FEATURES, *channels])]
        for convolution in convolutions:
            convolution.adjacency = adjacency(RINGS, graph=graph)
        self.layers = nn.Sequential(*convolutions)

    def forward(self, poses: Packed) -> Packed:
        features = torch.cat([poses.values, bones(poses.values, self.graph)], 2).to(self.norm.weight.dtype)
        return self.layers(poses.with_values(normalize_joints(self.norm, features)))


class TrustFusion(nn.Module):
    """The weighted mean of embeddings in one space, with a learned trust for each stream in each dimension."""

    def __init__(self, streams: Sequence[str], dim: int) -> None:
        super().__init__()
        self.streams = list(streams)
        self.trust = nn.Parameter(torch.empty(len(streams), dim))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.trust)

    def forward(self, embeddings: Mapping[str, Tensor], masks: Mapping[str, Tensor | None]) -> Tensor:
        """Each stream's embeddings are (walks, dim). Where its mask is false, its weight is zero."""
        trusts = []
        for name, rows in embeddings.items():
            trust, mask = (TRUST_GAIN * self.trust[self.streams.index(name)]).expand_as(rows), masks[name]
            # A finite floor: in training a walk may lack all these streams, and the loss then leaves its row out.
            trusts.append(trust if mask is None else trust.where(mask[:, None], torch.finfo(trust.dtype).min))
        return (torch.stack(trusts).softmax(0) * torch.stack(list(embeddings.values()))).sum(0)
