"""Following people from frame to frame, by ByteTrack's association: sure boxes are matched first, then faint ones.

Image boxes and squares on a floor plan are tracked alike. The `trackers` package would install a second OpenCV build
over ours, and cannot tell when one figure is two people.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mmgait_hf.modalities import FRAME_RATE

Frame = dict[str, np.ndarray]
"""One person in one frame, by stream."""

LONGEST_TRAIL = 60 * FRAME_RATE
"""A longer track comes in pieces, which bounds memory."""
OVERLAPPING = "frames in which people overlap"

_SURE = 0.6
_LEAST_OVERLAP = 0.15
_PATIENCE = 15
"""Ticks for which a lost person is looked for."""
_SETTLED = 4
"""Sightings until a track is believed."""
_MERGED_SHARE = 0.3
_HALF_SECOND = FRAME_RATE // 2
_OTHER_CLOTHES = 50
"""Grey levels between the colours of two sightings."""
_LEAST_MOVEMENT = 0.025
"""Of the box's height."""


class Sighting(NamedTuple):
    box: np.ndarray
    """Left, top, right and bottom."""
    describe: Callable[[], Frame | None]
    """Called only if the sighting joins a track. ``None`` keeps the track alive but adds no frame."""
    score: float = 1.0
    colours: np.ndarray | None = None
    """Of the clothes. A sighting that has them is known to be one person, not a blob that may hold several."""


@dataclass
class Trail:
    """The frames of one track."""

    person: int
    ticks: list[int] = field(default_factory=list)
    boxes: list[np.ndarray] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Trail":
        kept = np.arange(len(self.ticks))[chosen]
        return Trail(
            self.person, *([items[index] for index in kept] for items in (self.ticks, self.boxes, self.frames))
        )

    def stack(self, name: str) -> np.ndarray:
        return np.stack([frame[name] for frame in self.frames])

    def is_moving(self) -> np.ndarray:
        """For each frame, whether the box shifts or grows in the second around it. Medians ignore a flickering mask."""
        boxes = np.array(self.boxes)
        padded = np.pad(boxes, ((_HALF_SECOND, _HALF_SECOND), (0, 0)), "edge")
        usual = np.median(sliding_window_view(padded, _HALF_SECOND, axis=0), axis=-1)
        change = (usual[_HALF_SECOND + 1 :] - usual[: len(boxes)]).T
        shift = np.abs([(change[0] + change[2]) / 2, change[1], change[3]]).max(0)
        return shift > _LEAST_MOVEMENT * (boxes[:, 3] - boxes[:, 1])


def upright_box(box: Sequence[float]) -> np.ndarray:
    """The corners of (left, top, width, height), at least half as wide as tall: a stride changes the true width."""
    left, top, width, height = box
    middle, half = left + width / 2, max(width, height / 2) / 2
    return np.array([middle - half, top, middle + half, top + height])


def follow(steps: Iterable[tuple[int, Sequence[Sighting]]], left_out: Counter[str]) -> Iterator[Trail]:
    """Link each tick's sightings into trails, and give each as soon as it ends."""
    people: list[_Person] = []
    numbers = count(1)
    for tick, sightings in steps:
        yield from (person.trail for person in people if person.is_lost(tick) and person.trail.ticks)
        people = [person for person in people if not person.is_lost(tick)]
        apart = [sighting for sighting in sightings if not _holds_several(sighting, sightings, people, tick)]
        left_out[OVERLAPPING] += len(apart) < len(sightings)
        matches, newcomers = _match(people, [sighting for sighting in apart if sighting.score >= _SURE], tick)
        unmatched = [person for person in people if person not in matches]
        matches |= _match(unmatched, [sighting for sighting in apart if sighting.score < _SURE], tick)[0]
        for sighting in newcomers:
            people.append(_Person(Trail(next(numbers)), tick, sighting.box))
            matches[people[-1]] = sighting
        for person, sighting in matches.items():
            person.see(tick, sighting)
            person.has_had_company |= len(matches) > 1
            if len(person.trail.ticks) == LONGEST_TRAIL:
                yield person.trail
                person.trail = Trail(person.trail.person)
    yield from (person.trail for person in people if person.trail.ticks)


class _Person:
    """A box that keeps its speed."""

    def __init__(self, trail: Trail, tick: int, box: np.ndarray) -> None:
        self.trail, self.sightings = trail, 0
        self.has_had_company = False
        """Two tracks that were never seen at once may be one person's, and so cannot hide each other."""
        self._tick, self._box, self._velocity = tick, box, np.zeros(4)
        self._colours: np.ndarray | None = None

    def likeness(self, sighting: Sighting) -> float:
        if self._colours is None or sighting.colours is None:
            return 1
        return float(np.exp(-np.square(np.abs(sighting.colours - self._colours).mean() / _OTHER_CLOTHES)))

    def expected(self, tick: int) -> np.ndarray:
        return self._box + self._velocity * (tick - self._tick)

    def is_lost(self, tick: int) -> bool:
        return tick - self._tick > (_PATIENCE if self.sightings >= _SETTLED else 2)

    def see(self, tick: int, sighting: Sighting) -> None:
        if tick > self._tick:
            shift = (sighting.box - self._box).reshape(2, 2).mean(0) / (tick - self._tick)
            self._velocity += (np.tile(shift, 2) - self._velocity) / min(self.sightings, _SETTLED)
        self._tick, self._box = tick, sighting.box
        self.sightings += 1
        if sighting.colours is not None:
            known = sighting.colours if self._colours is None else self._colours
            self._colours = known + (sighting.colours - known) / min(self.sightings, _SETTLED)
        if (frame := sighting.describe()) is not None:
            self.trail.ticks.append(tick)
            self.trail.boxes.append(sighting.box)
            self.trail.frames.append(frame)


def _match(
    people: list[_Person], sightings: list[Sighting], tick: int
) -> tuple[dict[_Person, Sighting], list[Sighting]]:
    """Pair them off, best overlap first. Also return the sightings that are left."""
    if not people or not sightings:
        return {}, sightings
    expected, seen = np.array([p.expected(tick) for p in people])[:, None], np.array([s.box for s in sightings])
    shared = _shared_area(expected, seen)
    overlap = shared / (_area(expected) + _area(seen) - shared).clip(1e-12)
    if sightings[0].colours is not None:
        overlap *= [[person.likeness(sighting) for sighting in sightings] for person in people]
    matches, left = {}, dict(enumerate(sightings))
    while overlap.max() >= _LEAST_OVERLAP:
        row, column = divmod(int(overlap.argmax()), len(sightings))
        matches[people[row]] = left.pop(column)
        overlap[row] = overlap[:, column] = 0
    return matches, list(left.values())


def _holds_several(sighting: Sighting, sightings: Sequence[Sighting], people: list[_Person], tick: int) -> bool:
    """Whether two people of about its height should be in the box. Its figure is then a blend of both."""
    box = sighting.box
    if sighting.colours is not None:
        if sum(_shared_area(other.box, box) > 0 for other in sightings) > 1:
            return False  # the other has been found too
        people = [person for person in people if person.has_had_company]
    expected = np.reshape([person.expected(tick) for person in people if person.sightings >= _SETTLED], (-1, 4))
    is_tall = expected[:, 3] - expected[:, 1] > 0.6 * (box[3] - box[1])
    return bool((is_tall & (_shared_area(expected, box) > _MERGED_SHARE * _area(expected))).sum() > 1)


def _shared_area(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])).clip(0).prod(-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)
