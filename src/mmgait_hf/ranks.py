"""Running on several processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState
from accelerate.utils import GradientAccumulationPlugin

from mmgait_hf.errors import MMGaitError


def start_accelerator(mixed_precision: str = "no", **options: Any) -> Accelerator:
    """Join the launcher's processes, on GPUs if there are any and over gloo if not."""
    accelerator = Accelerator(cpu=not torch.cuda.is_available(), mixed_precision=mixed_precision, **options)
    launched = int(os.environ.get("WORLD_SIZE", "1"))
    if accelerator.num_processes != launched:
        raise MMGaitError(
            f"{launched} processes were launched, but Accelerate connected {accelerator.num_processes}. "
            "Start them with `accelerate launch --multi_gpu --num_processes N` or `torchrun`."
        )
    return accelerator


@contextmanager
def own_accelerator(mixed_precision: str = "no") -> Iterator[Accelerator]:
    """An accelerator that neither inherits the settings of the caller's, nor leaves its own behind.

    Accelerate keeps one precision and one gradient accumulation for the whole process. The ranks stay connected.
    """
    states = AcceleratorState._shared_state, GradientState._shared_state
    callers = [dict(state) for state in states]
    for state in states:
        state.clear()
    try:
        yield start_accelerator(mixed_precision, gradient_accumulation_plugin=GradientAccumulationPlugin(num_steps=1))
    finally:
        for state, earlier in zip(states, callers, strict=True):
            state.clear()
            state.update(earlier)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, local: torch.Tensor) -> torch.Tensor:
        shares = [torch.empty_like(local) for _ in range(dist.get_world_size())]
        dist.all_gather(shares, local)
        return torch.cat(shares)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        # Every rank computes the same loss from the gathered rows, so the sum over ranks needs no communication.
        return gradient.chunk(dist.get_world_size())[dist.get_rank()] * dist.get_world_size()


def gather_rows(local: torch.Tensor) -> torch.Tensor:
    """Join every rank's rows, so that averaging gradients over ranks gives those of the whole batch."""
    return _Gather.apply(local.contiguous()) if dist.is_initialized() else local
