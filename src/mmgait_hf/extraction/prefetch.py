"""Running one step of a pipeline beside the next. FFmpeg, OpenCV and the networks all release the GIL."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_AHEAD = 4


def prefetch(items: Iterator[T]) -> Iterator[T]:
    """The same items, none of which is ``None``, made a few ahead in another thread."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
