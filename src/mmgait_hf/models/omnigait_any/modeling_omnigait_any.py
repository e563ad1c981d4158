"""OmniGait-any, this project's own model. docs/omni.md gives the reasons for its design."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmgait_hf.losses.contrastive import contrastive_loss
from mmgait_hf.losses.softmax import softmax_loss
from mmgait_hf.losses.triplet import triplet_loss
from mmgait_hf.modalities import NUM_JOINTS, STREAMS, streams_of
from mmgait_hf.models.clouds import check_clouds, cloud_window_size
from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.parts import PartClassifier, pool_strips
from mmgait_hf.models.layers.points import PointEncoder
from mmgait_hf.models.layers.pose_windows import mean_over_time
from mmgait_hf.models.layers.stream_norm import StreamNorm
from mmgait_hf.models.modeling import Embeddings, Gather
from mmgait_hf.models.omnigait_any.configuration_omnigait_any import OmniGaitAnyConfig
from mmgait_hf.models.omnigait_any.layers import JointEncoder, TrustFusion
from mmgait_hf.models.poses import pose_window_size
from mmgait_hf.models.residual import build_backbone, build_stem
from mmgait_hf.models.routing import covered_walks
from mmgait_hf.processing.packed import Packed

ABSENT = -100
"""The target of a walk that has none of an output's streams. Cross-entropy skips this label."""


class OmniGaitAnyModel(ImageModel):
    """Embeds any stream, and any subset of streams, in one space. An embedding has one part.

    Each stream is pooled over its own frames before any are fused, so streams need no common clock or length.
    """

    config: OmniGaitAnyConfig

    def __init__(self, config: OmniGaitAnyConfig) -> None:
        super().__init__(config)
        images, clouds, poses = (
            [name for name in config.streams if STREAMS[name].kind == kind] for kind in ("image", "cloud", "pose")
        )
        self.stems = nn.ModuleDict({name: build_stem(config, name) for name in images})
        if images:
            self.backbone = build_backbone(config)
        stages = config.point_channels, config.centres, config.radii, config.neighbours, config.point_channels[-1]
        self.points = nn.ModuleDict({name: PointEncoder(*stages, config.height_bins) for name in clouds})
        graph_of = config.make_processor().joint_graph
        self.joints = nn.ModuleDict({name: JointEncoder(config.joint_channels, graph_of(name)) for name in poses})
        widths = (
            dict.fromkeys(images, config.num_parts * config.out_channels)
            | dict.fromkeys(clouds, sum(config.height_bins) * config.point_channels[-1])
            | dict.fromkeys(poses, NUM_JOINTS * config.joint_channels[-1])
        )
        self.adapters = nn.ModuleDict({name: nn.Linear(widths[name], config.frame_dim, bias=False) for name in widths})
        self.frame_norm = StreamNorm(config.frame_dim, config.streams, nn.BatchNorm1d)
        self.projection = nn.Linear(config.frame_dim, config.embedding_dim, bias=False)
        self.walk_norm = StreamNorm(config.embedding_dim, config.streams, nn.BatchNorm1d)
        if len(config.streams) > 1:
            self.fusion = TrustFusion(config.streams, config.embedding_dim)
        self.classifier = PartClassifier(1, config.embedding_dim, config.num_classes)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        needed = {name for output in outputs for name in streams_of(output)}
        pooled = self._pool({name: frames for name, frames in streams.items() if name in needed})
        alone = {name: self.walk_norm(self.projection(rows.to(self.dtype)), name) for name, rows in pooled.items()}
        masks = {name: streams[name].mask for name in alone}

        def embed(output: str) -> Tensor:
            own = {name: alone[name] for name in streams_of(output)}
            return self.fusion(own, masks) if len(own) > 1 else own[output]

        return {output: embed(output)[:, None] for output in outputs}

    def _pool(self, streams: Mapping[str, Packed]) -> dict[str, Tensor]:
        """Each stream's mean over time of its frames' features."""
        pooled = {}
        if self.training and (images := [name for name in streams if name in self.stems]):
            maps = self.backbone.jointly([self._stem(name, streams[name]) for name in images])
            pooled = {name: self._mean(name, self._strips, frames) for name, frames in zip(images, maps, strict=True)}
        return {
            name: pooled[name] if name in pooled else self._pool_alone(name, frames) for name, frames in streams.items()
        }

    def _pool_alone(self, name: str, frames: Packed) -> Tensor:
        if name in self.joints:
            return self._mean(name, lambda poses: self.joints[name](poses).values, frames, pose_window_size(self))
        if name in self.points:
            check_clouds(name, frames, self.config.num_points)
            encoder = cast(PointEncoder, self.points[name])
            return self._mean(name, lambda clouds: encoder(clouds.values), frames, cloud_window_size(encoder, frames))
        reach = self.backbone.temporal_reach
        size = self.window_size(self.config.channels[0], reach)
        return self._mean(name, lambda part: self._strips(self.backbone(self._stem(name, part))), frames, size, reach)

    def _mean(
        self, name: str, encode: Callable[[Packed], Tensor], frames: Packed, size: int | None = None, reach: int = 0
    ) -> Tensor:
        return mean_over_time(partial(self._describe, name, encode), frames, size, reach)

    def _describe(self, name: str, encode: Callable[[Packed], Tensor], frames: Packed) -> Packed:
        features = self.frame_norm(self.adapters[name](encode(frames).flatten(1)), name).relu()
        return frames.with_values(features[:, None])

    def _stem(self, name: str, frames: Packed) -> Packed:
        return self.stems[name](self.normalize(name, frames))

    def _strips(self, maps: Packed) -> Tensor:
        return pool_strips(maps.values, self.config.strips)

    def apply_neck(self, embeddings: Embeddings) -> Embeddings:
        return {name: F.normalize(rows, dim=2) for name, rows in embeddings.items()}

    def make_targets(self, labels: Tensor, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Tensor:
        covered = (covered_walks(streams, output) for output in outputs)
        return torch.cat([labels if walks is None else labels.where(walks, ABSENT) for walks in covered])

    def compute_losses(self, raw: Embeddings, necked: Embeddings, labels: Tensor, gather: Gather) -> dict[str, Tensor]:
        """All outputs are one batch, so every stream and subset is pulled towards every other of the same person."""
        config, rows = self.config, F.normalize(torch.cat(list(raw.values())), dim=2)
        losses = {"softmax": softmax_loss(self.classifier(rows), labels, config.logit_scale, config.label_smoothing)}
        rows, labels = gather(rows), gather(labels)
        rows, labels = rows[labels != ABSENT], labels[labels != ABSENT]
        losses["contrastive"] = contrastive_loss(rows[:, 0], labels, config.temperature)
        if config.triplet_weight:
            losses["triplet"] = triplet_loss(rows, labels, config.triplet_margin)
        return losses
