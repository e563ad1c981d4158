"""Convolution with its bias, residual and activation."""

import torch
from torch import Tensor
from torch.nn import functional as F


def activate(values: Tensor, residual: Tensor | None, slope: float | None) -> Tensor:
    """Add the residual and apply a ReLU with this negative slope (``None``: no activation), in place."""
    if residual is not None:
        values += residual
    if slope is None:
        return values
    return F.leaky_relu_(values, slope) if slope else values.relu_()


def convolve(frames: Tensor, kernel: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    """A differentiable convolution, padded with zeros to keep the size."""
    return F.conv2d(frames, kernel, bias, stride, padding=(kernel.shape[2] // 2, kernel.shape[3] // 2))


class FrozenConvolution:
    """A convolution whose weights no longer change, so they are laid out once for inference."""

    def __init__(self, kernel: Tensor, bias: Tensor | None, stride: int, slope: float | None) -> None:
        self.kernel = kernel.contiguous(memory_format=torch.channels_last)
        self.bias, self.stride, self.slope = bias, stride, slope

    def __call__(self, frames: Tensor, residual: Tensor | None = None) -> Tensor:
        return activate(convolve(frames, self.kernel, self.bias, self.stride), residual, self.slope)
