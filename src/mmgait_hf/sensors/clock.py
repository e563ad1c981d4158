"""Putting any sensor on the 10 Hz clock. A tick is a tenth of a second on the clock that all sensors share."""

import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

from mmgait_hf.modalities import FRAME_RATE

T = TypeVar("T")

LONGEST_BRIDGE = 5.01
"""Ticks between two frames. A longer gap is an outage, and stays empty."""


def resample(frames: Iterable[tuple[float, T]], start: float = 0.0) -> Iterator[tuple[int, T]]:
    """Give each tick its nearest frame. Frames come with their seconds since ``start``, in order."""
    timed = (((start + seconds) * FRAME_RATE, frame) for seconds, frame in frames)
    current, tick = next(timed, None), None
    while current is not None:
        (time, frame), following = current, next(timed, None)
        is_bridged = following is not None and following[0] - time <= LONGEST_BRIDGE
        until = (time + following[0]) / 2 if following and is_bridged else time + 0.5
        tick = math.ceil(time - 0.5) if tick is None else tick
        while tick < until:
            yield tick, frame
            tick += 1
        if following and not is_bridged:
            tick = max(tick, math.ceil(following[0] - 0.5))
        current = following


def spread(items: Iterable[T], most: int) -> list[T]:
    """Between half of ``most`` and ``most`` evenly spaced items, in one pass over any number of them."""
    kept: list[T] = []
    step = 1
    for index, item in enumerate(items):
        if index % step == 0:
            kept.append(item)
            if len(kept) > most:
                kept, step = kept[::2], 2 * step
    return kept
