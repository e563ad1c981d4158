"""A point encoder for each frame, a maximum over time, and an embedding for each height bin."""

from collections.abc import Mapping, Sequence
from operator import mul

import torch
from torch import Tensor, nn

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import streams_of
from mmgait_hf.models.images import CPU_WINDOW_VALUES, GPU_WINDOW_VALUES
from mmgait_hf.models.layers.convolution import is_inferring
from mmgait_hf.models.layers.parts import BNNeck, PartLinear
from mmgait_hf.models.layers.points import POINT_CHANNELS, PointEncoder
from mmgait_hf.models.layers.windows import max_over_time
from mmgait_hf.models.lidargaitpp.configuration_lidargaitpp import LidarGaitPPConfig
from mmgait_hf.models.modeling import Embeddings, GaitModel
from mmgait_hf.processing.packed import Packed


class LidarGaitPPModel(GaitModel):
    config: LidarGaitPPConfig

    def __init__(self, config: LidarGaitPPConfig) -> None:
        super().__init__(config)
        stages = config.channels, config.centres, config.radii, config.neighbours
        self.encoders = nn.ModuleList(
            PointEncoder(*stages, config.out_channels, config.height_bins) for _ in config.streams
        )
        self.projection = PartLinear(config.num_parts, len(config.streams) * config.out_channels, config.embedding_dim)
        self.neck = BNNeck(config.num_parts, config.embedding_dim, config.num_classes)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        (output,) = outputs
        names = streams_of(output)
        parts = [self._pool(encoder, name, streams[name]) for encoder, name in zip(self.encoders, names, strict=True)]
        return {output: self.projection(torch.cat(parts, 2))}

    def _pool(self, encoder: nn.Module, name: str, clouds: Packed) -> Tensor:
        if clouds.values.shape[1:] != (self.config.num_points, POINT_CHANNELS):
            raise MMGaitError(
                f"{name}: got frames of shape {tuple(clouds.values.shape[1:])}, but the model takes "
                f"{(self.config.num_points, POINT_CHANNELS)}. Use the processor that was saved with it."
            )
        return max_over_time(lambda frames: frames.with_values(encoder(frames.values)), [clouds], self._window_size())

    def _window_size(self) -> int | None:
        if not is_inferring(self):
            return None
        config = self.config
        widest = config.neighbours * max(map(mul, config.centres, config.channels))
        return max((CPU_WINDOW_VALUES if self.device.type == "cpu" else GPU_WINDOW_VALUES) // widest, 1)
