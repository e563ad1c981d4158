"""GaitGraph: a graph network on raw poses."""

from mmgait_hf.models.gaitgraph.configuration_gaitgraph import GaitGraphConfig
from mmgait_hf.models.gaitgraph.modeling_gaitgraph import GaitGraphModel

__all__ = ["GaitGraphConfig", "GaitGraphModel"]
