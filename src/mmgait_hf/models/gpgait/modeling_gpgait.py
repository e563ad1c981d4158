"""An encoder each for joints, bones and bends, and an embedding for each of their parts of the body."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from mmgait_hf.models.gpgait.configuration_gpgait import GPGaitConfig
from mmgait_hf.models.layers.part_graph import PartBlock, PartGraphEncoder, SetBlock
from mmgait_hf.models.layers.parts import BNNeck, PartLinear
from mmgait_hf.models.layers.pose_windows import group_walks
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.models.poses import PoseModel
from mmgait_hf.processing.packed import Packed
from mmgait_hf.processing.pose_features import bends, bones
from mmgait_hf.processing.skeleton import ARMS, HEAD, HEADLESS_BODY, LEGS, WHOLE_BODY, Joints

PARTITIONS = ((HEAD + ARMS, LEGS), (ARMS, HEAD + LEGS), (ARMS, LEGS, HEAD), (WHOLE_BODY,))
HEADLESS_PARTITIONS = ((ARMS, LEGS), (HEADLESS_BODY,))
FEATURES: dict[str, Callable[[Tensor], Tensor]] = {"joints": lambda points: points, "bones": bones, "bends": bends}


class GPGaitModel(PoseModel):
    config: GPGaitConfig

    def __init__(self, config: GPGaitConfig) -> None:
        super().__init__(config)
        build, channels, shared = self.build_block, config.channels, config.shared_blocks
        encoders = {
            "joints": PartGraphEncoder(build, [2, *channels], shared, PARTITIONS),
            "bones": PartGraphEncoder(build, [2, *channels], shared, PARTITIONS),
            "bends": PartGraphEncoder(build, [1, *channels], shared, HEADLESS_PARTITIONS, HEADLESS_BODY),
        }
        self.encoders = nn.ModuleDict(encoders)
        parts = sum(len(partition) for encoder in encoders.values() for partition in encoder.parts)
        self.projection = PartLinear(parts, channels[-1], config.embedding_dim)
        self.neck = BNNeck(parts, config.embedding_dim, config.num_classes)
        self.post_init()

    def build_block(self, in_channels: int, out_channels: int, joints: Joints, parts: Sequence[Joints]) -> PartBlock:
        return SetBlock(in_channels, out_channels, joints, parts)

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (name,) = outputs
        size = self.window_size()
        features = [
            torch.cat([self._pool(kind, walks, size) for kind in FEATURES], 1)
            for walks in group_walks(streams[name], size)
        ]
        return {name: self.projection(torch.cat(features))}

    def _pool(self, kind: str, walks: Packed, size: int | None) -> Tensor:
        return self.encoders[kind](lambda poses: FEATURES[kind](poses[..., :2]).to(self.dtype), walks, size)
