"""Two stems, one shared backbone and two heads, trained so that either stream retrieves the other."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations

from torch import Tensor, nn

from mmgait_hf.errors import MMGaitError
from mmgait_hf.losses.softmax import softmax_loss
from mmgait_hf.losses.triplet import triplet_loss
from mmgait_hf.models.crossmodal.configuration_crossmodal import CrossModalConfig
from mmgait_hf.models.images import ImageModel
from mmgait_hf.models.layers.parts import pool_strips
from mmgait_hf.models.layers.windows import max_over_time, max_per_sequence
from mmgait_hf.models.modeling import Embeddings, Gather
from mmgait_hf.models.residual import build_backbone, build_head, build_stem
from mmgait_hf.processing.packed import Packed


class CrossModalModel(ImageModel):
    config: CrossModalConfig

    def __init__(self, config: CrossModalConfig) -> None:
        super().__init__(config)
        self.stems = nn.ModuleDict({name: build_stem(config, name) for name in config.streams})
        self.backbone = build_backbone(config)
        self.projections, self.neck = nn.ModuleDict(), nn.ModuleDict()
        for name in config.streams:
            self.projections[name], self.neck[name] = build_head(config)
        self.post_init()

    def encode(self, streams: Mapping[str, Packed], outputs: Sequence[str]) -> Embeddings:
        if self.training:
            features = self.backbone.jointly([self._stem(name, streams[name]) for name in outputs])
            maps = [max_per_sequence(frames) for frames in features]
        else:
            reach = self.backbone.temporal_reach
            size = self.window_size(self.config.channels[0], reach)
            maps = [max_over_time(partial(self._features, name), [streams[name]], size, reach) for name in outputs]
        parts = (pool_strips(pooled, self.config.strips) for pooled in maps)
        return {name: self.projections[name](pooled) for name, pooled in zip(outputs, parts, strict=True)}

    def _stem(self, name: str, frames: Packed) -> Packed:
        return self.stems[name](self.normalize(name, frames))

    def _features(self, name: str, frames: Packed) -> Packed:
        return self.backbone(self._stem(name, frames))

    def apply_neck(self, embeddings: Embeddings) -> Embeddings:
        return {name: self.neck[name](rows) for name, rows in embeddings.items()}

    def compute_losses(self, raw: Embeddings, necked: Embeddings, labels: Tensor, gather: Gather) -> dict[str, Tensor]:
        """A plain sum of four terms, as in the authors' code; their paper halves it twice."""
        config = self.config
        if len(raw) != 2:
            raise MMGaitError(f"The cross-modal loss needs both {' and '.join(config.streams)}, got only {list(raw)}.")
        gathered, all_labels = {name: gather(rows) for name, rows in raw.items()}, gather(labels)
        losses = {
            f"triplet/{anchor}": triplet_loss(gathered[anchor], all_labels, config.triplet_margin, gathered[other])
            for anchor, other in permutations(raw)
        }
        for name, rows in necked.items():
            logits = self.neck[name].classifier(rows)
            losses[f"softmax/{name}"] = softmax_loss(logits, labels, config.logit_scale, config.label_smoothing)
        return losses
