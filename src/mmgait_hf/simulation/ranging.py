"""The LiDAR and the radar. Their clouds are in metres from the sensor, with z up and the walkway along -x."""

from collections.abc import Callable

import numpy as np

from mmgait_hf.sensors.projection import project_cloud
from mmgait_hf.sensors.scan_lines import SPARSE_DEGREES
from mmgait_hf.simulation.cameras import channels_first
from mmgait_hf.simulation.motion import rotation
from mmgait_hf.simulation.noise import log_uniform
from mmgait_hf.simulation.raycast import Grid, look
from mmgait_hf.simulation.scene import LEVEL_AXES, Scene

LIDAR_GRID = Grid((np.radians(0.2), np.radians(0.35)), spinning=True)
LIDAR_RANGE_ERROR = 0.01
_FLOOR_CLEARANCE = 0.03
_FEWEST_LINES = 9
_RADAR_GRID = Grid((np.radians(0.45), np.radians(0.45)), spinning=True)
_RADAR_POINTS = 90
_RADAR_ERROR = (0.035, 0.05, 0.03)
_GHOST_RATE = 0.04
_FEWEST_ECHOES = 4
_AZIMUTH_BIN = 1 / 32


class Ranger:
    """A sensor that measures points. Its images show the clouds, or else the ``surfaces`` between their points."""

    def __init__(self, clouds: list[np.ndarray], surfaces: Callable[[], list[np.ndarray]] | None = None) -> None:
        self._clouds, self._surfaces = clouds, surfaces or self.clouds

    def clouds(self) -> list[np.ndarray]:
        return self._clouds

    def images(self) -> np.ndarray:
        return channels_first(map(project_cloud, self._surfaces()))


def scan_lidar(scene: Scene) -> Ranger:
    """Scan lines with range noise. Grazing rays are often lost, and ground removal takes the soles."""
    viewpoint, rng = scene.viewpoint("lidar", level=True), scene.rng("lidar")
    grid, error, clearance, most_returned = LIDAR_GRID, LIDAR_RANGE_ERROR, _FLOOR_CLEARANCE, 0.98
    if scene.stage.is_varied:
        coarsest = np.degrees(1.5 / _FEWEST_LINES / np.linalg.norm(viewpoint.motion.point("pelvis"), axis=1).max())
        degrees = rng.uniform(0.16, 0.35), min(log_uniform(0.25, 2, rng), coarsest)
        grid = Grid((np.radians(degrees[0]), np.radians(degrees[1])), spinning=True)
        error, clearance, most_returned = rng.uniform((0.005, 0.02, 0.85), (0.025, 0.15, 1))
    axes = _axes(scene, rng)
    sight = look(scene.figure, viewpoint.motion, grid)
    frames, rows, columns = hits = sight.materials.nonzero()
    points = sight.points(*hits)
    points *= 1 + rng.normal(0, error, (len(points), 1)) / points[:, 2:]
    is_above_floor = points[:, 1] < viewpoint.height - clearance
    kept = is_above_floor & (rng.random(len(points)) < (0.7 + sight.lighting[hits]).clip(0.7, most_returned))
    clouds = _by_frame(points[kept] @ axes, frames[kept])

    def fill_scan_lines() -> list[np.ndarray]:
        """As `scan_lines.fill_scan_lines` does for recordings. Here the neighbours are known, and need no search."""
        numbers = np.full(sight.materials.shape, -1)
        numbers[hits] = np.where(is_above_floor, np.arange(len(points)), -1)
        below = np.roll(numbers, -1, axis=1)[frames, rows, columns]
        ends = np.where((below >= 0)[:, None], points[below], points)
        shares = np.linspace(0, 1, int(np.ceil(grid.step[1] / LIDAR_GRID.step[1])), endpoint=False)[:, None]
        filled = (points[:, None] + shares * (ends - points)[:, None])[is_above_floor]
        return _by_frame(filled.reshape(-1, 3) @ axes, frames[is_above_floor].repeat(len(shares)))

    return Ranger(clouds, fill_scan_lines if np.degrees(grid.step[1]) > SPARSE_DEGREES else None)


def scan_radar(scene: Scene) -> Ranger:
    """A flickering few echoes, mostly from surfaces that face the sensor, with coarse angles and some ghosts."""
    viewpoint, rng = scene.viewpoint("radar", level=True), scene.rng("radar")
    # 0 is an imaging radar. 1 is a single chip, which sees little but the trunk and can hardly tell its elevation.
    coarseness = 1.1 * rng.random() ** 0.7 if scene.stage.is_varied else 0
    axes = _axes(scene, rng)
    sight = look(scene.figure, viewpoint.motion, _RADAR_GRID)
    frames, _, _ = hits = sight.materials.nonzero()
    points = sight.points(*hits)
    from_the_waist = viewpoint.height - points[:, 1] - 1
    strength = (0.2 + sight.lighting[hits].clip(0) ** 2) * np.exp(-2.5 * coarseness * from_the_waist**2)
    wanted = _RADAR_POINTS * 0.2**coarseness * rng.lognormal(0, 0.25 + 0.2 * coarseness, len(viewpoint.motion))
    owners = np.arange(len(wanted)).repeat(rng.poisson(wanted).clip(_FEWEST_ECHOES))
    shares = (strength / np.bincount(frames, strength)[frames]).cumsum()
    echoes = points[shares.searchsorted(owners + rng.uniform(1e-6, 1 - 1e-6, len(owners)))]
    error = np.add(_RADAR_ERROR, coarseness * rng.uniform((0, 0.04, 0), (0.04, 0.17, 0.02)))
    ghosts = rng.random((len(echoes), 1)) < _GHOST_RATE
    echoes += rng.normal(0, error, echoes.shape) * np.where(ghosts, 4, 1)
    if coarseness > 0.7:  # its azimuth comes in the bins of a short Fourier transform
        step = _AZIMUTH_BIN * np.linalg.norm(echoes, axis=1)
        echoes[:, 0] = np.rint(echoes[:, 0] / step) * step
    return Ranger(_by_frame(echoes @ axes, owners))


def _axes(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """From the sensor's frame to the cloud's. Outside the lab, the walkway may lie in any direction."""
    is_turned = scene.stage.is_varied and rng.random() < 0.5
    return LEVEL_AXES @ rotation(np.array([rng.uniform(0, 360), 0, 0])) if is_turned else LEVEL_AXES


def _by_frame(points: np.ndarray, frames: np.ndarray) -> list[np.ndarray]:
    return np.split(points.astype(np.float32), np.flatnonzero(np.diff(frames)) + 1)
