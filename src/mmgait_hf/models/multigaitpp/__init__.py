"""MultiGait++: two image streams, split into what they share and what each adds."""

from mmgait_hf.models.multigaitpp.configuration_multigaitpp import MultiGaitPPConfig
from mmgait_hf.models.multigaitpp.modeling_multigaitpp import MultiGaitPPModel

__all__ = ["MultiGaitPPConfig", "MultiGaitPPModel"]
