"""GaitBase, and DeepGaitV2 and SkeletonGait, which are the same network with other blocks or another input."""

from mmgait_hf.models.gaitbase.configuration_gaitbase import DeepGaitV2Config, GaitBaseConfig, SkeletonGaitConfig
from mmgait_hf.models.gaitbase.modeling_gaitbase import DeepGaitV2Model, GaitBaseModel, SkeletonGaitModel

__all__ = [
    "DeepGaitV2Config",
    "DeepGaitV2Model",
    "GaitBaseConfig",
    "GaitBaseModel",
    "SkeletonGaitConfig",
    "SkeletonGaitModel",
]
