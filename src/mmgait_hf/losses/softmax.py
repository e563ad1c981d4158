"""The identity classification loss."""

from torch import Tensor
from torch.nn import functional as F


def softmax_loss(logits: Tensor, labels: Tensor, scale: float = 16.0, label_smoothing: float = 0.1) -> Tensor:
    """Cross-entropy of ``scale`` times the (n, parts, classes) logits, averaged over walks and parts."""
    parts = logits.shape[1]
    targets = labels[:, None].expand(-1, parts).flatten()
    return F.cross_entropy(scale * logits.flatten(0, 1), targets, label_smoothing=label_smoothing)
