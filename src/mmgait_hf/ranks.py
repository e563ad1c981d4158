"""Running on several processes."""

import os
from typing import Any

import torch
import torch.distributed as dist
from accelerate import Accelerator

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
