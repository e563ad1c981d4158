"""GaitGraph2: a graph network on joints, velocities and bones."""

from mmgait_hf.models.gaitgraph2.configuration_gaitgraph2 import GaitGraph2Config
from mmgait_hf.models.gaitgraph2.modeling_gaitgraph2 import GaitGraph2Model

__all__ = ["GaitGraph2Config", "GaitGraph2Model"]
