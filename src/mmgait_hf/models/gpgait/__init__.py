"""GPGait: part-aware graph convolution on a set of standardised poses."""

from mmgait_hf.models.gpgait.configuration_gpgait import GPGaitConfig
from mmgait_hf.models.gpgait.modeling_gpgait import GPGaitModel

__all__ = ["GPGaitConfig", "GPGaitModel"]
