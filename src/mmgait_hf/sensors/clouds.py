"""From a whole LiDAR or radar scan to the points of each person. Points are in metres, with z up."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from mmgait_hf.modalities import FRAME_RATE
from mmgait_hf.sensors.extras import require

Region = tuple[float, float, float, float, float, float]
"""The least and greatest x, y and z."""

_FLOOR_CLEARANCE = 0.03
_SMALLEST_FLOOR = 1.5
_FEWEST_SAMPLES = 10
_BODY_RADIUS = 0.45
_RIGID_CELL = 0.05
_LINGERING, _STEADY = 0.4, 0.8
"""Shares of the sample scans: in which somebody is near a cell, and in which furniture is hit."""
_NEIGHBOURS = np.array(list(product((-1, 0, 1), repeat=3)))
_KEY = np.array([1 << 42, 1 << 21, 1])
_TURN_METRES = 0.7
_SHORTEST_PASS_METRES = 1.5


def inside(points: np.ndarray, region: Region | None) -> np.ndarray:
    """The points in the region of interest."""
    return points if region is None else points[((points >= region[::2]) & (points <= region[1::2])).all(1)]


class Floor:
    """The plane through the ground that Patchwork++ finds. The sensor is fixed, so one scan serves for all."""

    def __init__(self, scan: np.ndarray, region: Region | None = None) -> None:
        self._plane = None
        ground = _ground_points(scan)
        if region is not None:  # a wide floor may slope, and only the walkway matters
            near = inside(ground, (*region[:4], -np.inf, np.inf))
            ground = near if _is_floor(near) else ground
        if _is_floor(ground):
            basis, kept = np.column_stack([ground[:, :2], np.ones(len(ground))]), np.ones(len(ground), bool)
            for _ in range(4):  # feet and the bases of walls count as ground too, and would lift the plane
                self._plane = np.linalg.lstsq(basis[kept], ground[kept, 2])[0]
                errors = np.abs(basis @ self._plane - ground[:, 2])
                kept = errors <= 3 * np.median(errors)

    def remove(self, points: np.ndarray) -> np.ndarray:
        if self._plane is None:
            return points
        return points[points[:, 2] > points[:, :2] @ self._plane[:2] + self._plane[2] + _FLOOR_CLEARANCE]


def hangs_from_floor(clouds: Sequence[np.ndarray], scene: np.ndarray) -> bool:
    """Whether a walker is upside down: a wide surface lies level with their top, and none with their bottom."""
    middle = clouds[len(clouds) // 2].mean(0)
    heights = scene[np.linalg.norm(scene[:, :2] - middle[:2], axis=1) < 2, 2]
    ends = np.median([(points[:, 2].min(), points[:, 2].max()) for points in clouds], axis=0)
    bottom, top = (np.abs(heights[:, None] - ends) < 0.15).sum(0)
    return bool(top > 5 * bottom + 100)


class Clutter:
    """Walls and furniture: the cells that most of the sample scans hit, and their neighbours."""

    def __init__(self, samples: Sequence[np.ndarray], cell: float) -> None:
        self._cell = cell
        firsts = [scan[np.unique(self._keys(scan), return_index=True)[1]] for scan in samples]
        points = np.concatenate(firsts)
        _, first, hits = np.unique(self._keys(points), return_index=True, return_counts=True)
        is_still = hits >= max(len(samples) / 2, _FEWEST_SAMPLES)
        self._points, self._shares = points[first[is_still]], hits[is_still] / len(samples)
        self._mark(self._points)

    def spare(self, people: Sequence[np.ndarray], even_if_steady: bool) -> None:
        """Somebody who lingers is no furniture. ``people`` has the (x, y) of whatever moves in each sample scan."""
        visits = np.zeros(len(self._points))
        for places in filter(len, people):
            visits += np.any(
                [np.linalg.norm(self._points[:, :2] - place, axis=1) < _BODY_RADIUS for place in places], 0
            )
        is_body = (visits >= _LINGERING * len(people)) & (even_if_steady | (self._shares < _STEADY))
        self._mark(self._points[~is_body])

    def _mark(self, points: np.ndarray) -> None:
        self._still = np.unique(np.append(self._keys(points)[:, None] + _NEIGHBOURS @ _KEY, np.iinfo(np.int64).max))

    def remove(self, points: np.ndarray) -> np.ndarray:
        keys = self._keys(points)
        return points[self._still[self._still.searchsorted(keys)] != keys]

    def _keys(self, points: np.ndarray) -> np.ndarray:
        return _cell_keys(points, self._cell)


def find_clusters(points: np.ndarray, reach: float, fewest: int) -> list[np.ndarray]:
    """DBSCAN. Height counts for less, because scan lines are far apart and people do not stand on each other."""
    if len(points) < fewest:
        return []
    # One weighted point for each small cell keeps DBSCAN's neighbour lists short in a dense scan.
    flattened = points * (1, 1, 0.3)
    keys = _cell_keys(flattened, reach / 4)
    _, first, cell_of, weights = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    dbscan = require("sklearn.cluster", "clouds").DBSCAN(reach, min_samples=fewest, algorithm="kd_tree")
    labels = dbscan.fit_predict(flattened[first], sample_weight=weights)[cell_of]
    return [points[labels == label] for label in range(labels.max() + 1)]


def is_rigid(clouds: Sequence[np.ndarray]) -> bool:
    """Whether the same cells are hit again a moment later. So it is with a piece of wall that somebody had hidden."""
    cells = [np.unique(_cell_keys(points, _RIGID_CELL)) for points in clouds]
    repeats = [np.isin(now, later).mean() for now, later in zip(cells, cells[FRAME_RATE // 3 :], strict=False)]
    return not repeats or bool(np.median(repeats) > _STEADY)


def find_passes(path: np.ndarray) -> list[slice]:
    """Cut a (frames, 2) path where it turns back along its main direction. Stretches that go nowhere are left out."""
    along = (path - path.mean(0)) @ np.linalg.svd(path - path.mean(0), full_matrices=False)[2][0]
    window = FRAME_RATE // 2
    along = np.convolve(np.pad(along, window // 2, "edge"), np.ones(window) / window, "valid")
    turns, low, high, rising = [], 0, 0, None
    for frame, place in enumerate(along):
        low, high = frame if place < along[low] else low, frame if place > along[high] else high
        if rising is not True and place > along[low] + _TURN_METRES:
            turns.append(low)
            rising, high = True, frame
        elif rising is not False and place < along[high] - _TURN_METRES:
            turns.append(high)
            rising, low = False, frame
    ends = pairwise([*turns, high if rising else low])
    return [slice(start, stop + 1) for start, stop in ends if abs(along[stop] - along[start]) >= _SHORTEST_PASS_METRES]


def heading(path: np.ndarray) -> str:
    """Whether a path leads towards the sensor, away from it, or mostly across its view."""
    first, last = np.linalg.norm(path[[0, -1]], axis=1)
    if abs(last - first) < np.linalg.norm(path[-1] - path[0]) / 3:
        return "across"
    return "away" if last > first else "towards"


def _cell_keys(points: np.ndarray, cell: float) -> np.ndarray:
    return np.floor(points / cell).astype(np.int64) @ _KEY


def _ground_points(scan: np.ndarray) -> np.ndarray:
    patchwork = require("pypatchworkpp", "clouds")
    parameters = patchwork.Parameters()
    parameters.sensor_height = max(-float(np.percentile(scan[:, 2], 2)), 0.1)
    parameters.min_range, parameters.max_range = 0.5, 40
    parameters.enable_RNR = False  # it needs intensities
    with _muted():  # it announces itself from C++
        estimator = patchwork.patchworkpp(parameters)
    estimator.estimateGround(scan)
    return estimator.getGround().astype(np.float64)


@contextmanager
def _muted() -> Iterator[None]:
    with os.fdopen(os.dup(1), "wb") as terminal, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 1)


def _is_floor(ground: np.ndarray) -> bool:
    """In a scan that is already cut to the person, the only ground is their feet."""
    return len(ground) > 0 and bool(np.ptp(ground[:, :2], axis=0).max() >= _SMALLEST_FLOOR)
