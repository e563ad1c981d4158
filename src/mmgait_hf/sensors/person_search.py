"""Finding everybody in a video with networks that were made for one near person.

The detector looks into one window at a time, and whatever moves gets a look too. Whoever is found is followed forwards,
and also backwards through the last frames, so a late find loses nothing.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mmgait_hf.modalities import FRAME_RATE
from mmgait_hf.sensors.blazepose import BlazePose, Square
from mmgait_hf.sensors.bodies import Body, read_body
from mmgait_hf.sensors.proposals import Motion, Windows

MAX_PEOPLE = 12
"""In one frame. Each costs one pass of the network."""

_LOOK_BACK = 2 * FRAME_RATE
_DETECTION_THRESHOLD, _NEW_PRESENCE, _CONVINCING = 0.4, 0.9, 0.85
_MAX_DETECTIONS = _MAX_MISSES = 3
_LOOSE_FIT = 0.12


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
    for index, (tick, frame) in enumerate(frames):
        if not index:
            motion, windows = Motion(frame), Windows(frame)
        scene = Scene(tick, frame, motion.see(frame))
        followers.sort(key=lambda follower: follower.misses)
        followers = [follower for follower in followers if follower.follow(network, scene)]
        motion.explain(person.box for person in scene.people)
        windows.note(motion)
        # While somebody is followed, each search has every third frame.
        window = windows.choose() if index % 3 == 0 or not scene.people else None
        movers = motion.propose() if index % 3 == 1 or not scene.people else []
        for newcomer in _newcomers(network, scene, movers, window):
            backwards = _Follower(scene, newcomer)
            for earlier in reversed(recent):
                if not backwards.follow(network, earlier):
                    break
            followers.append(_Follower(scene, newcomer))
        recent.append(scene)
        if len(recent) > _LOOK_BACK:
            yield recent.popleft()
    yield from recent


def _newcomers(network: BlazePose, scene: Scene, movers: list[Square], window: Square | None) -> Iterator[Body]:
    detections = network.detect(scene.frame, window, _DETECTION_THRESHOLD)[:_MAX_DETECTIONS] if window else []
    for square, head in [*detections, *((square, None) for square in movers)]:
        if len(scene.people) == MAX_PEOPLE or (head is not None and any(p.has_head_at(head) for p in scene.people)):
            continue
        body = _find_body(network, scene.frame, square)
        if body and scene.holds(body):  # it takes a second head to look behind somebody: a shadow moves too
            body = None if head is None else _find_hidden(network, scene, square)
        if body and body.estimate.presence >= _NEW_PRESENCE:
            scene.people.append(body)
            yield body


def _find_hidden(network: BlazePose, scene: Scene, square: Square) -> Body | None:
    """Of two people in a square, the network sees the one in front."""
    frame = scene.frame.copy()
    for person in scene.people:
        person.erase(frame)
    body = read_body(network.estimate(frame, square), frame)
    return body if body and body.quality > 0 and not scene.holds(body) else None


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
        self.misses = 0
        self._tick, self._side = scene.tick, body.estimate.fitted.side
        self._centre, self._velocity = body.estimate.fitted[:2] - scene.offset, np.zeros(2)

    def follow(self, network: BlazePose, scene: Scene) -> bool:
        """Add the person to the scene if they are there, and say whether they may still be."""
        ticks = scene.tick - self._tick
        x, y = (self._centre + self._velocity * ticks + scene.offset).tolist()
        square = Square(x, y, self._side)
        body = _find_body(network, scene.frame, square)
        if body and scene.holds(body):
            body = _find_hidden(network, scene, square)
        if not body:
            self.misses += 1
            return self.misses <= _MAX_MISSES
        scene.people.append(body)
        centre = body.estimate.fitted[:2] - scene.offset
        self._velocity += ((centre - self._centre) / ticks - self._velocity) / 2
        self._tick, self._centre, self.misses = scene.tick, centre, 0
        self._side += (body.estimate.fitted.side - self._side) / 2
        return True
