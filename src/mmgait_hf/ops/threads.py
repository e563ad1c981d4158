"""Running parallel Numba kernels beside PyTorch."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import prod

import numba
import numpy as np
import torch
from torch import Tensor

CACHE_LINE = 64

# Numba's fallback threading layer aborts the process if two Python threads enter it at once.
_one_kernel_at_a_time = threading.RLock()
_kernels_enabled = True

# Once glibc has freed a block this large, it reuses smaller ones instead of returning their pages to the system after
# every layer. The block is never touched, so this costs nothing.
np.empty(31 << 20, np.uint8)


def _after_fork() -> None:
    """OpenMP does not survive a fork, and Numba would kill a child that used the pool again."""
    global _kernels_enabled
    with suppress(ValueError):  # raised if the pool was never started
        _kernels_enabled &= numba.threading_layer() != "omp"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def kernel_threads() -> Iterator[int]:
    """Let ``prange`` use as many threads as PyTorch does, and yield that number.

    On Linux both share one OpenMP pool, so neither spins while the other works.
    """
    with _one_kernel_at_a_time:
        wanted = torch.get_num_threads()
        threads = min(wanted, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        numba.set_num_threads(threads)
        if torch.get_num_threads() != wanted:  # starting Numba's pool resizes the shared one
            torch.set_num_threads(wanted)
        yield threads


@contextmanager
def without_kernels() -> Iterator[None]:
    """Run the plain PyTorch version of every kernel, in all threads, for comparison."""
    global _kernels_enabled
    before, _kernels_enabled = _kernels_enabled, False
    try:
        yield
    finally:
        _kernels_enabled = before


def kernels_apply(*tensors: Tensor) -> bool:
    """Whether these are real float32 tensors on the CPU, outside autocast and tracing."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"):
        return False
    return _kernels_enabled and all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors)


def empty_floats(*shape: int) -> np.ndarray:
    """Float32 memory on a cache line. NumPy asks for huge pages, which fault in far faster than PyTorch's."""
    size = prod(shape)
    memory = np.empty(size + CACHE_LINE // 4, np.float32)
    start = -memory.ctypes.data % CACHE_LINE // 4
    return memory[start : start + size].reshape(shape)


def empty_maps(frames: int, channels: int, height: int, width: int) -> Tensor:
    """Uninitialised channels-last feature maps. They are no view, so autograd lets later layers write in place."""
    return torch.from_numpy(empty_floats(frames, height, width, channels).transpose(0, 3, 1, 2))


def pixels_of(maps: Tensor) -> np.ndarray:
    """Feature maps as a C-ordered (frames, height, width, channels) array; a view if they are channels-last."""
    return maps.detach().permute(0, 2, 3, 1).contiguous().numpy()
