"""The settings of GaitGraph2. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence
from typing import Literal

from pydantic import PositiveInt

from mmgait_hf.models.gaitgraph import GaitGraphConfig


class GaitGraph2Config(GaitGraphConfig):
    """GaitGraph2 (Teepe et al., 2022). Test-time augmentation makes its embedding three times ``embedding_dim``."""

    model_type = "gaitgraph2"

    distance: Literal["euclidean", "cosine"] = "cosine"
    fill_gaps: bool = True
    branch_channels: Sequence[PositiveInt] = (64, 32)
    channels: Sequence[PositiveInt] = (128, 256)
    clips: PositiveInt = 1
