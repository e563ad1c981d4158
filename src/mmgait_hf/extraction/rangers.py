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
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.clock import spread
from mmgait_hf.sensors.clouds import (
    Clutter,
    Floor,
    find_clusters,
    find_passes,
    hangs_from_floor,
    heading,
    inside,
    is_rigid,
)
from mmgait_hf.sensors.extras import SetupError
from mmgait_hf.sensors.plausibility.clouds import check_clouds
from mmgait_hf.sensors.projection import project_cloud
from mmgait_hf.sensors.scan_lines import fill_scan_lines, scan_pattern
from mmgait_hf.sensors.space import BODY_HEIGHTS, implausible, to_z_up
from mmgait_hf.sensors.tracking import Sighting, Trail, follow

_SAMPLES = 40
_PLAUSIBLE_RANGE = (0.3, 80)
_FOOTPRINT = np.array([-0.5, -0.5, 0.5, 0.5])
_LEAST_MOVEMENT = 0.8
_UNREADABLE = "unreadable scans"
_IMPLAUSIBLE = "tracks of an implausible size"
_STANDING = "tracks of somebody who stays in one place; --keep-standing keeps them"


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
    has_scan_lines: ClassVar[bool]
    splits: ClassVar[bool]

    def __init__(self, source: Source, options: CloudOptions) -> None:
        super().__init__(source, options)
        self._scans, self.restarts = read_scans(source, self.sensor, options, self.tally)
        self._axes = to_z_up(options.units, options.up)
        self._misfit: str | None = None
        self._fault: str | None = None
        self._floor: Floor | None = None
        samples: list[np.ndarray] = []
        has_elevation = False
        for _, scan in spread(self._scans, _SAMPLES):
            if len(points := self._read(scan)):
                if not samples:
                    self._check_range(points)
                    self._scene = points
                    self._floor, level = Floor(points, options.roi) if self.sees_floor else None, points[0, 2]
                has_elevation |= bool((points[:, 2] != level).any())
                samples.append(self._cut(points))
        if not samples:
            raise MMGaitError(self._fault or "has no points")
        if not has_elevation:
            raise MMGaitError(
                f"has no elevation: every {options.up[-1]} is {level / self._axes[:, 2].sum() + 0:g}. A gait needs "
                "each point's height, so record with a sensor, and a mode, that measure it"
            )
        del self.left_out[_UNREADABLE]
        self._clutter = Clutter(samples, self.clutter_cell)
        if self.has_scan_lines or options.keep_standing:
            people = [np.array([points[:, :2].mean(0) for points in self._clusters(scan)]) for scan in samples]
            self._clutter.spare(people, options.keep_standing)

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
            splits = self.splits and not self.options.keep_standing
            if not (splits if self.options.split is None else self.options.split):
                yield from self._draw(trail)
                continue
            passes = find_passes(centres[:, :2])
            self.left_out["frames outside a pass"] += max(len(clouds) - sum(p.stop - p.start for p in passes), 0)
            for span in passes:
                yield from self._draw(trail[span], view=heading(centres[span, :2]))

    def nobody(self) -> MMGaitError:
        if self._fault and self.left_out[_UNREADABLE] > len(self._scans) / 2:
            return MMGaitError(f"has mostly unreadable scans, such as {self._fault}")
        return MMGaitError(f"Nobody was found. {self._misfit}") if self._misfit else super().nobody()

    def _read(self, scan: Scan) -> np.ndarray:
        try:
            return scan() @ self._axes
        except SetupError:
            raise
        except MMGaitError as error:
            self.left_out[_UNREADABLE] += 1
            self._fault = str(error)
            return np.empty((0, 3), np.float32)

    def _check_range(self, points: np.ndarray) -> None:
        distance = np.median(np.linalg.norm(points, axis=1))
        if not _PLAUSIBLE_RANGE[0] <= distance <= _PLAUSIBLE_RANGE[1]:
            finding = f"the scene is {np.ptp(points[:, 2]):.4g} m tall and {distance:.4g} m away"
            raise self._implausible(finding)

    def _implausible(self, finding: str) -> MMGaitError:
        return implausible(finding, self.options.units, self.options.up, self.heights)

    def _cut(self, points: np.ndarray) -> np.ndarray:
        points = inside(points, self.options.roi)
        return self._floor.remove(points) if self._floor else points

    def _clusters(self, points: np.ndarray) -> list[np.ndarray]:
        return find_clusters(self._clutter.remove(points), self.reach, self.fewest_points)

    def _sightings(self, scan: Scan) -> list[Sighting]:
        clusters = self._clusters(self._cut(self._read(scan)))
        self.left_out["frames without anybody"] += not clusters
        return [
            Sighting(np.tile(points[:, :2].mean(0), 2) + _FOOTPRINT, {"points": points}.copy) for points in clusters
        ]

    def _is_walker(self, clouds: list[np.ndarray], centres: np.ndarray) -> bool:
        low, high = np.percentile(centres, (5, 95), axis=0)
        height = np.median([np.ptp(points[:, 2]) for points in clouds])
        is_upright = self.heights[0] <= height <= self.heights[1]
        is_long = len(clouds) >= self.options.min_frames
        if np.linalg.norm(high - low) < _LEAST_MOVEMENT:
            is_body = is_upright and is_long and not is_rigid(clouds)
            if is_body and self.options.keep_standing:
                return True
            self.left_out[_STANDING if is_body else "tracks that never moved"] += 1
            return False
        climb, travel = high[2] - low[2], np.linalg.norm((high - low)[:2])
        if is_upright and climb < travel:
            if self.sees_floor and is_long and hangs_from_floor(clouds, self._scene):
                up = self.options.up
                opposite = up[1:] or f"-{up}"
                raise MMGaitError(f"Read with --up {up}, the floor lies above the walker. Give --up {opposite}")
            return True
        self.left_out[_IMPLAUSIBLE] += 1
        if is_long:
            finding = f"what moves is {height:.2f} m tall" + f" and climbs {climb:.1f} m" * bool(climb >= travel)
            self._misfit = str(self._implausible(finding))
        return False

    def _draw(self, trail: Trail, view: str | None = None) -> Iterator[Track]:
        cloud, image = self.offered(self.options)
        try:
            clouds, changes = check_clouds(STREAMS[cloud], [frame["points"] for frame in trail.frames])
        except MMGaitError:
            self.left_out[_IMPLAUSIBLE] += 1
            spans = np.median([np.ptp(frame["points"], axis=0) for frame in trail.frames], axis=0)
            self._misfit = str(self._implausible("what moves spans {:.2f} x {:.2f} x {:.2f} m".format(*spans)))
            return iter(())
        self.changed.update(f"tracks: {change}" for change in changes)
        pattern = scan_pattern(clouds) if self.has_scan_lines and image in self.wanted else None
        for frame, points in zip(trail.frames, clouds, strict=True):
            frame[cloud] = points
            if image in self.wanted:
                frame[image] = project_cloud(points if pattern is None else fill_scan_lines(points, pattern))
        return self.tracks_of(trail, view=view, evidence=sum(map(len, clouds)))


class Lidar(Ranger):
    sensor = "lidar"
    clutter_cell, reach, fewest_points = 0.05, 0.25, 10
    heights = BODY_HEIGHTS
    sees_floor, has_scan_lines, splits = True, True, False


class Radar(Ranger):
    """Echoes are few and their elevation is coarse, so they may span part of a body or more than one."""

    sensor = "radar"
    clutter_cell, reach, fewest_points = 0.15, 0.4, 4
    heights = (0.3, 3.5)
    sees_floor, has_scan_lines, splits = False, False, True
