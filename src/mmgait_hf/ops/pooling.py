"""Max pooling of feature maps."""

import torch
from torch import Tensor
from torch.nn import functional as F


def halve(maps: Tensor) -> Tensor:
    """The maximum of each 2x2 block, as ``max_pool2d(maps, 2)`` gives it."""
    if maps.requires_grad or not maps.is_cpu:
        return F.max_pool2d(maps, 2)
    # On a CPU, `max_pool2d` records the winners' positions even when there is no backward pass.
    rows = torch.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])
    return torch.maximum(rows[..., :-1:2], rows[..., 1::2])


def maximum(values: Tensor, dim: int) -> Tensor:
    """``max`` keeps only the winners' indices for the backward pass; ``amax`` is faster without one."""
    return values.max(dim).values if values.requires_grad else values.amax(dim)
