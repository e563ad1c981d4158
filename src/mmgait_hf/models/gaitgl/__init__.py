"""GaitGL: 3D convolutions over the whole body and over its strips."""

from mmgait_hf.models.gaitgl.configuration_gaitgl import GaitGLConfig
from mmgait_hf.models.gaitgl.modeling_gaitgl import GaitGLModel

__all__ = ["GaitGLConfig", "GaitGLModel"]
