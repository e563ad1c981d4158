"""Splitting two feature maps into what they share and what each adds, as MultiGait++ does."""

import torch
from torch import Tensor

EPSILON = 1e-6


def split_by_agreement(first: Tensor, second: Tensor, lead: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The first map's own part, the shared part and the second's own part.

    ``lead`` is the first map's score minus the second's. Within a pixel, the channel whose scores are closest is
    wholly shared, and the one whose scores are furthest apart is not shared at all.
    """
    # Stretching the weights to 0..1 magnifies their rounding, so they are never in half precision.
    weight = lead.to(torch.promote_types(lead.dtype, torch.float32)).sigmoid()
    lesser = torch.minimum(weight, 1 - weight)
    low, high = lesser.amin(1, keepdim=True), lesser.amax(1, keepdim=True)
    shared = (lesser - low) / (high - low + EPSILON)
    factors = ((1 - shared) * weight, shared / 2, (1 - shared) * (1 - weight))
    own_first, common, own_second = (factor.to(first.dtype) for factor in factors)
    return first * own_first, (first + second) * common, second * own_second
