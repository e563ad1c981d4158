"""The encoders that learn most in a second of CPU time. Each stream has one of its own."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from mmgait_hf.modalities import NUM_JOINTS
from mmgait_hf.models.layers.convolution import ConvUnit
from mmgait_hf.processing.packed import Packed, count_around
from mmgait_hf.processing.pose_features import bones, take_joints
from mmgait_hf.processing.skeleton import JointGraph

PATCH_SIZE = 2
_TINY = 1e-6


class PatchEncoder(nn.Module):
    """Square patches as channels, then one convolution a stage. No layer runs at the frame's full resolution."""

    def __init__(self, in_channels: int, channels: Sequence[int], strides: Sequence[int]) -> None:
        super().__init__()
        widths = pairwise([in_channels * PATCH_SIZE**2, *channels])
        self.layers = nn.Sequential(*(ConvUnit(*pair, 3, stride) for pair, stride in zip(widths, strides, strict=True)))

    def forward(self, frames: Tensor) -> Tensor:
        patches = rearrange(frames, "n c (h y) (w x) -> n h w (y x c)", y=PATCH_SIZE, x=PATCH_SIZE)
        return rearrange(self.layers(patches.permute(0, 3, 1, 2)), "n c h w -> n (h w c)")


class KinematicEncoder(nn.Module):
    """An MLP on a frame's joint positions, their velocities, and the lengths and directions of its bones.

    3D poses keep their size and lose their heading. 2D poses lose their place and size in the picture.
    """

    reach = 1
    """How many frames on each side of a frame affect its features."""

    def __init__(self, channels: Sequence[int], graph: JointGraph, axes: int) -> None:
        super().__init__()
        self.graph, self.axes = graph, axes
        features = NUM_JOINTS * (3 * axes + 1 + (axes == 2))
        self.norm = nn.BatchNorm1d(features)
        self.layers = nn.Sequential()
        for before, after in pairwise([features, *channels]):
            self.layers.extend([nn.Linear(before, after, bias=False), nn.BatchNorm1d(after), nn.ReLU()])

    def forward(self, poses: Packed) -> Packed:
        with torch.autocast("cpu" if poses.values.is_meta else poses.values.device.type, enabled=False):
            features = self._features(poses.with_values(poses.values.float()))
        return poses.with_values(self.layers(self.norm(features.to(self.norm.weight.dtype))))

    def _features(self, poses: Packed) -> Tensor:
        if self.axes == 3:
            points, seen = _in_body_axes(poses.values, self.graph), torch.ones_like(poses.values[..., :1])
        else:
            seen = (poses.values[..., :2] != 0).any(2, keepdim=True).float()
            points = _in_body_heights(poses.values[..., :2], seen)
        before, after = count_around(poses)
        # The last frame looks back, so that the ends of a short training clip are like any other frames.
        step = torch.where(after > 0, 1, -before.clamp(max=1))
        neighbours = torch.arange(step.shape[0], device=step.device) + step
        velocities = (points[neighbours] - points) * step[:, None, None] * seen * seen[neighbours]
        limbs = bones(points, self.graph) * seen * take_joints(seen, self.graph.parents)
        features = [points, velocities, F.normalize(limbs, dim=2, eps=_TINY), limbs.norm(dim=2, keepdim=True)]
        return torch.cat(features + [seen] * (self.axes == 2), 2).flatten(1)


def _in_body_axes(poses: Tensor, graph: JointGraph) -> Tensor:
    """From the middle of the hips, along the body's own left, forward and up."""
    shoulders, hips = (take_joints(poses, np.array(pair)) for pair in (graph.shoulders, graph.hips))
    up = F.normalize(shoulders.mean(1) - take_joints(poses, np.array(graph.ankles)).mean(1), dim=1, eps=_TINY)
    across = (shoulders + hips)[:, 0] - (shoulders + hips)[:, 1]
    left = F.normalize(across - up * (across * up).sum(1, keepdim=True), dim=1, eps=_TINY)
    return (poses - hips.mean(1, keepdim=True)) @ torch.stack([left, torch.linalg.cross(left, up), up], 2)


def _in_body_heights(points: Tensor, seen: Tensor) -> Tensor:
    """From the mean of the joints that were detected, in their height. The others are zero."""
    centred = (points - (points * seen).sum(1, keepdim=True) / seen.sum(1, keepdim=True).clamp_min(1)) * seen
    heights = centred[..., 1:].amax(1, keepdim=True) - centred[..., 1:].amin(1, keepdim=True)
    # A few joints may lie level, and must not be stretched sideways without bound.
    return centred / torch.maximum(heights, centred.abs().amax((1, 2), keepdim=True)).clamp_min(_TINY)
