"""Finding everybody in a video with networks that were made for one near person.

The detector looks into one window at a time, first where something unexplained moves. Whoever it finds is followed
forwards, and also backwards through the last frames, so a late detection loses nothing.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from mmgait_hf.modalities import FRAME_RATE
from mmgait_hf.sensors.blazepose import BlazePose, Square
from mmgait_hf.sensors.bodies import Body, read_body

MAX_PEOPLE = 12
"""In one frame. Each costs one pass of the network."""

_LOOK_BACK = 2 * FRAME_RATE
_DETECTION_THRESHOLD, _NEW_PRESENCE, _CONVINCING = 0.4, 0.9, 0.85
_MAX_MISSES = 3
_LOOSE_FIT = 0.12
_SMALLEST_WINDOW = 150
_THUMBNAIL = 192
_CHANGE = 16
"""Grey levels."""


@dataclass
class Scene:
    """One frame, and who is in it."""

    tick: int
    frame: np.ndarray
    offset: np.ndarray
    """How far the camera's motion has moved the background since the first frame, in pixels."""
    people: list[Body] = field(default_factory=list)

    def holds(self, body: Body) -> bool:
        return any(map(body.is_same, self.people))


def find_people(network: BlazePose, frames: Iterable[tuple[int, np.ndarray]]) -> Iterator[Scene]:
    """The people in each of a run of RGB frames of one size. The scenes come in order, two seconds late."""
    recent: deque[Scene] = deque()
    followers: list[_Follower] = []
    windows = None
    for tick, frame in frames:
        windows = windows or _Windows(frame)
        scene = Scene(tick, frame, windows.stabilise(frame))
        followers.sort(key=lambda follower: follower.misses)
        followers = [follower for follower in followers if follower.follow(network, scene)]
        windows.note_changes(scene.people)
        # An empty scene leaves time for a closer search.
        for window in windows.choose(2 if not scene.people else int(tick % 2 == 0)):
            for newcomer in _newcomers(network, scene, window):
                backwards = _Follower(scene, newcomer)
                for earlier in reversed(recent):
                    if not backwards.follow(network, earlier) or backwards.has_met_another:
                        break
                followers.append(_Follower(scene, newcomer))
        recent.append(scene)
        if len(recent) > _LOOK_BACK:
            yield recent.popleft()
    yield from recent


def _newcomers(network: BlazePose, scene: Scene, window: Square) -> Iterator[Body]:
    for square, _ in network.detect(scene.frame, window, _DETECTION_THRESHOLD)[:3]:
        is_known = any(_misfit(square, person.estimate.fitted) < _LOOSE_FIT for person in scene.people)
        if not is_known and len(scene.people) < MAX_PEOPLE:
            body = _find_body(network, scene.frame, square)
            if body and body.estimate.presence >= _NEW_PRESENCE and not scene.holds(body):
                scene.people.append(body)
                yield body


def _find_body(network: BlazePose, frame: np.ndarray, square: Square) -> Body | None:
    """The network looks again if the square did not fit, or if its mask and its skeleton disagree."""
    body = read_body(network.estimate(frame, square), frame)
    if body and _misfit(square, body.estimate.fitted) > _LOOSE_FIT:
        body = read_body(network.estimate(frame, body.estimate.fitted), frame)
    for zoom, mirrored in ((1.1, True), (1.2, False)):
        if not body or not 0 < body.quality < _CONVINCING or body.is_cut(frame):
            break
        fitted = body.estimate.fitted
        other = read_body(network.estimate(frame, fitted._replace(side=zoom * fitted.side), mirrored), frame)
        if other and other.quality > body.quality and _misfit(fitted, other.estimate.fitted) < _LOOSE_FIT:
            body = other
    return body if body and (body.quality > 0 or body.is_cut(frame)) else None


def _misfit(square: Square, fitted: Square) -> float:
    return float(np.abs(np.subtract(square, fitted) * (1, 1, 0.5)).max() / max(fitted.side, 1))


