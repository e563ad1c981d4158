"""The settings of GaitGraph. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from mmgait_hf.models.layers.resgcn import GraphBlockKind
from mmgait_hf.models.poses import PoseConfig


class GaitGraphConfig(PoseConfig):
    """GaitGraph (Teepe et al., 2021). It evaluates on the whole walk, where the reference draws a random window."""

    model_type = "gaitgraph"
    has_neck = False

    branch_channels: Sequence[PositiveInt] = (64, 64, 32)
    channels: Sequence[PositiveInt] = (128, 128, 256, 256)
    block: GraphBlockKind = "bottleneck"
    reduction: PositiveInt = 8
    embedding_dim: PositiveInt = 200
    softmax_weight: NonNegativeFloat = 0.0
    test_time_augmentation: bool = True
    clips: PositiveInt = 2
    """In training, a walk's frames are this many clips, one after another. Each is embedded on its own, as a part."""
    contrastive_weight: NonNegativeFloat = 1.0
    temperature: PositiveFloat = 0.01
    triplet_weight: NonNegativeFloat = 0.0

    def check(self) -> None:
        super().check()
        for name in ("branch_channels", "channels"):
            self.check_widths(name, getattr(self, name), self.reduction if self.block == "bottleneck" else 1)
