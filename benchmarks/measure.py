"""Timing a piece of work in a process of its own, so that its peak memory is its own too. Linux only."""

import ctypes
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

Work = Callable[[], object]
Setup = Callable[[], Work]
"""Builds the work's inputs and model, which is not timed."""

ENOUGH_SECONDS = 1.5
_setups: list[Setup] = []


@dataclass(frozen=True)
class Figure:
    seconds: float
    megabytes: float
    """Peak resident memory above that of the process once it is set up."""


@dataclass
class Case:
    """One row: the same job done by each engine."""

    name: str
    engines: dict[str, Setup]
    amount: int = 1
    unit: str = ""
    """With a unit, the row shows ``amount`` of them a second; without, seconds."""
    warm_up: bool = True
    figures: dict[str, Figure] = field(default_factory=dict)


def measure(setup: Setup, warm_up: bool = True) -> Figure:
    """The median time of as many runs as fit in a few seconds, after one that is not counted."""
    _setups[:] = [setup]  # a forked child inherits it, so it need not pickle
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(_run, warm_up).result()


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * 1024 / 1e6


def _run(warm_up: bool) -> Figure:
    work = _setups[0]()
    # Forget what setting up needed: give freed memory back, and reset the high-water mark.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    idle = peak_megabytes()
    if warm_up:
        work()
    times: list[float] = []
    while not times or (warm_up and sum(times) < ENOUGH_SECONDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    # A command's memory is that of its largest process.
    return Figure(median(times), max(peak_megabytes() - idle, peak_megabytes(resource.RUSAGE_CHILDREN)))
