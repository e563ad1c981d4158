"""A ResGCN, a mean over time and joints, and one embedding that is trained contrastively."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from mmgait_hf.losses.contrastive import contrastive_loss
from mmgait_hf.losses.triplet import triplet_loss
from mmgait_hf.models.gaitgraph.configuration_gaitgraph import GaitGraphConfig
from mmgait_hf.models.layers.pose_windows import mean_over_time
from mmgait_hf.models.layers.resgcn import ResGCN
from mmgait_hf.models.layers.windows import Span, Window
from mmgait_hf.models.modeling import Embeddings, Gather
from mmgait_hf.models.poses import PoseModel
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.pose_features import VELOCITY_REACH, reverse_time

BASE_TEMPERATURE = 0.07
"""The loss is scaled by the temperature's ratio to this one, as in Khosla et al.'s code."""


class GaitGraphModel(PoseModel):
    config: GaitGraphConfig
    input_channels: ClassVar[tuple[int, ...]] = (3,)
    cpu_window_frames = 1280

    def __init__(self, config: GaitGraphConfig) -> None:
        super().__init__(config)
        self.encoder = ResGCN(
            self.input_channels, config.branch_channels, config.channels, config.block, config.reduction
        )
        self.projection = nn.Linear(config.channels[-1], config.embedding_dim)
        self.post_init()

    def describe(self, poses: Packed) -> list[Tensor]:
        """The input of each branch."""
        return [poses.values]

    def variants(self, poses: Packed) -> list[Packed]:
        """What test-time augmentation embeds beside the walks themselves."""
        return [reverse_time(poses)]

    def combine(self, embeddings: Tensor) -> Tensor:
        """From (variants, walks, dim) to (walks, dim)."""
        return F.normalize(embeddings, dim=-1).mean(0)

    def contrast(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        temperature = self.config.temperature
        return contrastive_loss(embeddings, labels, temperature) * temperature / BASE_TEMPERATURE

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (name,) = outputs
        poses, encoder = streams[name], self.encoder
        if self.training:
            batches = [_cut_clips(poses, self.config.clips)]
        else:
            batches = [poses, *self.variants(poses)] if self.config.test_time_augmentation else [poses]
        features = mean_over_time(
            lambda frames: encoder([frames.with_values(values.to(self.dtype)) for values in self.describe(frames)]),
            Packed.join(batches),
            self.window_size(),
            encoder.temporal_reach + VELOCITY_REACH,
            encoder.stride,
        )
        embeddings = self.combine(self.projection(features.to(self.dtype)).unflatten(0, (len(batches), -1)))
        return {name: rearrange(embeddings, "(walks clips) dim -> walks clips dim", walks=len(poses.lengths))}

    def compute_losses(self, raw: Embeddings, necked: Embeddings, labels: Tensor, gather: Gather) -> dict[str, Tensor]:
        (clips,) = raw.values()
        embeddings, labels = gather(clips.flatten(0, 1)), gather(labels[:, None].expand(clips.shape[:2]).flatten())
        losses = {"contrastive": self.contrast(embeddings, labels)}
        if self.config.triplet_weight:
            losses["triplet"] = triplet_loss(embeddings[:, None], labels, self.config.triplet_margin)
        return losses


def _cut_clips(poses: Packed, count: int) -> Packed:
    """Each walk as ``count`` walks. Where its length does not divide, neighbours share a frame."""
    spans = (
        Span(row, clip * length // count, -(-(clip + 1) * length // count))
        for row, length in enumerate(poses.lengths)
        for clip in range(count)
    )
    return Window(tuple(spans)).take(poses)
