"""GaitPart's micro-motion capture: attention over a few consecutive frames, separately for each part."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmgait_hf.models.layers.plain import LEAKY_SLOPE
from mmgait_hf.processing.packed import Packed, to_device

SQUEEZE = 4


def surroundings(parts: Packed, size: int) -> tuple[Tensor, Tensor]:
    """The ``size`` frames around each frame, (frames, size, parts, channels), padded in two ways.

    Beyond a sequence's ends, the first result has zeros, and the second repeats the end's frame.
    """
    first = np.repeat(parts.starts, parts.lengths)[:, None]
    last = first + np.repeat(parts.lengths, parts.lengths)[:, None] - 1
    wanted = np.arange(len(first))[:, None] + np.arange(size) - size // 2
    rows = wanted.clip(first, last)
    repeating = parts.values.index_select(0, to_device(rows.ravel(), parts.values.device)).unflatten(0, rows.shape)
    return repeating * to_device((rows == wanted)[..., None, None], repeating.device), repeating


class PartConv(nn.ModuleList):
    """A separate convolution over time for each part, all computed in one product."""

    def __init__(self, parts: int, in_channels: int, out_channels: int, size: int) -> None:
        super().__init__(nn.Conv1d(in_channels, out_channels, size, bias=False) for _ in range(parts))
        self.size = size

    def forward(self, parts: Packed) -> Tensor:
        padded, _ = surroundings(parts, self.size)
        return torch.einsum("tkpc,pock->tpo", padded, torch.stack(list(self.parameters())))


class MicroMotion(nn.Module):
    """The mean plus the maximum over ``size`` frames, gated by two convolutions that together span as many."""

    def __init__(self, parts: int, channels: int, size: int) -> None:
        super().__init__()
        hidden = max(channels // SQUEEZE, 1)
        self.size = size
        self.squeeze = PartConv(parts, channels, hidden, 3)
        self.expand = PartConv(parts, hidden, channels, size - 2)

    def forward(self, parts: Packed) -> Tensor:
        gate = self.expand(parts.with_values(F.leaky_relu(self.squeeze(parts), LEAKY_SLOPE))).sigmoid()
        padded, repeating = surroundings(parts, self.size)
        return gate * (padded.mean(1) + repeating.amax(1))