class _Follower:
    """A square that keeps its speed over the background, forwards or backwards in time."""

    def __init__(self, scene: Scene, body: Body) -> None:
        self.misses, self.has_met_another = 0, False
        self._tick, self._side = scene.tick, body.estimate.fitted.side
        self._centre, self._velocity = body.estimate.fitted[:2] - scene.offset, np.zeros(2)

    def follow(self, network: BlazePose, scene: Scene) -> bool:
        """Add the person to the scene if they are there, and say whether they may still be."""
        ticks = scene.tick - self._tick
        expected = self._centre + self._velocity * ticks + scene.offset
        body = _find_body(network, scene.frame, Square(*expected.tolist(), self._side))
        self.has_met_another = bool(body and scene.holds(body))
        if not body or self.has_met_another:
            self.misses += 1
            return self.misses <= _MAX_MISSES
        scene.people.append(body)
        centre = body.estimate.fitted[:2] - scene.offset
        self._velocity += ((centre - self._centre) / ticks - self._velocity) / 2
        self._tick, self._centre, self.misses = scene.tick, centre, 0
        self._side += (body.estimate.fitted.side - self._side) / 2
        return True


class _Windows:
    """Overlapping squares of three sizes: the detector sees people from a fifth to over half of its window's height."""

    def __init__(self, frame: np.ndarray) -> None:
        height, width = frame.shape[:2]
        largest = 1.8 * height
        sides = [largest, *(side for side in (largest / 2, largest / 4) if side >= _SMALLEST_WINDOW)]
        self._squares = [Square(x, y, s) for s in sides for y in _centres(height, s) for x in _centres(width, s)]
        self._urgency = np.array([square.side for square in self._squares]) / largest
        self._scale = _THUMBNAIL / max(height, width)
        self._size = max(round(width * self._scale), 8), max(round(height * self._scale), 8)
        self._taper = cv2.createHanningWindow(self._size, cv2.CV_32F)
        self._thumbnail, self._offset = self._shrink(frame), np.zeros(2)

    def stabilise(self, frame: np.ndarray) -> np.ndarray:
        """Take the next frame, and return the background's offset in it."""
        before, self._thumbnail = self._thumbnail, self._shrink(frame)
        shift, agreement = cv2.phaseCorrelate(before.copy(), self._thumbnail.copy(), self._taper)
        shift = np.array(shift) if agreement > 0.1 else np.zeros(2)
        moved = cv2.warpAffine(before, np.column_stack([np.eye(2), shift]), self._size, borderMode=cv2.BORDER_REPLICATE)
        self._changed = cv2.absdiff(moved, self._thumbnail) > _CHANGE
        self._offset = self._offset + shift / self._scale
        return self._offset

    def note_changes(self, people: list[Body]) -> None:
        """Every window grows more urgent, and up to ten times as fast if more moves in it than these people."""
        for person in people:
            points, margin = person.estimate.landmarks[:, :2], person.estimate.fitted.side / 8
            self._part(points.min(0) - margin, points.max(0) + margin)[:] = False
        changes = [
            self._part(square.corner, square.corner + square.side).sum() / square.side**2 for square in self._squares
        ]
        self._urgency += 1 + 9 * np.minimum(np.array(changes) / self._scale**2 / 0.01, 1)

    def choose(self, count: int) -> list[Square]:
        chosen = np.argsort(-self._urgency, kind="stable")[:count]
        self._urgency[chosen] = 0
        return [self._squares[index] for index in chosen]

    def _part(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        (left, top), (right, bottom) = np.rint(np.array([low, high]) * self._scale).clip(0).astype(int)
        return self._changed[top:bottom, left:right]

    def _shrink(self, frame: np.ndarray) -> np.ndarray:
        fine = cv2.resize(frame, (4 * self._size[0], 4 * self._size[1]), interpolation=cv2.INTER_NEAREST)
        grey = cv2.cvtColor(fine, cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, self._size, interpolation=cv2.INTER_AREA).astype(np.float32)


def _centres(length: int, side: float) -> list[float]:
    """Of the fewest windows that cover a length and overlap by a quarter."""
    count = int(np.ceil(max(length - side, 0) / (0.75 * side))) + 1
    return np.linspace(side / 2, length - side / 2, count).tolist() if count > 1 else [length / 2]
