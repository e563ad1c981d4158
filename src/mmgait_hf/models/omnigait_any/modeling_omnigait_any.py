"""OmniGait-any, this project's own model. docs/omni.md gives the reasons for its design."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import ceil, prod
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmgait_hf.losses.contrastive import contrastive_loss, retrieval_losses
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
from mmgait_hf.models.omnigait_any.light import PATCH_SIZE, KinematicEncoder, PatchEncoder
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
        names = list(dict.fromkeys(map(config.encoder_of, config.streams)))
        images, clouds, poses = (
            [name for name in names if STREAMS[name].kind == kind] for kind in ("image", "cloud", "pose")
        )
        widths = self._add_image_encoders(images) | self._add_cloud_encoders(clouds) | self._add_pose_encoders(poses)
        self.adapters = nn.ModuleDict({name: nn.Linear(widths[name], config.frame_dim, bias=False) for name in widths})
        self.frame_norm = StreamNorm(config.frame_dim, names, nn.BatchNorm1d)
        self.projection = nn.Linear(config.frame_dim, config.embedding_dim, bias=False)
        self.walk_norm = StreamNorm(config.embedding_dim, names, nn.BatchNorm1d)
        if len(config.streams) > 1:
            self.fusion = TrustFusion(config.streams, config.embedding_dim)
        self.classifier = PartClassifier(1, config.embedding_dim, config.num_classes)
        self.post_init()

    def _add_image_encoders(self, names: Sequence[str]) -> dict[str, int]:
        """Like the next two, it returns how many features each encoder gives for a frame."""
        config = self.config
        self.stems = nn.ModuleDict({name: build_stem(config, name) for name in names if config.encoders == "published"})
        self.patches = nn.ModuleDict()
        if self.stems:
            self.backbone = build_backbone(config)
            return dict.fromkeys(names, config.num_parts * config.out_channels)
        stride, widths = PATCH_SIZE * prod(config.strides), {}
        pixels = prod(
            ceil(side // config.downscale / stride) for side in (config.frame_size, config.frame_format.width)
        )
        for name in names:
            channels = (STREAMS[name].is_silhouette and config.silhouette_channels) or config.channels
            self.patches[name] = PatchEncoder(STREAMS[name].channels, channels, config.strides)
            widths[name] = pixels * channels[-1]
        return widths

    def _add_cloud_encoders(self, names: Sequence[str]) -> dict[str, int]:
        config = self.config
        stages = config.point_channels, config.centres, config.radii, config.neighbours, config.point_channels[-1]
        self.points = nn.ModuleDict({name: PointEncoder(*stages, config.height_bins) for name in names})
        return dict.fromkeys(names, sum(config.height_bins) * config.point_channels[-1])

    def _add_pose_encoders(self, names: Sequence[str]) -> dict[str, int]:
        channels, graph_of = self.config.joint_channels, self.config.make_processor().joint_graph
        if self.config.encoders == "published":
            self.joints = nn.ModuleDict({name: JointEncoder(channels, graph_of(name)) for name in names})
            return dict.fromkeys(names, NUM_JOINTS * channels[-1])
        self.joints = nn.ModuleDict(
            {name: KinematicEncoder(channels, graph_of(name), 3 if name == "pose3d" else 2) for name in names}
        )
        return dict.fromkeys(names, channels[-1])

    def weights_for(self, streams: Sequence[str]) -> dict[str, Tensor]:
        weights = super().weights_for(streams)
        if "fusion.trust" in weights and set(streams) <= set(self.config.streams):
            weights["fusion.trust"] = weights["fusion.trust"][[self.config.streams.index(name) for name in streams]]
        return weights

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        needed = {name for output in outputs for name in streams_of(output)}
        pooled = self._pool({name: frames for name, frames in streams.items() if name in needed})
        alone = {
            name: self.walk_norm(self.projection(rows.to(self.dtype)), self.config.encoder_of(name))
            for name, rows in pooled.items()
        }
        masks = {name: streams[name].mask for name in alone}

        def embed(output: str) -> Tensor:
            own = {name: alone[name] for name in streams_of(output)}
            return self.fusion(own, masks) if len(own) > 1 else own[output]

        return {output: embed(output)[:, None] for output in outputs}

    def _pool(self, streams: Mapping[str, Packed]) -> dict[str, Tensor]:
        """Each stream's mean over time of its frames' features."""
        pooled = {}
        if self.training and (images := [name for name in streams if self.config.encoder_of(name) in self.stems]):
            maps = self.backbone.jointly([self._stem(name, streams[name]) for name in images])
            pooled = {name: self._mean(name, self._strips, frames) for name, frames in zip(images, maps, strict=True)}
        return {
            name: pooled[name] if name in pooled else self._pool_alone(name, frames) for name, frames in streams.items()
        }

    def _pool_alone(self, name: str, frames: Packed) -> Tensor:
        own = self.config.encoder_of(name)
        if own in self.joints:
            joints = cast(JointEncoder | KinematicEncoder, self.joints[own])
            return self._mean(name, lambda poses: joints(poses).values, frames, pose_window_size(self), joints.reach)
        if own in self.patches:
            size = self.window_size(self.config.channels[0] // PATCH_SIZE**2 or 1)
            return self._mean(name, lambda part: self.patches[own](self.normalize(name, part).values), frames, size)
        if own in self.points:
            check_clouds(name, frames, self.config.num_points)
            encoder = cast(PointEncoder, self.points[own])
            return self._mean(name, lambda clouds: encoder(clouds.values), frames, cloud_window_size(encoder, frames))
        reach = self.backbone.temporal_reach
        size = self.window_size(self.config.channels[0], reach)
        return self._mean(name, lambda part: self._strips(self.backbone(self._stem(name, part))), frames, size, reach)

    def _mean(
        self, name: str, encode: Callable[[Packed], Tensor], frames: Packed, size: int | None = None, reach: int = 0
    ) -> Tensor:
        return mean_over_time(partial(self._describe, name, encode), frames, size, reach)

    def _describe(self, name: str, encode: Callable[[Packed], Tensor], frames: Packed) -> Packed:
        own = self.config.encoder_of(name)
        features = self.frame_norm(self.adapters[own](encode(frames).flatten(1)), own).relu()
        return frames.with_values(features[:, None])

    def _stem(self, name: str, frames: Packed) -> Packed:
        return self.stems[self.config.encoder_of(name)](self.normalize(name, frames))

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
        losses = {}
        if config.softmax_weight:
            losses["softmax"] = softmax_loss(self.classifier(rows), labels, config.logit_scale, config.label_smoothing)
        if config.cross_modal_share is not None:
            # Walks are the first axis, which is the one that is gathered.
            own, names = (gather(each.unflatten(0, (len(raw), -1)).transpose(0, 1)) for each in (rows[:, 0], labels))
            losses["contrastive"] = self._contrast_pairs(own, names, config.cross_modal_share)
        if config.cross_modal_share is None or config.triplet_weight:
            rows, labels = gather(rows), gather(labels)
            rows, labels = rows[labels != ABSENT], labels[labels != ABSENT]
        if config.cross_modal_share is None:
            losses["contrastive"] = contrastive_loss(rows[:, 0], labels, config.temperature)
        if config.triplet_weight:
            losses["triplet"] = triplet_loss(rows, labels, config.triplet_margin)
        return losses

    def _contrast_pairs(self, rows: Tensor, labels: Tensor, cross_modal_share: float) -> Tensor:
        pairs = retrieval_losses(rows, labels, self.config.temperature)
        own, outputs = pairs.diagonal().sum(), len(pairs)
        if outputs == 1:
            return own
        return torch.lerp(own / outputs, (pairs.sum() - own) / (outputs * (outputs - 1)), cross_modal_share)
