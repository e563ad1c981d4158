"""A network's estimate as a silhouette and joints that can be trusted, or as the reason why they cannot."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.blazepose import ANKLES, KNEES, NOSE, TRUNK, Estimate

_PARTS = (
    [(0, 0), (7, 8), (11, 24), (12, 23), (11, 23), (12, 24)],
    [(23, 25), (24, 26)],
    [(25, 27), (26, 28)],
)
"""Head and trunk, thighs, and shins, as pairs of landmarks."""
_OTHER_BONES = [(11, 13), (13, 15), (15, 19), (12, 14), (14, 16), (16, 20), (27, 31), (28, 32), (0, 11), (0, 12)]
_BONES = np.array([*(bone for part in _PARTS for bone in part), *_OTHER_BONES])
_ALONG = np.linspace(0, 1, 5)[:, None, None]
_PRESENCE = 0.5
_NEAR, _FAR = 0.02, 0.13
"""Of the square. A joint may miss the mask by the first; clothes and bags reach as far as the second from a bone."""
_OVERLAP = 0.04
_HEAD, _HEAD_RADIUS = [NOSE, 7, 8], 0.06
_SAME_SPINE, _SAME_MASK = 0.06, 0.6
_EDGE_MARGIN, _WIDEST_HEAD, _LOWEST_HEAD = 0.015, 0.15, 0.14
"""Of the body's height."""


class Body(NamedTuple):
    """One person in one frame."""

    estimate: Estimate
    box: Box
    mask: np.ndarray
    """Over the estimate's square."""
    quality: float
    """From 0 to 1: how well the mask and the skeleton agree on one whole body."""

    @property
    def figure(self) -> np.ndarray:
        """The mask, cut tight."""
        return Box(*cv2.boundingRect(self.mask)).cut(self.mask)

    @property
    def spine(self) -> np.ndarray:
        """The middles of the shoulders and of the hips, which stay put when left and right are confused."""
        return self.estimate.landmarks[TRUNK, :2].reshape(2, 2, 2).mean(1)

    def is_cut(self, frame: np.ndarray) -> bool:
        """Whether more than hair or soles is out of view. The network guesses the joints that it cannot see."""
        ends = self.estimate.landmarks[[NOSE, *ANKLES], :2]
        margin = _EDGE_MARGIN * self.box.height
        if (ends < (0, 2 * margin)).any() or (ends > np.subtract(frame.shape[1::-1], (0, margin))).any():
            return True
        figure = self.figure
        is_wide = np.count_nonzero(figure[1 % len(figure)]) > _WIDEST_HEAD * len(figure)
        return self.box.top <= 1 and bool(is_wide or self.spine[0, 1] < _LOWEST_HEAD * self.box.height)

    def is_same(self, other: "Body") -> bool:
        """Whether both are estimates of one person."""
        apart = np.linalg.norm(other.spine - self.spine, axis=1).mean() / self.estimate.fitted.side
        return bool(apart < _SAME_SPINE or min(self._share_of(other), other._share_of(self)) > _SAME_MASK)

    def overlaps(self, others: Sequence["Body"]) -> bool:
        """Whether one of them hides a part of this body, or is a part of its mask. Distant people do neither."""
        others = [other for other in others if other.box.height > self.box.height / 2]
        return any(self._share_of(other) > _OVERLAP or other._share_of(self) > _OVERLAP for other in others)

    def has_head_at(self, point: np.ndarray) -> bool:
        head = self.estimate.landmarks[_HEAD, :2].mean(0)
        return bool(np.linalg.norm(point - head) < _HEAD_RADIUS * self.estimate.fitted.side)

    def erase(self, frame: np.ndarray) -> None:
        """Paint the body over with the colour around it, so that the network sees who is behind."""
        inside, side = self.box.cut(frame), self.box.height // 30 | 1
        covered = cv2.dilate(cv2.resize(self.figure, self.box[2:]), np.ones((side, side), np.uint8))
        inside[covered > 0] = cv2.mean(inside, 255 - covered)[:3]

    def _share_of(self, other: "Body") -> float:
        return float(_sample(self.mask, _along(_in_mask(self.estimate, other.estimate.landmarks), _BONES)).mean())


