"""Putting any sensor on the 10 Hz clock. A tick is a tenth of a second on the clock that all sensors share."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from statistics import median_low
from typing import TypeVar

from mmgait_hf.modalities import FRAME_RATE

T = TypeVar("T")

LONGEST_BRIDGE = 5.01
"""Ticks between two frames. A longer gap is an outage, and stays empty."""
_STEPS_AHEAD, _STEPS_KEPT = 3, 15
"""Between frames, of which the median is the sensor's own pace."""


def resample(frames: Iterable[tuple[float, T]], start: float = 0.0) -> Iterator[tuple[int, T]]:
    """Give each tick its nearest frame. Frames come with their seconds since ``start``, in order.

    The frames of a slow sensor are repeated, but none stands in for a frame that was dropped.
    """
    timed = (((start + seconds) * FRAME_RATE, frame) for seconds, frame in frames)
    waiting = deque(islice(timed, _STEPS_AHEAD))
    steps = deque((later[0] - earlier[0] for earlier, later in pairwise(waiting)), _STEPS_KEPT)
    tick = None
    while waiting:
        if newest := next(timed, None):
            steps.append(newest[0] - waiting[-1][0])
            waiting.append(newest)
        (time, frame), following = waiting.popleft(), waiting[0] if waiting else None
        longest = min(max(1.6 * median_low(steps), 1), LONGEST_BRIDGE) if following else 0
        is_bridged = following is not None and following[0] - time <= longest
        until = (time + following[0]) / 2 if following and is_bridged else time + 0.5
        tick = math.ceil(time - 0.5) if tick is None else tick
        while tick < until:
            yield tick, frame
            tick += 1
        if following and not is_bridged:
            tick = max(tick, math.ceil(following[0] - 0.5))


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
