"""Recording any walk by name, in memory."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, get_args

import numpy as np

from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.modalities import FRAME_RATE, STREAMS, Recording, Walk, get_stream
from mmgait_hf.simulation import motion
from mmgait_hf.simulation.cameras import ColourCamera, InfraredCamera
from mmgait_hf.simulation.chance import generator
from mmgait_hf.simulation.figure import build_figure
from mmgait_hf.simulation.person import draw_person
from mmgait_hf.simulation.ranging import Ranger, scan_lidar, scan_radar
from mmgait_hf.simulation.scene import Scene, Stage

CONDITIONS = ("NM-01", "NM-02", "BG-01", "CL-01")
Sensors = Literal["lab", "varied"]

_SOURCES: dict[str, tuple[Callable[[Scene], Any], Callable[[Any], Recording]]] = {
    "rgb": (ColourCamera, ColourCamera.images),
    "rgb_sils": (ColourCamera, ColourCamera.silhouettes),
    "pose2d": (ColourCamera, ColourCamera.poses_2d),
    "pose3d": (ColourCamera, ColourCamera.poses_3d),
    "heatmap": (ColourCamera, ColourCamera.heatmaps),
    "event": (ColourCamera, ColourCamera.events),
    "ir": (InfraredCamera, InfraredCamera.images),
    "ir_sils": (InfraredCamera, InfraredCamera.silhouettes),
    "depth": (ColourCamera, ColourCamera.depth),
    "lidar_pcd": (scan_lidar, Ranger.clouds),
    "lidar_depth": (scan_lidar, Ranger.images),
    "radar_pcd": (scan_radar, Ranger.clouds),
    "radar_depth": (scan_radar, Ranger.images),
}
_LIMITS = {
    "frames": (4, 300),
    "frame_rate": (5, 60),
    "distance": (3, 15),
    "sensor_height": (0.3, 5),
    "heading_spread": (0, 180),
    "mask_noise": (0, 4),
    "missing_rate": (0, 1),
}
_LONGEST_SECONDS = 10
_NEAREST_METRES = 2.8
_BRISK_SPEED = 1.8
_MOST_LOST_SHARE = 0.12


@dataclass(frozen=True)
class Simulator:
    """Simulated people seen by simulated sensors. A stream depends only on these settings and its walk's name."""

    seed: int = 0
    frames: int = 30
    """The mean length of a stream."""
    frame_rate: float = FRAME_RATE
    distance: tuple[float, float] = (4.5, 7.5)
    """The range of metres from the sensors to the middle of the walk."""
    sensor_height: tuple[float, float] = (0.9, 2.0)
    heading_spread: float = 4.0
    """The most degrees by which a walk strays from its view."""
    mask_noise: float = 1.0
    """0 gives exact silhouettes, 1 a good segmenter, and 2 to 3 background subtraction."""
    missing_rate: float = 0.05
    """The share of walks that lose one of the thirteen streams."""
    sensors: Sensors = "lab"
    """A lab's good sensors, or for each walk a ``varied`` draw from the whole range of real ones."""

    def __post_init__(self) -> None:
        if self.sensors not in get_args(Sensors):
            raise unknown_name("sensors", self.sensors, get_args(Sensors))
        for name in _LIMITS:
            _check_range(name, getattr(self, name))
        if self.frames > _LONGEST_SECONDS * self.frame_rate:
            raise MMGaitError(
                f"{self.frames} frames at {self.frame_rate:g} Hz would take the walker out of the sensors' range. "
                f"Ask for at most {int(_LONGEST_SECONDS * self.frame_rate)}."
            )

    def record(self, walk: Walk, modalities: Sequence[str] | None = None) -> dict[str, Recording]:
        """The walk's streams, by default all, less any that went missing. Only the sensors needed are run."""
        return _record(self.scene(walk), stream_names(modalities))

    def clip(
        self, walk: Walk, modalities: Sequence[str] | None = None, frames: int = 8, pose3d_frames: int | None = None
    ) -> dict[str, Recording]:
        """Exactly ``frames`` frames of each stream, for training. The sensors are in step, and none goes missing.

        ``pose3d`` needs no rendering, so it can be longer at little cost. The other streams then show its middle.
        """
        pose3d_frames = frames if pose3d_frames is None else pose3d_frames
        _check_range("frames", pose3d_frames)
        names, longest = stream_names(modalities), max(frames, pose3d_frames)
        whole = replace(self, frames=frames)._scene(walk, clip_frames=longest)
        start = (longest - frames) // 2
        middle = replace(whole, motion=whole.motion[start : start + frames + 1])
        short = _record(middle, [name for name in names if name != "pose3d"])
        return {
            name: short[name][:frames] if name in short else _record(whole, [name])[name][:pose3d_frames]
            for name in names
        }

    def scene(self, walk: Walk) -> Scene:
        """The truth behind a walk. The subject is any name; the view is its heading in degrees."""
        return self._scene(walk)

    def _scene(self, walk: Walk, clip_frames: int | None = None) -> Scene:
        if not re.fullmatch(r"(NM|BG|CL)-\d+", walk.condition) or not re.fullmatch(r"\d+", walk.view):
            raise MMGaitError(
                f"Cannot simulate the walk {str(walk)!r}. The condition must be NM, BG or CL with a number, "
                "and the view whole degrees, as in Walk('0001', 'NM-01', '036')."
            )
        names = (self.seed, *walk)
        stage, rng = (
            self._stage(int(walk.view), clip_frames is not None, generator(*names, "stage")),
            generator(*names, "walker"),
        )
        person = draw_person(self.seed, walk.subject, walk.condition, rng)
        times = np.arange(clip_frames + 1 if clip_frames else stage.frames + stage.spare_frames) / self.frame_rate
        turn = motion.rotation(np.array([stage.heading, 0, 0]))
        path = motion.walk(person.body, person.gait, times, rng).moved(turn, np.array([-stage.distance, 0, 0]))
        return Scene(names, stage, person, build_figure(person), path)

    def _stage(self, view: int, is_clip: bool, rng: np.random.Generator) -> Stage:
        frames = round(self.frames * rng.uniform(0.85, 1.15))
        spare_frames = max(round(_MOST_LOST_SHARE * frames), 1)
        if is_clip:
            frames, spare_frames = self.frames + 1, 0  # events lie between frames
        heading = view + self.heading_spread * rng.uniform(-1, 1)
        # A long walk moves the walkway back, so that even a brisk walker stays in front of the sensors.
        half_path = _BRISK_SPEED * (frames + spare_frames) / self.frame_rate / 2
        nearest = _NEAREST_METRES + half_path * max(abs(np.cos(np.radians(heading))), 0.6)
        return Stage(
            frames=frames,
            spare_frames=spare_frames,
            frame_rate=self.frame_rate,
            heading=heading,
            distance=max(rng.uniform(min(self.distance), max(self.distance)), nearest),
            sensor_height=rng.uniform(min(self.sensor_height), max(self.sensor_height)),
            mask_noise=self.mask_noise,
            is_varied=self.sensors == "varied",
            missing=str(rng.choice(list(STREAMS))) if rng.random() < self.missing_rate and not is_clip else None,
        )


def _check_range(name: str, value: float | Sequence[float]) -> None:
    low, high = _LIMITS[name]
    if not all(low <= each <= high for each in np.ravel(value).tolist()):
        raise MMGaitError(f"The simulator's {name} must be between {low} and {high}, got {value}.")


def _record(scene: Scene, names: list[str]) -> dict[str, Recording]:
    switch_on = cache(lambda sensor: sensor(scene))
    sources = {name: _SOURCES[name] for name in names if name != scene.stage.missing}
    return {name: read(switch_on(sensor)) for name, (sensor, read) in sources.items()}


def stream_names(modalities: Sequence[str] | None) -> list[str]:
    """The streams asked for, checked and in the usual order; ``None`` is all of them."""
    if modalities is None:
        return list(STREAMS)
    wanted = {get_stream(name).name for name in ([modalities] if isinstance(modalities, str) else modalities)}
    if not wanted:
        raise MMGaitError(f"No stream was named. Leave the modalities out for all, or pick from: {', '.join(STREAMS)}.")
    return [name for name in STREAMS if name in wanted]
