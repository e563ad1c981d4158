"""Compiling with Numba, also where the package is installed read-only."""

from collections.abc import Callable
from typing import Any

from numba import njit


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's ``njit`` without the GIL, and cached on disk if there is a folder that this user can write."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # Numba found no such folder, so each process compiles for itself
            return njit(nogil=True, **options)(function)

    return compile_lazily
