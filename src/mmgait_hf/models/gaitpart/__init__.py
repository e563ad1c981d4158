"""GaitPart: the short motions of each horizontal part of the body."""

from mmgait_hf.models.gaitpart.configuration_gaitpart import GaitPartConfig
from mmgait_hf.models.gaitpart.modeling_gaitpart import GaitPartModel

__all__ = ["GaitPartConfig", "GaitPartModel"]
