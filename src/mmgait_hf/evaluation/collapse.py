"""Noticing a model that gives different people the same embedding."""

import numpy as np
import torch
import torch.nn.functional as F

ALIKE = 1e-3
"""Two embeddings are alike if they differ by at most this share of their length."""
COLLAPSED = 0.1
"""An output has collapsed if at least this share of pairs of different people are alike."""

_SAMPLE = 64


def sample_rows(rows: np.ndarray) -> np.ndarray:
    """Enough of these rows to judge by, and always the same."""
    return np.random.default_rng(0).permutation(rows)[:_SAMPLE]


def are_alike(these: np.ndarray, those: np.ndarray, share: float) -> np.ndarray:
    """For each pair of embeddings, whether they differ by at most this share of the second one's length."""
    these, those = (rows.reshape(len(rows), -1).astype(np.float64) for rows in (these, those))
    squares = np.square(those).sum(1)
    return np.square(these).sum(1)[:, None] + squares - 2 * these @ those.T <= share**2 * squares


def collapsed_share(embeddings: torch.Tensor, subjects: np.ndarray, distance: str) -> float | None:
    """The percentage of pairs of different people that embed alike, if that amounts to a collapse."""
    parts = embeddings.double()
    points = (F.normalize(parts, dim=-1) if distance == "cosine" else parts).flatten(1).numpy()
    of_strangers = are_alike(points, points, ALIKE)[subjects[:, None] != subjects]
    return 100 * float(of_strangers.mean()) if len(of_strangers) and of_strangers.mean() >= COLLAPSED else None


def collapse_warning(shares: dict[str, float]) -> str:
    """The warning for outputs and their `collapsed_share`."""
    outputs = ", ".join(f"{output} ({share:.0f}%)" for output, share in shares.items())
    return (
        f"Collapsed embeddings: pairs of different people embed alike in {outputs}. Ties count against the probe, so "
        "figures may fall below chance. Check that the recordings are not blank and that training has not diverged."
    )
