"""The settings of GPGait. The defaults are those of the MMGait benchmark."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from mmgait_hf.errors import MMGaitError
from mmgait_hf.models.layers.part_graph import ATTENTION_REDUCTION
from mmgait_hf.models.poses import PoseConfig


class GPGaitConfig(PoseConfig):
    """GPGait (Fu et al., 2023). Like the reference, it reads only x and y, also of 3D poses."""

    model_type = "gpgait"
    least_width: ClassVar[int] = ATTENTION_REDUCTION

    body_height: PositiveFloat | None = 225.0
    channels: Sequence[PositiveInt] = (64, 64, 128, 256)
    shared_blocks: PositiveInt = 3
    """How many blocks all partitions of the body share. Each has its own copy of the rest."""
    embedding_dim: PositiveInt = 256
    embedding_after_neck: bool = True
    triplet_margin: NonNegativeFloat = 0.3
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0

    def check(self) -> None:
        super().check()
        self.check_widths("channels", self.channels, self.least_width)
        if self.shared_blocks > len(self.channels):
            raise MMGaitError(f"shared_blocks is {self.shared_blocks}, but channels has only {len(self.channels)}.")
