"""GPGait with blocks that see the order of frames."""

from collections.abc import Sequence

from mmgait_hf.models.gpgait import GPGaitModel
from mmgait_hf.models.gpgaitpp.configuration_gpgaitpp import GPGaitPPConfig
from mmgait_hf.models.layers.part_graph import PartBlock, SequenceBlock
from mmgait_hf.processing.skeleton import Joints


class GPGaitPPModel(GPGaitModel):
    config: GPGaitPPConfig

    def build_block(self, in_channels: int, out_channels: int, joints: Joints, parts: Sequence[Joints]) -> PartBlock:
        allowed = parts if self.config.mask_parts else [joints]
        return SequenceBlock(in_channels, out_channels, joints, allowed, self.config.dropout)
