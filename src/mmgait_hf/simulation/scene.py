"""One walk in a room. The sensors stand above the origin and face along -x, with z up."""

from dataclasses import dataclass

import numpy as np

from mmgait_hf.simulation.chance import generator
from mmgait_hf.simulation.figure import Figure
from mmgait_hf.simulation.motion import Motion, rotation
from mmgait_hf.simulation.person import Person

LEVEL_AXES = np.array([[0.0, 1, 0], [0, 0, -1], [-1, 0, 0]])
"""A level sensor's right, down and forward, in the room's axes."""
_AIM_HEIGHT = 0.9


@dataclass(frozen=True)
class Stage:
    """Everything about a walk but the walker. It is drawn anew for each walk, so it says nothing of who walks."""

    frames: int
    spare_frames: int
    """The most frames that a sensor misses at either end of the walk."""
    frame_rate: float
    heading: float
    """Degrees: 0 walks towards the sensors, and 90 from left to right."""
    distance: float
    sensor_height: float
    mask_noise: float
    is_varied: bool
    """Whether the sensors come from the whole range of real ones, or are a good lab's."""
    missing: str | None


@dataclass(frozen=True)
class Viewpoint:
    """The walk in the frame of one sensor, for as long as that sensor recorded."""

    motion: Motion
    axes: np.ndarray
    height: float


@dataclass(frozen=True)
class Scene:
    """A person walking across a stage."""

    names: tuple[object, ...]
    """The seed, subject, condition and view."""
    stage: Stage
    person: Person
    figure: Figure
    motion: Motion

    def rng(self, purpose: str) -> np.random.Generator:
        """The random stream for one purpose in this walk."""
        return generator(*self.names, purpose)

    def person_rng(self, purpose: str) -> np.random.Generator:
        """The random stream for one purpose in all of this person's walks."""
        return generator(*self.names[:2], purpose)

    def viewpoint(self, sensor: str, *, level: bool = False) -> Viewpoint:
        """Mount a sensor on the rig, aimed at the walkway unless ``level``. Each starts and stops at its own time."""
        rng = self.rng(f"{sensor} mount")
        place = np.array([0, rng.uniform(-0.25, 0.25), self.stage.sensor_height + rng.uniform(-0.1, 0.1)])
        tilt = np.degrees(np.arctan2(place[2] - _AIM_HEIGHT, self.stage.distance))
        axes = LEVEL_AXES if level else LEVEL_AXES @ rotation(np.array([0, -tilt, rng.normal(0, 0.6)])).T
        late, early = rng.integers(0, self.stage.spare_frames, 2, endpoint=True)
        motion = self.motion[late : len(self.motion) - early]
        return Viewpoint(motion.moved(axes, -axes @ place), axes, place[2])
