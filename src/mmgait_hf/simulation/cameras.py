"""The colour, depth and infrared cameras, and the streams derived from their frames."""

from collections.abc import Iterable
from functools import cached_property

import cv2
import numpy as np

from mmgait_hf.sensors.align import Box, crop_person
from mmgait_hf.sensors.depth import crop_depth
from mmgait_hf.sensors.events import EventCamera, crop_events
from mmgait_hf.sensors.heatmap import draw_heatmaps
from mmgait_hf.simulation import kinect, masks, poses
from mmgait_hf.simulation.noise import blotches
from mmgait_hf.simulation.person import STANDARD_HEIGHT
from mmgait_hf.simulation.raycast import Grid, Sight, look
from mmgait_hf.simulation.scene import Scene

_PERSON_PIXELS, _VARIED_PERSON_PIXELS = (90, 125), (75, 125)
"""The range of a standard person's height in the rendered frames, where they come nearest."""
_VARIED_3D = (*[kinect.track] * 3, *[poses.estimate_3d_without_size] * 2, poses.estimate_3d)
_GREY_SHARE = 0.4
_LUMA = np.array([0.299, 0.587, 0.114])
_HALL_METRES = 50


def channels_first(images: Iterable[np.ndarray]) -> np.ndarray:
    """Stack (height, width, 3) frames as the release does."""
    return np.ascontiguousarray(np.array(list(images)).transpose(0, 3, 1, 2))


class Camera:
    """A fixed camera. It renders only a window around the walker, and only once something asks for it."""

    def __init__(self, scene: Scene, name: str, light: tuple[float, ...] = (0.0, 0.0, -1.0)) -> None:
        self.scene, self.name, self.light = scene, name, light
        self.viewpoint = scene.viewpoint(name)
        self.is_varied = scene.stage.is_varied

    def rng(self, purpose: str) -> np.random.Generator:
        return self.scene.rng(f"{self.name} {purpose}")

    @cached_property
    def sight(self) -> Sight:
        motion, rng = self.viewpoint.motion, self.rng("lens")
        pixels = rng.uniform(*(_VARIED_PERSON_PIXELS if self.is_varied else _PERSON_PIXELS))
        step = STANDARD_HEIGHT / motion.point("pelvis")[:, 2].min() / pixels
        widening = rng.triangular(0.96, 1, 1.1) if self.is_varied else 1  # the pixels of old video are not square
        return look(self.scene.figure, motion, Grid((step / widening, step)), self.light)

    @cached_property
    def blur(self) -> float:
        """The standard deviation of the lens's blur, in pixels."""
        return self.rng("focus").uniform(0.3, 1.3) if self.is_varied else 0

    def blurred(self, image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(image, (5, 5), self.blur).reshape(image.shape) if self.blur else image

    @cached_property
    def boxes(self) -> list[Box]:
        """The box in each window: a detector's is slightly loose, and one that comes from a mask is tight."""
        tight = np.array([cv2.boundingRect(materials) for materials in self.sight.materials])
        rng = self.rng("boxes")
        slack = rng.integers(0, rng.choice((2, 2, 4, 6)) if self.is_varied else 4, tight.shape)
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
        if self.is_varied:  # folds and patterns
            folds = blotches(sight.materials.shape[1:], rng.uniform(2, 8, 2).tolist(), rng)
            light = (light * (1 + rng.uniform(0, 0.14) * folds.take(hit, mode="wrap"))).clip(0, 1)
        colours = (255 * rng.uniform(0.8, 1.1) * reflectance).clip(0, 250).astype(np.float32)
        frames.reshape(-1, room.shape[-1])[hit] = colours.take(sight.materials.take(hit), axis=0) * light[:, None]
        frames = self.blurred(frames.reshape(-1, *frames.shape[2:])).reshape(frames.shape)
        grain = np.frombuffer(rng.bytes(frames.size // room.shape[-1]), np.uint8) >> 6
        return frames + cv2.merge([grain.reshape(len(frames), -1)] * room.shape[-1]).reshape(frames.shape)

    def paint_room(self, darkest: float, brightest: float, channels: int) -> np.ndarray:
        """A wall and a floor in random shades, unevenly lit."""
        wall = self.viewpoint.motion.point("pelvis")[:, 2].max() + self.rng("wall").uniform(1.5, 4)
        rng, is_floor = self.rng("room"), self.floor_depth < wall
        shades = rng.uniform(darkest, brightest, (2, 1)) * rng.uniform(0.88, 1, (2, channels))
        patches = cv2.resize(rng.uniform(0.85, 1, (4, 8)).astype(np.float32), is_floor.shape[::-1])
        if self.is_varied:  # grass, tiles, furniture and doors
            fine, coarse = (
                blotches(is_floor.shape, rng.uniform(*sizes, 2).tolist(), rng) for sizes in ((2, 6), (8, 50))
            )
            patches *= 1 + 0.12 * rng.random() ** 2 * fine + 0.35 * rng.random() ** 2 * (coarse * 4).clip(-1, 1)
        room = shades.astype(np.float32).take(is_floor.view(np.uint8), axis=0) * patches[..., None]
        return room.clip(0, 250).astype(np.uint8)

    def silhouettes(self) -> np.ndarray:
        return masks.segment(self.sight, self.scene.stage.mask_noise, self.is_varied, self.rng("masks"))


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
        return self.paint_room(50 if self.is_varied else 90, 235, 3)

    @cached_property
    def response(self) -> np.ndarray:
        """The (3, 4) map from colours to what cheap video keeps of them: often grey, and with less contrast."""
        rng = self.rng("response")
        saturation = 0 if rng.random() < _GREY_SHARE else rng.uniform(0.5, 1)
        contrast = rng.uniform(0.5, 1)
        mixing = contrast * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
        return np.column_stack([mixing, np.full(3, rng.uniform(0, 110) * (1 - contrast))])

    def as_video(self, images: np.ndarray) -> np.ndarray:
        if not self.is_varied:
            return images
        return cv2.transform(images.reshape(-1, *images.shape[-2:]), self.response).reshape(images.shape)

    @cached_property
    def frames(self) -> np.ndarray:
        white_balance = self.rng("white").uniform(0.93, 1.07, 3)
        return self.as_video(self.photograph(self.room, self.scene.person.outfit.colours * white_balance, ambient=0.5))

    def images(self) -> np.ndarray:
        return channels_first(map(crop_person, self.frames, self.boxes))

    def events(self) -> np.ndarray:
        """One image for each interval between frames."""
        empty = cv2.cvtColor(self.as_video(self.blurred(self.room)), cv2.COLOR_RGB2GRAY)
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
        error, lost = rng.uniform((0.0005, 0), (0.005, 0.05)) if self.is_varied else (0.0012, 0.01)
        chance = rng.random(frames.shape, np.float32)
        frames += (chance - 0.5) * error * frames**2
        frames *= chance > lost
        return channels_first(map(crop_depth, frames, self.boxes))

    @cached_property
    def _poses_2d(self) -> np.ndarray:
        return poses.estimate_2d(self.scene, self.viewpoint.motion, self.rng("pose2d"))

    def poses_2d(self) -> np.ndarray:
        """A joint that was not detected is all zeros."""
        return self._poses_2d * (self._poses_2d[..., 2:] > 0)

    def poses_3d(self) -> np.ndarray:
        rng = self.rng("pose3d")
        estimate = _VARIED_3D[rng.integers(len(_VARIED_3D))] if self.is_varied else poses.estimate_3d
        return estimate(self.scene, self.viewpoint, rng)

    def heatmaps(self) -> np.ndarray:
        return draw_heatmaps(self._poses_2d)
