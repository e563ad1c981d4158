"""From a feature map to one embedding for each horizontal part of the body, and on to identities."""

from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from mmgait_hf.ops.pooling import maximum


def pool_strips(maps: Tensor, strips: Sequence[int]) -> Tensor:
    """Mean plus maximum of each horizontal strip, for each number of strips: (n, c, h, w) to (n, parts, c)."""
    pixels = rearrange(maps, "n c h w -> n (h w) c")
    by_strip = [pixels.unflatten(1, (count, -1)) for count in strips]
    return torch.cat([strip.mean(2) + maximum(strip, 2) for strip in by_strip], 1)


def unit_length(vectors: Tensor, dim: int) -> Tensor:
    """``F.normalize``, whose own epsilon is zero in float16. An empty part, such as a height bin, would give NaN."""
    return F.normalize(vectors, dim=dim, eps=max(1e-12, torch.finfo(vectors.dtype).tiny))


class PartLinear(nn.Module):
    """A separate linear map for each part: (n, parts, in) to (n, parts, out)."""

    def __init__(self, parts: int, in_features: int, out_features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(parts, in_features, out_features))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)

    def forward(self, features: Tensor) -> Tensor:
        return torch.einsum("npi,pio->npo", features, self.weight)


class PartClassifier(PartLinear):
    """Each part's logits for the training identities: the only layer that depends on who they are."""

    def __init__(self, parts: int, dim: int, classes: int, cosine: bool = True) -> None:
        super().__init__(parts, dim, classes)
        self.cosine = cosine

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight.to(features.dtype)  # the losses run in float32, also for a model in half precision
        weight = F.normalize(weight, dim=1) if self.cosine else weight
        return torch.einsum("npi,pio->npo", features, weight)


class BNNeck(nn.Module):
    """BatchNorm between the embedding and the classifier (Luo et al., 2019), then unit length for each part."""

    def __init__(self, parts: int, dim: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(dim * parts)
        self.classifier = PartClassifier(parts, dim, classes)

    def forward(self, embeddings: Tensor) -> Tensor:
        normed = self.norm(rearrange(embeddings, "n parts dim -> n (dim parts)"))
        return unit_length(rearrange(normed, "n (dim parts) -> n parts dim", parts=embeddings.shape[1]), dim=2)
