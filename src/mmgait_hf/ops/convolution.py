"""Convolution, by our CPU kernels where they win and by PyTorch's elsewhere."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mmgait_hf.ops import direct, winograd
from mmgait_hf.ops.activation import activate
from mmgait_hf.ops.threads import kernels_apply

ONEDNN_BLOCK = 16
"""How many channels oneDNN takes at once with AVX-512. With AVX2 it is half as many."""


def convolve_plainly(
    frames: Tensor, kernel: Tensor, bias: Tensor | None = None, stride: int | tuple[int, int] = 1
) -> Tensor:
    """PyTorch's convolution, padded with zeros to keep the size. Every strided convolution must go through here."""
    rows, columns = (stride, stride) if isinstance(stride, int) else stride
    is_strided_1x1 = kernel.shape[2:] == (1, 1) and rows * columns > 1
    if is_strided_1x1 and frames.is_cpu and kernel.shape[1] % ONEDNN_BLOCK:
        # With a partial block of channels, oneDNN's backward pass overruns its buffer: it crashes, hangs or gives
        # wrong gradients (github.com/uxlfoundation/oneDNN/issues/6035). Slicing pixels keeps gradients channels-last.
        pixels = frames.permute(0, 2, 3, 1)[:, ::rows, ::columns].contiguous()
        return F.conv2d(pixels.permute(0, 3, 1, 2), kernel, bias)
    return F.conv2d(frames, kernel, bias, stride, padding=(kernel.shape[2] // 2, kernel.shape[3] // 2))


def convolve(frames: Tensor, kernel: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    """A differentiable convolution, padded with zeros to keep the size."""
    if kernels_apply(frames, kernel) and winograd.wins(frames, kernel, stride):
        return winograd.WinogradConvolution.apply(frames, kernel, bias)
    # Through a flat view, the gradient has the kernel's strides rather than the frames', as DDP's buckets expect.
    return convolve_plainly(frames, kernel.flatten().view_as(kernel), bias, stride)


class FrozenConvolution:
    """A convolution whose weights no longer change, so they are laid out once for inference."""

    def __init__(self, kernel: Tensor, bias: Tensor | None, stride: int, slope: float | None) -> None:
        self.kernel = kernel.to(memory_format=torch.channels_last, copy=True)
        self.bias = None if bias is None else bias.clone()
        self.stride, self.slope = stride, slope

    def __call__(self, frames: Tensor, residual: Tensor | None = None) -> Tensor:
        slope = 1.0 if self.slope is None else self.slope
        if kernels_apply(frames, self.kernel):
            if winograd.wins(frames, self.kernel, self.stride):
                return winograd.convolve_transformed(frames, self._transformed, self.bias, residual, slope)
            if direct.wins(self.kernel):
                return direct.convolve_arranged(frames, self._arranged, self.stride, self.bias, residual, slope)
        return activate(convolve_plainly(frames, self.kernel, self.bias, self.stride), residual, self.slope)

    @cached_property
    def _transformed(self) -> np.ndarray:
        return winograd.transform_weights(self.kernel)

    @cached_property
    def _arranged(self) -> np.ndarray:
        return direct.arrange_weights(self.kernel)
