"""The two ways to find people in a camera's frames: a network, or the difference from the empty scene."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mmgait_hf.data.listing import disk_file
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.footage import Footage, Pixels
from mmgait_hf.extraction.options import CameraOptions
from mmgait_hf.extraction.prefetch import prefetch
from mmgait_hf.extraction.take import CUT_FRAMES
from mmgait_hf.sensors.align import Box, align_figure
from mmgait_hf.sensors.background import Background, Figure, clean, find_figures
from mmgait_hf.sensors.blazepose import BlazePose
from mmgait_hf.sensors.bodies import Body, clothes_colours
from mmgait_hf.sensors.extras import SetupError
from mmgait_hf.sensors.networks import Detector, Segmenter
from mmgait_hf.sensors.person_search import Scene, find_people
from mmgait_hf.sensors.pose_tracks import find_swapped_legs, fix_bone_lengths, stride_lengths, swap_legs
from mmgait_hf.sensors.pose_weights import load_weights
from mmgait_hf.sensors.proportions import silhouette_quality
from mmgait_hf.sensors.skeletons import convert_joints
from mmgait_hf.sensors.tracking import OVERLAPPING, Frame, Trail, upright_box

Frames = Iterable[tuple[int, np.ndarray]]

_BACKGROUND_SAMPLES = 40
_CLEAR_STRIDE, _FAINT_STRIDE = 0.3, 0.14
"""Metres."""
_STEADY_HEIGHT = 0.88
"""A figure that is shorter than this share of its neighbours in time has lost its head or its legs."""


class Detection(NamedTuple):
    """One person in one frame."""

    box: Box
    corners: np.ndarray
    """The box as it is tracked."""
    measure: Callable[[], Frame | str]
    """Their ``silhouette``, ``quality`` and ``edges``, and perhaps more; or the reason to leave the frame out."""
    score: float = 1.0
    colours: np.ndarray | None = None


class Finder(ABC):
    advice: ClassVar[str]

    @abstractmethod
    def find(self, frames: Frames) -> Iterator[tuple[int, np.ndarray, list[Detection]]]: ...

    @abstractmethod
    def is_walking(self, trail: Trail) -> np.ndarray: ...

    @abstractmethod
    def refine(self, trail: Trail) -> None:
        """Complete and correct the frames, with what only the whole track shows."""


@lru_cache(maxsize=3)
def load_network(kind: Callable[[Any], Any], name: object) -> Any:
    return kind(name)


def _blazepose(folder: Path | None) -> BlazePose:
    return BlazePose(load_weights(folder))


class NetworkFinder(Finder):
    advice = (
        "The network needs a person who is in view from head to foot, takes steps, and is at least a tenth of the "
        "frame's height. For drawn figures or thermal video from a fixed camera, try --method background."
    )

    def __init__(self, options: CameraOptions) -> None:
        self._weights = options.weights

    def find(self, frames: Frames) -> Iterator[tuple[int, np.ndarray, list[Detection]]]:
        frames = iter(frames)
        if (first := next(frames, None)) is None:  # a file that cannot be read is refused before any download
            return
        for scene in prefetch(find_people(load_network(_blazepose, self._weights), prefetch(chain([first], frames)))):
            yield scene.tick, scene.frame, [self._detection(scene, body) for body in scene.people]

    def is_walking(self, trail: Trail) -> np.ndarray:
        """Clear steps suffice, as on a treadmill. The network shortens those of somebody who comes or goes."""
        strides = stride_lengths(trail.stack("world"), np.array(trail.ticks))
        return (strides > _CLEAR_STRIDE) | ((strides > _FAINT_STRIDE) & trail.is_moving())

    def refine(self, trail: Trail) -> None:
        swapped = find_swapped_legs(trail.stack("landmarks"), np.array(trail.ticks))
        landmarks, world = (swap_legs(trail.stack(name), swapped) for name in ("landmarks", "world"))
        flat = convert_joints(landmarks, "mediapipe33", "coco17", 2)
        solid = convert_joints(world, "mediapipe33", "h36m17")
        for frame, pose2d, pose3d in zip(trail.frames, flat, fix_bone_lengths(solid - solid[:, :1]), strict=True):
            frame.update({"pose2d": pose2d, "pose3d": pose3d} | frame)  # a --pose model has the last word

    def _detection(self, scene: Scene, body: Body) -> Detection:
        corners = upright_box(body.box) - np.tile(scene.offset, 2)
        return Detection(
            body.box, corners, partial(self._measure, scene, body), colours=clothes_colours(body, scene.frame)
        )

    def _measure(self, scene: Scene, body: Body) -> Frame | str:
        edges = body.box.touches(scene.frame)
        if edges[:2].any() or body.is_cut(scene.frame):
            return CUT_FRAMES
        if body.overlaps([other for other in scene.people if other is not body]):
            return OVERLAPPING
        if (silhouette := align_figure(body.figure)) is None:
            return "blank silhouettes"
        joints = {"landmarks": body.estimate.landmarks, "world": body.estimate.world}
        return {"silhouette": silhouette, "quality": np.array(body.quality), "edges": edges, **joints}


class BackgroundFinder(Finder):
    """The user's own detector may replace its boxes, and their segmenter its masks."""

    advice = (
        "Background subtraction needs a fixed camera, and a person who moves, stands out from head to foot, and is a "
        "tenth of the frame's height. Try --method network, a picture of the empty scene as --background, or a lower "
        "--threshold. For a treadmill, pass --keep-standing."
    )

    def __init__(self, options: CameraOptions, footage: Footage) -> None:
        self._options, self._footage = options, footage
        self._detector = options.detector and load_network(Detector, options.detector)
        self._segmenter = options.segmenter and load_network(Segmenter, options.segmenter)

    def find(self, frames: Frames) -> Iterator[tuple[int, np.ndarray, list[Detection]]]:
        for tick, frame in frames:
            yield (
                tick,
                frame,
                [
                    Detection(box, upright_box(box), partial(self._measure, frame, box, figure), score)
                    for box, figure, score in self._figures(frame)
                ],
            )

    def is_walking(self, trail: Trail) -> np.ndarray:
        return trail.is_moving()

    def refine(self, trail: Trail) -> None:
        boxes = np.array(trail.boxes)
        heights = boxes[:, 3] - boxes[:, 1]
        usual = np.median(sliding_window_view(np.pad(heights, 5, "edge"), 11), axis=1)
        for frame, share in zip(trail.frames, heights / usual, strict=True):
            frame["quality"] = frame["quality"] * (_STEADY_HEIGHT < share < 1 / _STEADY_HEIGHT)

    def _figures(self, frame: np.ndarray) -> list[tuple[Box, np.ndarray | None, float]]:
        if not self._detector:
            figures = map(clean, find_figures(self._background.subtract(frame)))
            return [(*figure, 1.0) for figure in figures if figure.is_person_in(frame)]
        mask = None if self._segmenter else self._background.subtract(frame)
        return [
            (box, None if mask is None else clean(Figure(box, box.cut(mask))).pixels, score)
            for box, score in self._detector(frame)
        ]

    def _measure(self, frame: np.ndarray, box: Box, figure: np.ndarray | None) -> Frame | str:
        slack = len(frame) // 50 if self._detector else 1  # a detector's boxes stop just short of the edge
        if (edges := box.touches(frame, slack))[:2].any():
            return CUT_FRAMES
        mask = self._segmenter(frame, box) if self._segmenter else figure
        if mask is None or (silhouette := align_figure(mask)) is None:
            return "blank silhouettes"
        return {"silhouette": silhouette, "quality": np.array(silhouette_quality(silhouette)), "edges": edges}

    @cached_property
    def _background(self) -> Background:
        if path := self._options.background:
            try:
                samples = [self._footage.read(disk_file(path.name, str(path), path.stat().st_size))]
            except MMGaitError as error:
                raise SetupError(f"--background {path} {error}. Name a picture of the empty scene.") from error
        else:
            samples = [frame for _, frame in readable(self._footage.samples(_BACKGROUND_SAMPLES), Counter())]
        if not samples:
            raise MMGaitError("is blank or unreadable in nearly every frame")
        return Background(samples, self._options.threshold)


def readable(frames: Iterable[tuple[int, Pixels]], left_out: Counter[str]) -> Iterator[tuple[int, np.ndarray]]:
    """The pixels of the frames that show anything."""
    for tick, pixels in frames:
        try:
            frame = pixels()
        except MMGaitError:
            left_out["unreadable images"] += 1
            continue
        if np.ptp(frame[::4]):
            yield tick, frame
        else:
            left_out["blank frames"] += 1
