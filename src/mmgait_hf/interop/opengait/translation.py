"""How a family's checkpoint keys become ours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mmgait_hf.models.configuration import GaitConfig

Rules = Sequence[tuple[str, str]]

RESIDUAL_BLOCK: Rules = (
    (r"\.conv1\.weight$", ".first.conv.weight"),
    (r"\.bn1\.", ".first.norm."),
    (r"\.conv2\.weight$", ".second.conv.weight"),
    (r"\.bn2\.", ".second.norm."),
    (r"\.downsample\.0\.", ".shortcut.conv."),
    (r"\.downsample\.1\.", ".shortcut.norm."),
)
HEAD: Rules = (
    (r"^FCs\.fc_bin$", "projection.weight"),
    (r"^BNNecks\.fc_bin$", "neck.classifier.weight"),
    (r"^BNNecks\.bn1d\.", "neck.norm."),
)


@dataclass(frozen=True)
class Translation:
    """Our config for a checkpoint, and the way from its keys to ours."""

    config: GaitConfig
    renames: Rules
    """Regular-expression substitutions, applied in order to keys without their ``forward_block`` wrappers."""
    causes: Rules
    """For patterns of our keys, the setting of the YAML file that decides their shape. The first match wins."""
    unused: str | None = None
    """A pattern of the checkpoint's keys that the reference saves but never uses."""

    def rename(self, key: str) -> str | None:
        """Our name for one of the checkpoint's keys, or ``None`` if it is unused."""
        key = key.replace(".forward_block", "")
        if self.unused and re.search(self.unused, key):
            return None
        for pattern, replacement in self.renames:
            key = re.sub(pattern, replacement, key)
        return key

    def cause(self, key: str) -> str:
        return next((setting for pattern, setting in self.causes if re.search(pattern, key)), "model_cfg.model")
