"""The batch-all triplet loss, exact, without ever listing the triplets."""

import torch
from torch import Tensor


def triplet_loss(embeddings: Tensor, labels: Tensor, margin: float = 0.2, candidates: Tensor | None = None) -> Tensor:
    """The mean of the non-zero ``d(anchor, positive) - d(anchor, negative) + margin``, averaged over parts.

    ``embeddings`` are the anchors, (n, parts, dim). Positives and negatives come from ``candidates``, which have
    the same labels, or from the anchors themselves; an anchor is then also its own positive.

    The sum over triplets is linear in the distances: each one counts once for every violated triplet that it is in.
    Sorting finds those counts in n² log n time, where listing the triplets takes n³.
    """
    anchors = embeddings.transpose(0, 1)
    others = anchors if candidates is None else candidates.transpose(0, 1)
    distances = torch.cdist(anchors, others, compute_mode="use_mm_for_euclid_dist")
    if candidates is None:
        distances = distances * (1 - torch.eye(len(labels), device=labels.device))  # exactly zero, not rounding noise
    signed_counts, violated = _count_violations(distances.detach(), labels[:, None] == labels, margin)
    total = (signed_counts * distances).sum((1, 2)) + margin * violated
    return (total / violated.clamp_min(1)).mean()


def _count_violations(distances: Tensor, is_positive: Tensor, margin: float) -> tuple[Tensor, Tensor]:
    """How many violated triplets each distance is in (minus for a negative), and how many each part has."""
    # Reading the true width would stall a GPU, where sorting whole rows is cheap.
    width = int(is_positive.sum(1).max()) if distances.is_cpu else len(is_positive)
    columns = is_positive.byte().topk(width).indices
    is_padding = ~is_positive.gather(1, columns)
    columns = columns.expand(len(distances), -1, -1)
    limits, order = (distances.gather(2, columns) + margin).masked_fill_(is_padding, -torch.inf).sort()

    # A negative violates every limit from its slot upwards.
    slots = torch.searchsorted(limits, distances, right=True).masked_fill_(is_positive, width)
    per_slot = limits.new_zeros(*limits.shape[:2], width + 1).scatter_add_(
        2, slots, limits.new_ones(()).expand_as(slots)
    )
    per_positive = per_slot[..., :width].cumsum(2)
    signed_counts = (slots - width).to(distances.dtype).scatter_add_(2, columns.gather(2, order), per_positive)
    return signed_counts, per_positive.sum((1, 2))
