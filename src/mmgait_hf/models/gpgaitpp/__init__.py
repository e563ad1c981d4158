"""GPGait++: GPGait with attention for each frame and convolution over time."""

from mmgait_hf.models.gpgaitpp.configuration_gpgaitpp import GPGaitPPConfig
from mmgait_hf.models.gpgaitpp.modeling_gpgaitpp import GPGaitPPModel

__all__ = ["GPGaitPPConfig", "GPGaitPPModel"]
