"""The end of a convolution layer, in plain PyTorch. The kernels fuse the same steps."""

from torch import Tensor
from torch.nn import functional as F


def activate(values: Tensor, residual: Tensor | None, slope: float | None) -> Tensor:
    """Add the residual and apply a ReLU with this negative slope (``None``: no activation), in place."""
    if residual is not None:
        values += residual
    if slope is None:
        return values
    return F.leaky_relu_(values, slope) if slope else values.relu_()