def read_body(estimate: Estimate, frame: np.ndarray) -> Body | None:
    """``None`` if nobody is there, or no mask lies on the skeleton."""
    if estimate.presence < _PRESENCE:
        return None
    side, square = len(estimate.logits), estimate.square
    points = _in_mask(estimate, estimate.landmarks)
    (left, top), (right, bottom) = _in_mask(estimate, np.array([(0, 0), frame.shape[1::-1]])).clip(0, side)
    seen = np.zeros((side, side), np.uint8)
    seen[top:bottom, left:right] = estimate.logits[top:bottom, left:right] > 0

    skeleton = cv2.polylines(np.zeros_like(seen), list(points[_BONES]), False, 1)
    count, pieces = cv2.connectedComponents(seen)
    is_own = np.bincount(pieces[skeleton > 0], minlength=count) > 0
    is_own[0] = False
    mask = np.take(is_own.astype(np.uint8) * 255, np.asarray(pieces, np.int32))
    if not mask.any():
        return None

    near = cv2.dilate(mask, np.ones((round(2 * _NEAR * side) | 1,) * 2, np.uint8))
    covered = min(_sample(near, _along(points, np.array(part))).mean() for part in _PARTS)
    stray = (cv2.distanceTransform(1 - skeleton, cv2.DIST_L2, 3)[mask > 0] > _FAR * side).mean()
    quality = estimate.presence * covered * max(1 - 4 * stray, 0) * _uprightness(points, mask)

    start, size = np.reshape(cv2.boundingRect(mask), (2, 2)) * (square.side / side)
    low = np.floor(square.corner + start).clip(0, np.array(frame.shape[1::-1]) - 1)
    high = np.ceil(square.corner + start + size).clip(low + 1, frame.shape[1::-1])
    return Body(estimate, Box(*map(int, (*low, *(high - low)))), mask, float(quality))


def clothes_colours(body: Body, frame: np.ndarray) -> np.ndarray:
    """The mean colours of the trunk and of the legs, which tell one person from the next."""
    pixels, mask = (cv2.resize(each, (32, 64)) for each in (body.box.cut(frame), body.figure))
    return np.array([cv2.mean(pixels[rows], mask[rows] // 255)[:3] for rows in (slice(10, 32), slice(32, 58))])


def _uprightness(points: np.ndarray, mask: np.ndarray) -> float:
    """From 0 to 1. The network also finds people who sit or lie, and it sees such people in furniture."""
    chain = points[[[NOSE, NOSE], TRUNK[:2], TRUNK[2:], KNEES, ANKLES]]
    length = np.linalg.norm(np.diff(chain[1:], axis=0), axis=-1).sum(0).mean()
    drop, height = chain[-1, :, 1].max() - chain[1, :, 1].mean(), cv2.boundingRect(mask)[3]
    fits = (
        np.interp(drop / max(length, 1), (0.65, 0.8), (0, 1)),
        np.interp(drop / height, (0.45, 0.58), (0, 1)),
        np.interp(cv2.countNonZero(mask) / height**2, (0.36, 0.46), (1, 0)),
    )
    return float(min(fits))


def _in_mask(estimate: Estimate, points: np.ndarray) -> np.ndarray:
    return np.rint((points[:, :2] - estimate.square.corner) * (len(estimate.logits) / estimate.square.side)).astype(
        np.int32
    )


def _along(points: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """Evenly spaced pixels on the bones."""
    return np.rint(points[bones[:, 0]] * (1 - _ALONG) + points[bones[:, 1]] * _ALONG).astype(int).reshape(-1, 2)


def _sample(mask: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    x, y = pixels.clip(0, len(mask) - 1).T
    return (mask[y, x] > 0) & ((pixels >= 0) & (pixels < len(mask))).all(1)
