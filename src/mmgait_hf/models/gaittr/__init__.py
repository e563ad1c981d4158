"""GaitTR: attention between joints, and convolution over time."""

from mmgait_hf.models.gaittr.configuration_gaittr import GaitTRConfig
from mmgait_hf.models.gaittr.modeling_gaittr import GaitTRModel

__all__ = ["GaitTRConfig", "GaitTRModel"]
