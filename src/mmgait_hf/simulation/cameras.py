"""The colour, depth and infrared cameras, and the streams derived from their frames."""

from collections.abc import Iterable
from functools import cached_property

import cv2
import numpy as np

from mmgait_hf.sensors.align import Box, crop_person
from mmgait_hf.sensors.depth import crop_depth
from mmgait_hf.sensors.events import EventCamera, crop_events
from mmgait_hf.sensors.heatmap import draw_heatmaps
from mmgait_hf.simulation import masks, poses
from mmgait_hf.simulation.person import STANDARD_HEIGHT
from mmgait_hf.simulation.raycast import Grid, Sight, look
from mmgait_hf.simulation.scene import Scene

_PERSON_PIXELS = (90, 125)
"""The range of a standard person's height in the rendered frames, where they come nearest."""
_HIDDEN_BEHIND = 0.14
_HALL_METRES = 50


def channels_first(images: Iterable[np.ndarray]) -> np.ndarray:
    """Stack (height, width, 3) frames as the release does."""
    return np.ascontiguousarray(np.array(list(images)).transpose(0, 3, 1, 2))


class Camera:
    """A fixed camera. It renders only a window around the walker, and only once something asks for it."""

    def __init__(self, scene: Scene, name: str, light: tuple[float, ...] = (0.0, 0.0, -1.0)) -> None:
        self.scene, self.name, self.light = scene, name, light
        self.viewpoint = scene.viewpoint(name)

    def rng(self, purpose: str) -> np.random.Generator:
        return self.scene.rng(f"{self.name} {purpose}")

    @cached_property
    def sight(self) -> Sight:
        motion = self.viewpoint.motion
        step = STANDARD_HEIGHT / motion.point("pelvis")[:, 2].min() / self.rng("lens").uniform(*_PERSON_PIXELS)
        return look(self.scene.figure, motion, Grid((step, step)), self.light)

    @cached_property
    def boxes(self) -> list[Box]:
        """A tracker's slightly loose box in each window."""
        tight = np.array([cv2.boundingRect(materials) for materials in self.sight.materials])
        slack = self.rng("boxes").integers(0, 4, tight.shape)
        return [
            Box(*box) for box in np.hstack([tight[:, :2] - slack[:, :2], tight[:, 2:] + slack[:, :2] + slack[:, 2:]])
        ]

    @cached_property
    def floor_depth(self) -> np.ndarray:
        """Over the whole field of view, the depth of an endless floor."""
        field, _ = self.sight.field()
        right, _, down = self.sight.grid.rays(field.left + np.arange(field.width), field.top + np.arange(field.height))
        fall = -(
            self.viewpoint.axes[0, 2] * right + self.viewpoint.axes[1, 2] * down[:, None] + self.viewpoint.axes[2, 2]
        )
        return self.viewpoint.height / fall.clip(1e-6)

    def photograph(self, room: np.ndarray, reflectance: np.ndarray, ambient: float) -> np.ndarray:
        """Shade the walker in front of the ``room`` picture, and add the sensor's noise."""
        sight, rng = self.sight, self.rng("exposure")
        frames = np.array([window.cut(room) for window in sight.field()[1]])
        hit = np.flatnonzero(sight.materials)
        light = ambient + (1 - ambient) * sight.lighting.take(hit).clip(0)
        colours = (255 * rng.uniform(0.8, 1.1) * reflectance).clip(0, 250).astype(np.float32)
        frames.reshape(-1, room.shape[-1])[hit] = colours.take(sight.materials.take(hit), axis=0) * light[:, None]
        frames += np.frombuffer(rng.bytes(frames.size), np.uint8).reshape(frames.shape) >> 6
        return frames

    def paint_room(self, darkest: float, brightest: float, channels: int) -> np.ndarray:
        """A wall and a floor in random shades, unevenly lit."""
        wall = self.viewpoint.motion.point("pelvis")[:, 2].max() + self.rng("wall").uniform(1.5, 4)
        rng, is_floor = self.rng("room"), self.floor_depth < wall
        shades = rng.uniform(darkest, brightest, (2, 1)) * rng.uniform(0.88, 1, (2, channels))
        patches = cv2.resize(rng.uniform(0.85, 1, (4, 8)).astype(np.float32), is_floor.shape[::-1])
        return (shades.astype(np.float32).take(is_floor.view(np.uint8), axis=0) * patches[..., None]).astype(np.uint8)

    def silhouettes(self) -> np.ndarray:
        return masks.segment(self.sight.materials > 0, self.scene.stage.mask_noise, self.rng("masks"))


