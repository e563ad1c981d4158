"""OmniGait: one model for the nine image streams, alone or fused with the silhouette."""

from mmgait_hf.models.omnigait.configuration_omnigait import OmniGaitConfig
from mmgait_hf.models.omnigait.modeling_omnigait import OmniGaitModel

__all__ = ["OmniGaitConfig", "OmniGaitModel"]
