"""GaitGraph with a branch each for joints, velocities and bones."""

from typing import ClassVar

import torch
from einops import rearrange
from torch import Tensor

from mmgait_hf.losses.contrastive import contrastive_loss
from mmgait_hf.models.gaitgraph import GaitGraphModel
from mmgait_hf.models.gaitgraph2.configuration_gaitgraph2 import GaitGraph2Config
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.pose_features import bones, from_nose, inclinations, reverse_time, swap_sides, velocities


class GaitGraph2Model(GaitGraphModel):
    config: GaitGraph2Config
    input_channels: ClassVar[tuple[int, ...]] = (5, 5, 5)

    def describe(self, poses: Packed) -> list[Tensor]:
        points, confidence = poses.values.split(2, -1)
        one_step, two_steps = velocities(points, poses.lengths)
        vectors = bones(points)
        # Checkpoints expect an empty channel, and the confidence in place of the x of the second feature.
        gap = torch.zeros_like(confidence), confidence
        return [
            torch.cat([poses.values, from_nose(points)], -1),
            torch.cat([one_step, *gap, two_steps[..., 1:]], -1),
            torch.cat([vectors, *gap, inclinations(vectors)], -1),
        ]

    def variants(self, poses: Packed) -> list[Packed]:
        return [reverse_time(poses), swap_sides(poses)]

    def combine(self, embeddings: Tensor) -> Tensor:
        return rearrange(embeddings, "variants walks dim -> walks (variants dim)")

    def contrast(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        return contrastive_loss(embeddings, labels, self.config.temperature, similarity="distance")
