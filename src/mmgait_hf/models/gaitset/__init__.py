"""GaitSet: a walk as an unordered set of frames."""

from mmgait_hf.models.gaitset.configuration_gaitset import GaitSetConfig
from mmgait_hf.models.gaitset.modeling_gaitset import GaitSetModel

__all__ = ["GaitSetConfig", "GaitSetModel"]
