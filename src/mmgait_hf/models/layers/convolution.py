"""The one convolution layer that every image model is built from."""

from collections.abc import Iterable
from typing import Any

import torch
import xxhash
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmgait_hf.ops.activation import activate
from mmgait_hf.ops.batch_norm import normalize_and_activate
from mmgait_hf.ops.convolution import FrozenConvolution, convolve


def is_inferring(module: nn.Module) -> bool:
    """Whether the fast path applies: evaluation mode, without gradients."""
    return not module.training and not torch.is_grad_enabled()


class ConvUnit(nn.Module):
    """Convolution, BatchNorm, an optional residual, then a ReLU with negative ``slope`` (``None``: no activation).

    When inferring, the BatchNorm is folded into the convolution.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 3,
        stride: int = 1,
        *,
        norm: bool = True,
        bias: bool = False,
        slope: float | None = 0.0,
    ) -> None:
        super().__init__()
        self.conv: nn.Conv2d | nn.Conv3d = nn.Conv2d(in_channels, out_channels, kernel_size, bias=bias)
        self.norm = nn.BatchNorm2d(out_channels) if norm else None
        self.stride = stride
        self.slope = slope
        self._frozen: tuple[int, FrozenConvolution] | None = None

    @property
    def kernel(self) -> Tensor:
        return self.conv.weight

    def forward(self, frames: Tensor, residual: Tensor | None = None) -> Tensor:
        if is_inferring(self) and not (self.norm and self.norm.training):
            return self._freeze()(frames, residual)
        return self.finish(self.convolve(frames), residual)

    def convolve(self, frames: Tensor) -> Tensor:
        """The first half of ``forward``, in which frames do not affect each other."""
        self._frozen = None
        return convolve(frames, self.kernel, self.conv.bias, self.stride)

    def finish(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        """The second half: BatchNorm, residual and activation. It may overwrite ``features``."""
        if self.norm is None:
            return activate(features, residual, self.slope)
        return normalize_and_activate(features, self.norm, residual, self.slope)

    def _freeze(self) -> FrozenConvolution:
        if not self.conv.weight.is_cpu or torch.compiler.is_compiling():
            return self._fold()
        # Version counters miss writes through `.data` and BatchNorm's own updates; the contents cannot.
        digest = _digest([*self.parameters(), *self.buffers()])
        frozen = self._frozen
        if frozen is None or frozen[0] != digest:
            frozen = self._frozen = digest, self._fold()
        return frozen[1]

    def _fold(self) -> FrozenConvolution:
        kernel, bias, norm = self.kernel, self.conv.bias, self.norm
        if norm is not None:
            assert norm.running_mean is not None and norm.running_var is not None
            kernel, bias = fuse_conv_bn_weights(
                kernel, bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            )
        return FrozenConvolution(kernel.detach(), None if bias is None else bias.detach(), self.stride, self.slope)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_frozen": None}


def _digest(tensors: Iterable[Tensor]) -> int:
    digest = xxhash.xxh3_64()
    for tensor in tensors:
        digest.update(tensor.detach().reshape(-1).view(torch.uint8).numpy().data)
    return digest.intdigest()
