"""Trading time for memory in training: activation checkpointing that leaves BatchNorm's statistics alone."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from mmgait_hf.processing.packed import Packed

T = TypeVar("T")


class Recomputing:
    """Mixin for modules that ``model.recompute_activations()`` switches on."""

    recomputes = False

    def recomputed(self: Any, function: Callable[..., T], *inputs: Packed) -> T:
        """``function(*inputs)``; when switched on, its activations are computed again in the backward pass."""
        if not (self.recomputes and self.training and torch.is_grad_enabled()):
            return function(*inputs)
        lengths = [packed.lengths for packed in inputs]
        # Only tensors that are passed directly can be dropped by an enclosing checkpoint.
        return checkpoint(
            lambda *values: function(*map(Packed, values, lengths)),
            *(packed.values for packed in inputs),
            use_reentrant=False,
            context_fn=lambda: (nullcontext(), _KeepBuffers(self)),
        )


class _KeepBuffers:
    """Undo what a second forward pass does to the running statistics."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self.saved: list[Tensor] = []

    def __enter__(self) -> None:
        self.saved = [buffer.clone() for buffer in self.module.buffers()]

    def __exit__(self, *_: object) -> None:
        for buffer, saved in zip(self.module.buffers(), self.saved, strict=True):
            buffer.data.copy_(saved)
