"""The settings of GaitTR. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence

from pydantic import NonNegativeFloat, PositiveInt

from mmgait_hf.errors import MMGaitError
from mmgait_hf.models.poses import PoseConfig
from mmgait_hf.settings import Probability

KEY_REDUCTION = 4
"""Queries and keys have this many times fewer channels than values."""


class GaitTRConfig(PoseConfig):
    """GaitTR (Zhang et al., 2023)."""

    model_type = "gaittr"
    has_neck = False

    channels: Sequence[PositiveInt] = (64, 64, 128, 256)
    heads: PositiveInt = 8
    dropout: Probability = 0.1
    embedding_dim: PositiveInt = 128
    softmax_weight: NonNegativeFloat = 0.0
    triplet_margin: NonNegativeFloat = 0.3

    def check(self) -> None:
        super().check()
        multiple = KEY_REDUCTION * self.heads
        if not self.channels or any(width % multiple for width in self.channels):
            raise MMGaitError(
                f"With heads={self.heads}, gaittr needs channels that are multiples of {multiple}, got {self.channels}."
            )
