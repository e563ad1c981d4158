"""What a LiDAR records before any cleaning: the walker among floor, walls, furniture and dust."""

from collections.abc import Iterator

import numpy as np

from mmgait_hf.simulation.motion import rotation
from mmgait_hf.simulation.ranging import LIDAR_GRID, LIDAR_RANGE_ERROR
from mmgait_hf.simulation.raycast import look
from mmgait_hf.simulation.scene import LEVEL_AXES, Scene

_HALF_WIDTH, _UP, _DOWN = 50, 25, 45
"""Degrees in view."""
_FURNITURE = 16
_CLEARANCE = 0.5
_DUST = 60


def scan_room(scene: Scene) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's points from a slightly tilted sensor, in metres with z up, and which of them are on the walker."""
    viewpoint, rng = scene.viewpoint("lidar", level=True), scene.rng("raw lidar")
    sight = look(scene.figure, viewpoint.motion, LIDAR_GRID)
    first, last = (np.radians([[-_HALF_WIDTH, -_UP], [_HALF_WIDTH, _DOWN]]) / LIDAR_GRID.step).astype(int)
    first, last = (
        np.minimum(first, sight.corners.min(0)),
        np.maximum(last, sight.corners.max(0) + sight.depth.shape[:0:-1]),
    )
    right, bend, down = LIDAR_GRID.rays(np.arange(first[0], last[0]), np.arange(first[1], last[1]))
    rays = np.stack(np.broadcast_arrays(right, bend * down[:, None], 1.0), axis=-1)
    room = _room_depth(rays, viewpoint.height, viewpoint.motion.point("pelvis"), rng)
    axes = LEVEL_AXES @ rotation(np.array([0, *rng.uniform(-1.5, 1.5, 2)]))
    for (left, top), window in zip(sight.corners - first, sight.depth, strict=True):
        walker = np.full(room.shape, np.inf)
        walker[top : top + window.shape[0], left : left + window.shape[1]] = window
        depth = np.minimum(walker, room) + rng.normal(0, LIDAR_RANGE_ERROR, room.shape)
        is_walker, dust = walker < room, rng.integers(room.size, size=_DUST)
        depth.flat[dust] *= rng.uniform(0.2, 0.9, _DUST)
        is_walker.flat[dust] = False
        returned = rng.random(room.shape) < 0.97
        yield ((rays * depth[..., None])[returned] @ axes).astype(np.float32), is_walker[returned]


def _room_depth(rays: np.ndarray, floor: float, path: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each ray's depth in the empty room. Boxes of any size, some like a person's, stand wherever they hide no step."""
    side, back = np.abs(path[:, 0]).max() + 2, path[:, 2].max() + 2
    inverse = 1 / np.where(rays == 0, 1e-9, rays)
    depth = np.maximum(inverse * (-side, min(floor - 3, -0.5), -1), inverse * (side, floor, back)).min(-1)
    in_view = path[:, ::2] * np.linspace(0, 1, 40)[:, None, None]
    for _ in range(_FURNITURE):
        x, z, half, height = rng.uniform((-side, 2, 0.15, 0.4), (side, back, 0.5, 1.9))
        if np.abs(in_view - (x, z)).max(-1).min() > half + _CLEARANCE:
            ends = inverse * (x - half, floor - height, z - half), inverse * (x + half, floor, z + half)
            enters, leaves = np.minimum(*ends).max(-1), np.maximum(*ends).min(-1)
            depth = np.where(enters < leaves, np.minimum(depth, enters), depth)
    return depth
