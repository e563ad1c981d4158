"""The LiDAR and the radar. Their clouds are in metres from the sensor, with z up and the walkway along -x."""

import numpy as np

from mmgait_hf.sensors.projection import project_cloud
from mmgait_hf.simulation.cameras import channels_first
from mmgait_hf.simulation.raycast import Grid, look
from mmgait_hf.simulation.scene import LEVEL_AXES, Scene

LIDAR_GRID = Grid((np.radians(0.2), np.radians(0.35)), spinning=True)
LIDAR_RANGE_ERROR = 0.01
_FLOOR_CLEARANCE = 0.03
_RADAR_GRID = Grid((np.radians(0.45), np.radians(0.45)), spinning=True)
_RADAR_POINTS = 90
_RADAR_ERROR = (0.035, 0.05, 0.03)
_GHOST_RATE = 0.04


class Ranger:
    """A sensor that measures points."""

    def __init__(self, clouds: list[np.ndarray]) -> None:
        self._clouds = clouds

    def clouds(self) -> list[np.ndarray]:
        return self._clouds

    def images(self) -> np.ndarray:
        return channels_first(map(project_cloud, self._clouds))


def scan_lidar(scene: Scene) -> Ranger:
    """Scan lines with range noise. Grazing rays are often lost, and ground removal takes the soles."""
    viewpoint, rng = scene.viewpoint("lidar", level=True), scene.rng("lidar")
    sight = look(scene.figure, viewpoint.motion, LIDAR_GRID)
    hits = sight.materials.nonzero()
    points = sight.points(*hits)
    points *= 1 + rng.normal(0, LIDAR_RANGE_ERROR, (len(points), 1)) / points[:, 2:]
    returned = rng.random(len(points)) < (0.7 + sight.lighting[hits]).clip(0.7, 0.98)
    kept = returned & (points[:, 1] < viewpoint.height - _FLOOR_CLEARANCE)
    return _by_frame(points[kept], hits[0][kept])


def scan_radar(scene: Scene) -> Ranger:
    """A flickering few echoes, mostly from surfaces that face the sensor, with coarse angles and some ghosts."""
    viewpoint, rng = scene.viewpoint("radar", level=True), scene.rng("radar")
    sight = look(scene.figure, viewpoint.motion, _RADAR_GRID)
    frames, rows, columns = hits = sight.materials.nonzero()
    strength = 0.2 + sight.lighting[hits].clip(0) ** 2
    wanted = _RADAR_POINTS * rng.lognormal(0, 0.25, len(viewpoint.motion))
    echoes = np.arange(len(frames)).repeat(rng.poisson(strength * (wanted / np.bincount(frames, strength))[frames]))
    points = sight.points(frames[echoes], rows[echoes], columns[echoes])
    ghosts = rng.random((len(points), 1)) < _GHOST_RATE
    return _by_frame(points + rng.normal(0, _RADAR_ERROR, points.shape) * np.where(ghosts, 4, 1), frames[echoes])


def _by_frame(points: np.ndarray, frames: np.ndarray) -> Ranger:
    return Ranger(np.split((points @ LEVEL_AXES).astype(np.float32), np.flatnonzero(np.diff(frames)) + 1))
