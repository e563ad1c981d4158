"""The supervised contrastive loss (Khosla et al., 2020)."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F


def contrastive_loss(
    embeddings: Tensor, labels: Tensor, temperature: float = 0.01, similarity: Literal["dot", "distance"] = "dot"
) -> Tensor:
    """The mean, over anchors that have a positive, of minus their positives' mean log-probability.

    ``embeddings`` are (n, dim). Similarity is their dot product, or minus the distance between their unit vectors.
    """
    if similarity == "dot":
        scores = embeddings @ embeddings.T
    else:
        units = F.normalize(embeddings, dim=1)
        scores = -torch.cdist(units, units)
    is_self = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    is_positive = (labels[:, None] == labels) & ~is_self
    # Leaving the anchor out before the log-sum-exp keeps a sample that is far from all others finite.
    log_probabilities = (scores / temperature).masked_fill(is_self, -torch.inf).log_softmax(1)
    positives = is_positive.sum(1)
    per_anchor = -log_probabilities.masked_fill(~is_positive, 0).sum(1) / positives.clamp_min(1)
    return per_anchor.sum() / (positives > 0).sum().clamp_min(1)


def retrieval_losses(embeddings: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """That loss for each output as the probe against each output as the gallery: (outputs, outputs).

    ``embeddings`` are (walks, outputs, dim), and ``labels`` (walks, outputs), negative where a walk lacks an output.
    A walk is never in its own gallery, where its heading and clothes would give it away.
    """
    rows, labels = embeddings.transpose(0, 1).flatten(0, 1), labels.T
    shape = (*labels.shape, *labels.shape)
    is_other = ~torch.eye(labels.shape[1], dtype=torch.bool, device=labels.device)[:, None] & (labels >= 0)
    is_positive = (labels[:, :, None, None] == labels) & is_other
    scores = (rows / temperature @ rows.T).view(shape).masked_fill(~is_other, torch.finfo(rows.dtype).min)
    positives = is_positive.sum(3)
    per_probe = -scores.log_softmax(3).masked_fill(~is_positive, 0).sum(3) / positives.clamp_min(1)
    return per_probe.sum(1) / (positives > 0).sum(1).clamp_min(1)
