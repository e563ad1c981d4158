"""The Mish activation (Misra, 2019)."""

from torch import Tensor
from torch.nn import functional as F

from mmgait_hf.ops.threads import kernels_apply


def mish(values: Tensor) -> Tensor:
    """``F.mish``. Without gradients on a CPU, one sigmoid stands in for its exponential, logarithm and tanh."""
    if values.requires_grad or not kernels_apply(values):
        return F.mish(values)
    # With s = sigmoid(x) and u = s (s - 2), tanh(softplus(x)) = -u / (u + 2).
    gate = values.sigmoid()
    scratch = gate - 2
    gate *= scratch
    return gate.div_(scratch.copy_(gate).neg_().sub_(2)).mul_(values)
