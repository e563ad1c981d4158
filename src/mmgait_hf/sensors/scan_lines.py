"""Filling the gaps between the scan lines of a sparse LiDAR, so that its pictures are as solid as a dense one's.

`project_cloud` draws each point as a dot of 0.36 degrees. The surface between neighbouring points is sampled again on a
grid that is just fine enough for those dots.
"""

from collections.abc import Sequence

import numpy as np

from mmgait_hf.sensors.extras import require

SPARSE_DEGREES = 0.5
"""Between scan lines, above which stripes show."""

_GRID_DEGREES = (0.2, 0.35)
_LONGEST_EDGE = 2.5
"""In steps between points, so one lost echo is bridged and the gap between two legs is not."""
_SAMPLED_FRAMES, _SAMPLED_POINTS = 8, 64


def scan_pattern(clouds: Sequence[np.ndarray]) -> np.ndarray | None:
    """The matrix from azimuth and elevation to steps along and across scan lines; ``None`` if these are dense.

    The lines slant where the points of a tilted sensor were levelled.
    """
    offsets = []
    for cloud in clouds[:: -(-len(clouds) // _SAMPLED_FRAMES)]:
        angles = _polar(cloud)[0][:, :2]
        offset = (angles - angles[:: -(-len(angles) // _SAMPLED_POINTS), None]) @ (1, 1j)
        offsets.append(np.where(np.abs(offset) > 0.02, offset, 360))  # a beam can have two echoes
    nearest = np.concatenate([_shortest(offset) for offset in offsets])
    direction = np.exp(0.5j * np.angle(((nearest / np.abs(nearest)) ** 2).sum()))
    turned = (offset / direction for offset in offsets)
    beside = np.concatenate([_shortest(np.where(np.abs(each.imag) > np.abs(each.real), each, 360)) for each in turned])
    along, across = np.median(np.abs(nearest)), np.median(np.abs(beside))
    if not SPARSE_DEGREES < across < 360:
        return None
    return np.array([[direction.real, -direction.imag], [direction.imag, direction.real]]) / (along, across)


def fill_scan_lines(points: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """One person's points as a dense LiDAR in the same place would have them."""
    spatial = require("scipy.spatial", "clouds")
    polar, bearing = _polar(points)
    try:
        mesh = spatial.Delaunay(polar[:, :2] @ pattern)
    except spatial.QhullError:  # all on one line
        return points
    corners = mesh.points[mesh.simplices]
    is_surface = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=-1).max(1) <= _LONGEST_EDGE
    axes = map(np.arange, polar[:, :2].min(0), polar[:, :2].max(0), _GRID_DEGREES)
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    triangles = mesh.find_simplex(grid @ pattern)
    is_inside = (triangles >= 0) & is_surface[triangles]
    grid, triangles = grid[is_inside], triangles[is_inside]

    affine = mesh.transform[triangles]
    weights = np.einsum("nij,nj->ni", affine[:, :2], grid @ pattern - affine[:, 2])
    distance = (np.column_stack([weights, 1 - weights.sum(1)]) * polar[mesh.simplices[triangles], 2]).sum(1)
    plan = distance * bearing * np.exp(1j * np.radians(grid[:, 0]))
    return np.vstack([np.column_stack([plan.real, plan.imag, distance * np.tan(np.radians(grid[:, 1]))]), points])


def _polar(points: np.ndarray) -> tuple[np.ndarray, complex]:
    """Azimuth from the points' own bearing, elevation and level distance; and that bearing."""
    plan = points[:, :2] @ (1, 1j)
    bearing = np.exp(1j * np.angle(plan.mean()))
    angles = np.degrees([np.angle(plan / bearing), np.arctan2(points[:, 2], np.abs(plan))])
    return np.column_stack([*angles, np.abs(plan)]), bearing


def _shortest(offsets: np.ndarray) -> np.ndarray:
    return offsets[np.arange(len(offsets)), np.abs(offsets).argmin(1)]
