"""Finding people in front of a fixed camera, by their difference from the empty scene."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mmgait_hf.sensors.align import Box

_SMALLEST_PERSON = 0.1
"""Of the frame's height."""
_THINNEST_PERSON, _LARGEST_HOLE, _LARGEST_SPECK = 0.07, 0.015, 0.003
"""Areas, as shares of the square of a figure's height."""
_FAINT_SHADOW, _DEEP_SHADOW = 0.85, 0.55
"""A shadow leaves this share of the light, and keeps its colour."""
_DIMMED = 128
_ADAPTATION = 0.02
_THUMBNAIL = 128
_SPECK = np.ones((3, 3), np.uint8)


class Figure(NamedTuple):
    box: Box
    pixels: np.ndarray
    """The figure's own mask, inside the box."""

    def is_person_in(self, frame: np.ndarray) -> bool:
        height = self.box.height
        return height >= _SMALLEST_PERSON * len(frame) and cv2.countNonZero(self.pixels) >= _THINNEST_PERSON * height**2


class Background:
    """The empty scene, from evenly spread sample frames. Wherever nobody is, it follows slow changes of light."""

    def __init__(self, samples: Sequence[np.ndarray], threshold: float) -> None:
        self._scene = _smooth(_empty_scene(samples, threshold)).clip(1)
        self._threshold = threshold

    def subtract(self, frame: np.ndarray) -> np.ndarray:
        """A mask of what differs from the scene, in an RGB frame. What may be a deep shadow is grey."""
        seen = _match_exposure(_smooth(frame), self._scene)
        light = _grey(seen) / _grey(self._scene)
        changed = _difference(seen, self._scene) > self._threshold
        recoloured = _difference(seen, self._scene * cv2.merge([light] * 3)) > self._threshold / 2
        is_dimmed = (light < 1) & (light > _DEEP_SHADOW) & ~recoloured
        mask = cv2.morphologyEx(
            (changed & ~(is_dimmed & (light > _FAINT_SHADOW))).view(np.uint8) * 255, cv2.MORPH_OPEN, _SPECK
        )
        mask[is_dimmed & (mask > 0)] = _DIMMED
        cv2.accumulateWeighted(seen.clip(1), self._scene, _ADAPTATION, (~changed).view(np.uint8))
        return mask


def find_figures(mask: np.ndarray) -> list[Figure]:
    """The figures of a person's size in a mask. Nearby pieces are one figure."""
    reach = max(len(mask) // 60, 1)
    grown = cv2.dilate(mask, np.ones((4 * reach + 1, reach | 1), np.uint8))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(grown)
    boxes = enumerate((Box(*row) for row in statistics[1:, :4].tolist()), 1)
    figures = (_tight(box, box.cut(mask) * (box.cut(labels) == label)) for label, box in boxes)
    return [figure for figure in figures if figure.is_person_in(mask)]


def clean(figure: Figure) -> Figure:
    """Remove a subtracted figure's shadow and specks, and close the cracks where clothes resemble the background."""
    height = figure.box.height
    pixels = figure.pixels.copy()
    floor = pixels[2 * height // 3 :]
    floor[floor == _DIMMED] = 0  # higher up, the same dimming is more often grey clothing
    pixels[pixels > 0] = 255
    side = height // 40 | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    closed = cv2.morphologyEx(np.pad(pixels, side), cv2.MORPH_CLOSE, disc)
    for contour in cv2.findContours(closed, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        area = cv2.contourArea(contour, oriented=True) / height**2  # positive for a hole
        if -_LARGEST_SPECK < area < _LARGEST_HOLE:
            cv2.drawContours(closed, [contour], 0, 255 * (area > 0), cv2.FILLED)
    return _tight(figure.box, closed[side:-side, side:-side])


def _tight(box: Box, pixels: np.ndarray) -> Figure:
    left, top, width, height = cv2.boundingRect(pixels)
    return Figure(Box(box.left + left, box.top + top, width, height), pixels[top : top + height, left : left + width])


def _empty_scene(samples: Sequence[np.ndarray], threshold: float) -> np.ndarray:
    """The median, except where people stand so often that it has no majority.

    Such a spot is taken from the samples that agree on it over the longest time: people change, but the room returns.
    """
    scene = _median(samples)
    height, width = scene.shape[:2]
    size = [max(_THUMBNAIL * side // max(height, width), 1) for side in (width, height)]
    usual, *small = (
        cv2.resize(frame, size, interpolation=cv2.INTER_AREA) + np.float32(1) for frame in (scene, *samples)
    )
    thumbnails = np.array([_match_exposure(frame, usual) for frame in small])
    support = np.mean([_difference(frame, usual) <= threshold for frame in thumbnails], axis=0)
    count, spots = cv2.connectedComponents(cv2.dilate((support < 0.8).view(np.uint8), _SPECK))
    for spot in (spots == label for label in range(1, count)):
        if (support[spot] < 0.5).mean() < 0.1:
            continue
        looks = thumbnails[:, spot]
        alike = [np.flatnonzero((np.abs(looks - look).max(-1) > threshold).mean(1) < 0.05) for look in looks]
        longest = max(alike, key=lambda group: (np.ptp(group), len(group)))
        if np.ptp(longest) >= len(samples) / 2:
            where = cv2.resize(spot.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST).view(bool)
            scene[where] = _median([samples[index][where] for index in longest.tolist()])
    return scene


def _median(frames: Sequence[np.ndarray]) -> np.ndarray:
    stacked = np.stack(frames)
    stacked.partition(len(frames) // 2, axis=0)
    return stacked[len(frames) // 2].copy()


def _match_exposure(frame: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """Automatic exposure and white balance change the whole frame when somebody walks in."""
    step = max(len(frame) // 24, 1)
    gains = np.median(frame[::step, ::step] / scene[::step, ::step], axis=(0, 1)).clip(0.5, 2)
    return cv2.transform(frame, np.diag(1 / gains))


def _smooth(frame: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(frame, (3, 3), 0).astype(np.float32)


def _grey(frame: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return np.maximum(np.maximum(red, green), blue)