class InfraredCamera(Camera):
    """A near-infrared camera with its lamp beside the lens."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene, "infrared")

    def images(self) -> np.ndarray:
        frames = self.photograph(self.paint_room(15, 60, 1), self.scene.person.outfit.infrared[:, None], ambient=0.3)
        crops = np.array(list(map(crop_person, frames[..., 0], self.boxes)))
        return crops[:, None].repeat(3, axis=1)


class ColourCamera(Camera):
    """An RGB-D camera: depth shares the colour frames' clock and boxes, and events and poses derive from them."""

    def __init__(self, scene: Scene) -> None:
        rng = scene.rng("lamp")
        super().__init__(scene, "colour", light=(rng.uniform(-0.8, 0.8), rng.uniform(-1, -0.3), -1.0))

    @cached_property
    def room(self) -> np.ndarray:
        return self.paint_room(90, 235, 3)

    @cached_property
    def frames(self) -> np.ndarray:
        white_balance = self.rng("white").uniform(0.93, 1.07, 3)
        return self.photograph(self.room, self.scene.person.outfit.colours * white_balance, ambient=0.5)

    def images(self) -> np.ndarray:
        return channels_first(map(crop_person, self.frames, self.boxes))

    def events(self) -> np.ndarray:
        """One image for each interval between frames."""
        empty = cv2.cvtColor(self.room, cv2.COLOR_RGB2GRAY)
        windows = self.sight.field()[1]

        def whole_frame(index: int) -> np.ndarray:
            grey = empty.copy()
            windows[index].cut(grey)[:] = cv2.cvtColor(self.frames[index], cv2.COLOR_RGB2GRAY)
            return grey

        camera = EventCamera(whole_frame(0), threshold=self.rng("events").uniform(0.15, 0.25))
        counts = (windows[index].cut(camera.see(whole_frame(index))) for index in range(1, len(windows)))
        return channels_first(map(crop_events, counts, self.boxes[1:]))

    def depth(self) -> np.ndarray:
        """Stereo depth: its error grows with distance, and a few pixels find no match. As in MMGait, no wall shows."""
        sight, rng = self.sight, self.rng("depth")
        hall = np.minimum(self.floor_depth, _HALL_METRES).astype(np.float32)
        frames = np.minimum(sight.depth, [window.cut(hall) for window in sight.field()[1]])
        chance = rng.random(frames.shape, np.float32)
        frames += (chance - 0.5) * 0.0012 * frames**2
        frames *= chance > 0.01
        return channels_first(map(crop_depth, frames, self.boxes))

    @cached_property
    def keypoints(self) -> np.ndarray:
        return poses.true_keypoints(self.scene.person.body, self.viewpoint.motion)

    @cached_property
    def _poses_2d(self) -> np.ndarray:
        sight = self.sight
        places = np.rint(sight.grid.locate(self.keypoints)).astype(int) - sight.corners[:, None]
        surface = sight.depth[np.arange(len(places))[:, None], places[..., 1], places[..., 0]]
        return poses.estimate_2d(self.keypoints, surface < self.keypoints[..., 2] - _HIDDEN_BEHIND, self.rng("pose2d"))

    def poses_2d(self) -> np.ndarray:
        return self._poses_2d

    def poses_3d(self) -> np.ndarray:
        return poses.estimate_3d(poses.true_joints(self.scene.person.body, self.viewpoint.motion), self.rng("pose3d"))

    def heatmaps(self) -> np.ndarray:
        return draw_heatmaps(self._poses_2d)
