"""Muon (Jordan et al., 2024). PyTorch's takes no convolutions, and its bfloat16 products are slow on most CPUs."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEPS = 5
ADAM_UPDATE_SIZE = 0.2
"""The root mean square of a usual AdamW update. Matching it lets both kinds of parameter share one rate."""


def orthogonalize(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1. The iteration runs on the Gram matrix of the shorter side, which costs less."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp_min(1e-12)
    gram, factor = matrix @ matrix.T, None
    for remaining in reversed(range(NEWTON_SCHULZ_STEPS)):
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        polynomial.diagonal().add_(a)
        factor = polynomial if factor is None else polynomial @ factor
        if remaining:
            gram = polynomial @ gram @ polynomial
    assert factor is not None
    return factor @ matrix


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum with weight decay for matrices and kernels, and Adam for all else."""

    def __init__(
        self, parameters: Iterable[nn.Parameter], lr: float, betas: tuple[float, float], weight_decay: float
    ) -> None:
        super().__init__(parameters, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group)

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, (first, second), lr = self.state[parameter], group["betas"], group["lr"]
        is_matrix = parameter.ndim > 1 and len(parameter) > 1
        if not state:
            state.update(step=0, mean=torch.zeros_like(parameter))
            state.update({} if is_matrix else {"square": torch.zeros_like(parameter)})
        state["step"] += 1
        mean = state["mean"].lerp_(gradient, 1 - first)
        if is_matrix:
            update = orthogonalize(gradient.lerp(mean, first).flatten(1))
            size = ADAM_UPDATE_SIZE * max(update.shape) ** 0.5
            parameter.mul_(1 - lr * group["weight_decay"]).sub_(update.reshape(parameter.shape), alpha=lr * size)
        else:
            spread = (state["square"].lerp_(gradient.square(), 1 - second) / (1 - second ** state["step"])).sqrt()
            parameter.addcdiv_(mean, spread + 1e-8, value=-lr / (1 - first ** state["step"]))
