"""Blocks of temporal convolution and attention between joints, a mean over time and joints, and one embedding."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from einops import rearrange
from torch import nn

from mmgait_hf.modalities import NUM_JOINTS
from mmgait_hf.models.gaittr.configuration_gaittr import KEY_REDUCTION, GaitTRConfig
from mmgait_hf.models.layers.joints import TEMPORAL_REACH, JointUnit, MishUnit, dot_products, normalize_joints, shortcut
from mmgait_hf.models.layers.pose_windows import mean_over_time
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.models.poses import PoseModel
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.pose_features import VELOCITY_REACH, bones, from_nose, velocities

INPUT_CHANNELS = 10


class JointAttention(nn.Module):
    """Multi-head attention between the joints of each frame."""

    def __init__(self, in_channels: int, out_channels: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.widths = [out_channels // KEY_REDUCTION, out_channels // KEY_REDUCTION, out_channels]
        self.norm = nn.BatchNorm1d(in_channels * NUM_JOINTS)
        self.qkv = JointUnit(in_channels, sum(self.widths), norm=False)
        self.output = MishUnit(out_channels, out_channels)

    def forward(self, frames: Packed) -> Packed:
        normed = normalize_joints(self.norm, frames.values.mT).mT  # its statistics are stored by channel first
        queries, keys, values = (
            rearrange(part, "n joint (head c) -> n head joint c", head=self.heads)
            for part in self.qkv(frames.with_values(normed)).values.split(self.widths, -1)
        )
        # On a CPU, a softmax over so few joints is several times faster if they are not the last axis.
        weights = dot_products(keys, queries * queries.shape[-1] ** -0.5).softmax(-2).mT.to(values.dtype)
        return self.output(frames.with_values(rearrange(weights @ values, "n head joint c -> n joint (head c)")))


class GaitTRBlock(nn.Module):
    """A step over time and a step of attention, with a shortcut around each and one around both."""

    def __init__(self, in_channels: int, out_channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.temporal = MishUnit(in_channels, in_channels, temporal=True, dropout=dropout)
        self.attention = JointAttention(in_channels, out_channels, heads)
        self.attention_shortcut = shortcut(in_channels, out_channels)
        self.shortcut = nn.Identity() if in_channels == out_channels else MishUnit(in_channels, out_channels)

    def forward(self, frames: Packed) -> Packed:
        hidden = frames.with_values(self.temporal(frames).values + frames.values)
        attended = self.attention(hidden).values + self.attention_shortcut(hidden).values
        return frames.with_values(attended + self.shortcut(frames).values)


class GaitTRModel(PoseModel):
    config: GaitTRConfig

    def __init__(self, config: GaitTRConfig) -> None:
        super().__init__(config)
        self.norm = nn.BatchNorm1d(NUM_JOINTS * INPUT_CHANNELS)
        widths = pairwise([INPUT_CHANNELS, *config.channels])
        self.blocks = nn.Sequential(*(GaitTRBlock(*pair, config.heads, config.dropout) for pair in widths))
        self.projection = nn.Linear(config.channels[-1], config.embedding_dim)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (name,) = outputs
        reach = len(self.blocks) * TEMPORAL_REACH + VELOCITY_REACH
        features = mean_over_time(self._encode_frames, streams[name], self.window_size(), reach)
        return {name: self.projection(features.to(self.dtype))[:, None]}

    def _encode_frames(self, poses: Packed) -> Packed:
        points = poses.values[..., :2]
        features = torch.cat([points, from_nose(points), *velocities(points, poses.lengths), bones(points)], -1)
        return self.blocks(poses.with_values(normalize_joints(self.norm, features.to(self.dtype))))
