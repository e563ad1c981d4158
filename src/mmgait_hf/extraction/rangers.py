"""LiDAR and radar: cut to the region, remove floor and clutter, cluster, and track on the floor plan."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import CloudOptions
from mmgait_hf.extraction.scans import Scan, read_scans, scan_role
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.take import Take, Track
from mmgait_hf.sensors.clock import spread
from mmgait_hf.sensors.clouds import Clutter, Floor, find_clusters, find_passes, heading, inside
from mmgait_hf.sensors.extras import SetupError
from mmgait_hf.sensors.projection import project_cloud
from mmgait_hf.sensors.space import BODY_HEIGHTS, implausible, to_z_up
from mmgait_hf.sensors.tracking import Sighting, Trail, follow

_SAMPLES = 40
_PLAUSIBLE_RANGE = (0.3, 80)
_FOOTPRINT = np.array([-0.5, -0.5, 0.5, 0.5])
_LEAST_MOVEMENT = 0.8


class Ranger(Take[CloudOptions]):
    """A recording of a fixed sensor that measures points."""

    options_type = CloudOptions
    expected = "a folder of PCD, PLY, .bin or NumPy scans, a CSV table of points, or a NumPy array of frames"
    advice = "The sensor must be fixed and the person must move. Check --roi, --units and --up."

    sensor: ClassVar[str]
    clutter_cell: ClassVar[float]
    reach: ClassVar[float]
    """Metres between points of one person."""
    fewest_points: ClassVar[int]
    heights: ClassVar[tuple[float, float]]
    """Of a person's points in a typical frame."""
    sees_floor: ClassVar[bool]
    splits: ClassVar[bool]

    def __init__(self, source: Source, options: CloudOptions) -> None:
        super().__init__(source, options)
        self._scans, self.restarts = read_scans(source, options)
        self._axes = to_z_up(options.units, options.up)
        self._misfit: str | None = None
        self._floor: Floor | None = None
        samples: list[np.ndarray] = []
        for _, scan in spread(self._scans, _SAMPLES):
            if len(points := self._read(scan)):
                if not samples:
                    self._check_range(points)
                    self._floor = Floor(points, options.roi) if self.sees_floor else None
                samples.append(self._cut(points))
        if not samples:
            self._scans[0][1]()  # if it is unreadable, this says why
            raise MMGaitError("has no points")
        self.left_out.clear()
        self._clutter = Clutter(samples, self.clutter_cell)

    @classmethod
    def role_of(cls, path: Path, options: CloudOptions) -> Role:
        return scan_role(path, options)

    @classmethod
    def offered(cls, options: CloudOptions) -> Sequence[str]:
        return [f"{cls.sensor}_pcd", f"{cls.sensor}_depth"]

    def frames(self) -> Iterator[tuple[float, Scan]]:
        return iter(self._scans)

    def follow(self, frames: Iterable[tuple[int, Scan]]) -> Iterator[Track]:
        for trail in follow(((tick, self._sightings(scan)) for tick, scan in frames), self.left_out):
            clouds = [frame["points"] for frame in trail.frames]
            centres = np.array([points.mean(0) for points in clouds])
            if not self._is_walker(clouds, centres):
                continue
            if not (self.splits if self.options.split is None else self.options.split):
                yield from self._draw(trail)
                continue
            passes = find_passes(centres[:, :2])
            self.left_out["frames outside a pass"] += max(len(clouds) - sum(p.stop - p.start for p in passes), 0)
            for span in passes:
                yield from self._draw(trail[span], view=heading(centres[span, :2]))

    def nobody(self) -> MMGaitError:
        if self._misfit is None:
            return super().nobody()
        return MMGaitError(f"Nobody was found. {implausible(self._misfit, self.options.units, self.options.up)}")

    def _read(self, scan: Scan) -> np.ndarray:
        try:
            return scan() @ self._axes
        except SetupError:
            raise
        except MMGaitError:
            self.left_out["unreadable scans"] += 1
            return np.empty((0, 3), np.float32)

    def _check_range(self, points: np.ndarray) -> None:
        distance = np.median(np.linalg.norm(points, axis=1))
        if not _PLAUSIBLE_RANGE[0] <= distance <= _PLAUSIBLE_RANGE[1]:
            finding = f"the scene is {np.ptp(points[:, 2]):.4g} m tall and {distance:.4g} m away"
            raise implausible(finding, self.options.units, self.options.up)

    def _cut(self, points: np.ndarray) -> np.ndarray:
        points = inside(points, self.options.roi)
        return self._floor.remove(points) if self._floor else points

    def _sightings(self, scan: Scan) -> list[Sighting]:
        moving = self._clutter.remove(self._cut(self._read(scan)))
        clusters = find_clusters(moving, self.reach, self.fewest_points)
        self.left_out["frames without anybody"] += not clusters
        return [
            Sighting(np.tile(points[:, :2].mean(0), 2) + _FOOTPRINT, {"points": points}.copy) for points in clusters
        ]

    def _is_walker(self, clouds: list[np.ndarray], centres: np.ndarray) -> bool:
        low, high = np.percentile(centres, (5, 95), axis=0)
        if np.linalg.norm(high - low) < _LEAST_MOVEMENT:
            self.left_out["tracks that never moved"] += 1
            return False
        height = np.median([np.ptp(points[:, 2]) for points in clouds])
        climb, travel = high[2] - low[2], np.linalg.norm((high - low)[:2])
        if self.heights[0] <= height <= self.heights[1] and climb < travel:
            return True
        self.left_out["tracks of an implausible height"] += 1
        if len(clouds) >= self.options.min_frames:
            self._misfit = f"what moves is {height:.2f} m tall" + f" and climbs {climb:.1f} m" * bool(climb >= travel)
        return False

    def _draw(self, trail: Trail, view: str | None = None) -> Iterator[Track]:
        cloud, image = self.offered(self.options)
        for frame in trail.frames:
            frame[cloud] = frame["points"]
            if image in self.wanted:
                frame[image] = project_cloud(frame["points"])
        return self.tracks_of(trail, view=view, evidence=sum(len(frame[cloud]) for frame in trail.frames))


class Lidar(Ranger):
    sensor = "lidar"
    clutter_cell, reach, fewest_points = 0.05, 0.25, 10
    heights = BODY_HEIGHTS
    sees_floor, splits = True, False


class Radar(Ranger):
    """Echoes are few and their elevation is coarse, so they may span part of a body or more than one."""

    sensor = "radar"
    clutter_cell, reach, fewest_points = 0.15, 0.4, 4
    heights = (0.3, 3.5)
    sees_floor, splits = False, True
