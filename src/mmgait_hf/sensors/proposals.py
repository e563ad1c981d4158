"""Where to look for people who are not yet known: where something moves, and in every part of the frame in turn."""

from collections.abc import Iterable

import cv2
import numpy as np

from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.blazepose import Square

_THUMBNAIL = 320
_GRID, _FEWEST_POINTS = 12, 12
_CHANGE = 12
"""Grey levels."""
_SMALLEST_MOVER = 0.05
"""Of the frame's height."""
_LARGEST_MOVERS = 3
_SMALLEST_WINDOW = 150


class Motion:
    """What changes from frame to frame, once the camera's own pan and shake are taken out."""

    def __init__(self, frame: np.ndarray) -> None:
        self._scale = min(_THUMBNAIL / max(frame.shape), 1)
        self._size = max(round(frame.shape[1] * self._scale), 8), max(round(len(frame) * self._scale), 8)
        columns, rows = (np.linspace(0, side, _GRID + 2)[1:-1] for side in self._size)
        self._grid = np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2).astype(np.float32)
        self._thumbnail, self._offset, self._turn = self._shrink(frame), np.zeros(2), 0
        self._is_free = np.ones(self._size[::-1], bool)

    def see(self, frame: np.ndarray) -> np.ndarray:
        """Take the next frame, and return how far the background has moved since the first."""
        before, self._thumbnail = self._thumbnail, self._shrink(frame)
        camera = self._camera_motion(before)
        moved = cv2.warpAffine(before, camera, self._size, borderMode=cv2.BORDER_REPLICATE)
        # An edge that has only slipped by a pixel stays within its neighbours' range.
        low, high = (operation(moved, np.ones((3, 3), np.uint8)) for operation in (cv2.erode, cv2.dilate))
        self._changed = np.maximum(cv2.subtract(low, self._thumbnail), cv2.subtract(self._thumbnail, high)) > _CHANGE
        centre = np.divide(self._size, 2)
        self._offset = self._offset + (camera @ (*centre, 1) - centre) / self._scale
        return self._offset

    def explain(self, people: Iterable[Box]) -> None:
        """Forget the changes that these people made, and do not take them for the background."""
        self._is_free[:] = True
        for box in people:
            margin = np.array([box.height / 6, box.height / 12])
            self._is_free[self._part(box[:2] - margin, np.add(box[:2], box[2:]) + margin)] = False
        self._changed &= self._is_free

    def share(self, square: Square) -> float:
        """Of the square that has changed."""
        changed = self._changed[self._part(square.corner, square.corner + square.side)]
        return float(changed.sum() / (square.side * self._scale) ** 2)

    def propose(self) -> list[Square]:
        """A square around one of the largest upright things that move. They take turns."""
        height = len(self._changed)
        joined = cv2.morphologyEx(
            self._changed.view(np.uint8), cv2.MORPH_CLOSE, np.ones((height // 16 | 1, 5), np.uint8)
        )
        blobs = cv2.connectedComponentsWithStats(joined)[2][1:]
        movers = [blob for blob in blobs.tolist() if blob[3] >= max(_SMALLEST_MOVER * height, blob[2])]
        movers = sorted(movers, key=lambda blob: -blob[4])[:_LARGEST_MOVERS]
        if not movers:
            return []
        self._turn += 1
        left, top, width, height, _ = (side / self._scale for side in movers[self._turn % len(movers)])
        return [Square(left + width / 2, top + height / 2, 1.7 * height)]

    def _camera_motion(self, before: np.ndarray) -> np.ndarray:
        """The turn, zoom and shift on which most points of a grid agree. A bare scene is taken to be still."""
        points = self._grid[self._is_free[tuple(self._grid[:, ::-1].astype(int).T)]]
        if len(points) >= _FEWEST_POINTS:
            found, status, _ = cv2.calcOpticalFlowPyrLK(
                before, self._thumbnail, points, points.copy(), winSize=(15, 15)
            )
            if (is_found := status[:, 0] > 0).sum() >= _FEWEST_POINTS:
                camera, agrees = cv2.estimateAffinePartial2D(points[is_found], found[is_found], ransacReprojThreshold=1)
                if camera is not None and agrees.sum() >= _FEWEST_POINTS:
                    return camera
        return np.eye(2, 3)

    def _part(self, low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
        (left, top), (right, bottom) = np.rint(np.array([low, high]) * self._scale).clip(0).astype(int)
        return slice(top, bottom), slice(left, right)

    def _shrink(self, frame: np.ndarray) -> np.ndarray:
        fine = cv2.resize(frame, (2 * self._size[0], 2 * self._size[1]), interpolation=cv2.INTER_LINEAR)
        return cv2.resize(cv2.cvtColor(fine, cv2.COLOR_RGB2GRAY), self._size, interpolation=cv2.INTER_AREA)


class Windows:
    """Overlapping squares of three sizes: the detector sees people from a fifth to over half of its window's height."""

    def __init__(self, frame: np.ndarray) -> None:
        height, width = frame.shape[:2]
        largest = 1.8 * height
        sides = [largest, *(side for side in (largest / 2, largest / 4) if side >= _SMALLEST_WINDOW)]
        self._squares = [Square(x, y, s) for s in sides for y in _centres(height, s) for x in _centres(width, s)]
        self._urgency = np.array([square.side for square in self._squares]) / largest

    def note(self, motion: Motion) -> None:
        """Every window grows more urgent, and up to ten times as fast if something moves in it."""
        self._urgency += np.interp([motion.share(square) for square in self._squares], (0, 0.003), (1, 10))

    def choose(self) -> Square:
        chosen = self._urgency.argmax()
        self._urgency[chosen] = 0
        return self._squares[chosen]


def _centres(length: int, side: float) -> list[float]:
    """Of the fewest windows that cover a length and overlap by a quarter."""
    count = int(np.ceil(max(length - side, 0) / (0.75 * side))) + 1
    return np.linspace(side / 2, length - side / 2, count).tolist() if count > 1 else [length / 2]
