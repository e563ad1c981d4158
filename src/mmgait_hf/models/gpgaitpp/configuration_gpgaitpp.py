"""The settings of GPGait++. The defaults are those of the MMGait benchmark."""

from typing import ClassVar

from mmgait_hf.models.gpgait import GPGaitConfig
from mmgait_hf.settings import Probability


class GPGaitPPConfig(GPGaitConfig):
    """GPGait++ (Fu et al., 2025)."""

    model_type = "gpgaitpp"
    least_width: ClassVar[int] = 2 * GPGaitConfig.least_width

    mask_parts: bool = True
    """Let joints mix only within their part. Pooling is by part either way."""
    dropout: Probability = 0.1
