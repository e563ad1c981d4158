"""Running shards in parallel under one progress bar."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor, wait
from typing import Any

import cv2
from tqdm import tqdm

from mmgait_hf.data.shards import Shard
from mmgait_hf.errors import MMGaitError

Task = Callable[[Shard, Callable[[], None]], None]
"""Does one shard, calling its second argument after each walk."""

MAX_DEFAULT_WORKERS = 4
"""Each holds a row group of every stream; more could pass 2 GB together."""

_job: tuple[Task, Sequence[Shard], Any, Any]
"""Set in each worker: the task, the shards, the walks done of each, and the flag that stops them."""


class _Stopped(Exception):
    """Another shard failed, or the user interrupted."""


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_shards(
    task: Task, shards: Sequence[Shard], workers: int | None, walks_done: int, may_thread: bool = False
) -> None:
    """Run ``task`` on every shard. Workers are forked, so they start at once and share the task's memory.

    Where that is impossible there is one, unless the task ``may_thread``.
    """
    # Windows has neither function. macOS, where a fork is not safe, lacks the second.
    can_fork = hasattr(os, "fork") and hasattr(os, "sched_getaffinity") and not multiprocessing.current_process().daemon
    workers = min(workers or min(count_cores(), MAX_DEFAULT_WORKERS), len(shards)) if can_fork or may_thread else 1
    total = walks_done + sum(len(shard.walks) for shard in shards)
    with tqdm(desc="Writing", total=total, initial=walks_done, unit="walk", leave=False, disable=None) as bar:
        if workers > 1 and can_fork:
            _run_forked(task, shards, workers, lambda done: bar.update(walks_done + done - bar.n))
        elif workers > 1:
            with ThreadPoolExecutor(workers) as pool:  # after a failure, `map` cancels the shards that are waiting
                list(pool.map(lambda shard: task(shard, bar.update), shards))
        else:
            for shard in shards:
                task(shard, bar.update)


def _run_forked(task: Task, shards: Sequence[Shard], workers: int, show: Callable[[int], object]) -> None:
    context = multiprocessing.get_context("fork")
    done, stop = context.RawArray("q", len(shards)), context.RawValue("b")
    with ProcessPoolExecutor(workers, context, _start_worker, (task, shards, done, stop)) as pool:
        try:
            pending = {pool.submit(_run_shard, index) for index in range(len(shards))}
            while pending:
                finished, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                show(sum(done))
        except BrokenExecutor as error:
            raise MMGaitError(
                "A worker was killed, most likely for lack of memory. Finished work is kept: "
                "run the same command again with fewer --workers."
            ) from error
        finally:
            stop.value = True
            pool.shutdown(cancel_futures=True)


def _start_worker(task: Task, shards: Sequence[Shard], done: Any, stop: Any) -> None:
    global _job
    _job = task, shards, done, stop
    gc.freeze()  # a collection writes to every object, which would copy all that is shared with the parent
    cv2.setNumThreads(0)  # its thread pool did not survive the fork
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Without this, `kill -9` would leave the workers waiting for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_shard(index: int) -> None:
    task, shards, done, stop = _job

    def advance() -> None:
        done[index] += 1
        if stop.value:
            raise _Stopped

    task(shards[index], advance)
