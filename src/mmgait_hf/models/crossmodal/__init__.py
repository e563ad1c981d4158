"""The two-stream network for retrieval across two image streams."""

from mmgait_hf.models.crossmodal.configuration_crossmodal import CrossModalConfig
from mmgait_hf.models.crossmodal.modeling_crossmodal import CrossModalModel

__all__ = ["CrossModalConfig", "CrossModalModel"]
