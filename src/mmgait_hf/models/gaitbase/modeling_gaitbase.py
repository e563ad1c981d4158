"""One residual backbone, a maximum over time, and an embedding for each horizontal part."""

from collections.abc import Mapping, Sequence

from mmgait_hf.models.gaitbase.configuration_gaitbase import DeepGaitV2Config, GaitBaseConfig, SkeletonGaitConfig
from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.parts import pool_strips
from mmgait_hf.models.layers.windows import max_over_time
from mmgait_hf.models.modeling import Embeddings
from mmgait_hf.models.residual import build_backbone, build_head, build_stem
from mmgait_hf.processing.packed import Packed


class GaitBaseModel(ImageModel):
    config: GaitBaseConfig

    def __init__(self, config: GaitBaseConfig) -> None:
        super().__init__(config)
        self.stem = build_stem(config, config.streams[0])
        self.backbone = build_backbone(config)
        self.projection, self.neck = build_head(config)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (name,) = outputs
        reach = self.backbone.temporal_reach
        maps = max_over_time(
            lambda frames: self.backbone(self.stem(self.normalize(name, frames))),
            [streams[name]],
            self.window_size(self.config.channels[0], reach),
            reach,
        )
        return {name: self.projection(pool_strips(maps, self.config.strips))}


class DeepGaitV2Model(GaitBaseModel):
    config: DeepGaitV2Config


class SkeletonGaitModel(GaitBaseModel):
    config: SkeletonGaitConfig
