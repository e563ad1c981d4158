"""Google's BlazePose (Bazarevsky et al., 2020), the two networks of MediaPipe Pose.

The detector proposes a square around a person. In such a square, the other network gives a mask and 2D and 3D joints.
"""

from collections.abc import Mapping
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmgait_hf.sensors.extras import require

DETECTOR_FILE, LANDMARKS_FILE = "pose_detection.tflite", "pose_landmark_full.tflite"
NUM_LANDMARKS = 33
TRUNK = [11, 12, 23, 24]
"""The shoulders, then the hips."""
NOSE, KNEES, ANKLES = 0, [25, 26], [27, 28]
LEGS = np.arange(25, NUM_LANDMARKS).reshape(-1, 2)
"""Left and right, from the knees down."""

_DETECTOR_SIDE, _LANDMARKS_SIDE = 224, 256
_ANCHOR_GRIDS = ((28, 2), (14, 2), (7, 6))
"""Cells a side, and anchors a cell."""
_MARGIN = 1.25
"""The networks learnt on squares this much larger than the circle around the body."""
_PEAK_RADIUS = 3
_MIRRORED = np.array([0, 4, 5, 6, 1, 2, 3, *np.arange(7, NUM_LANDMARKS).reshape(-1, 2)[:, ::-1].flat])


class Square(NamedTuple):
    """A part of a frame, by its centre and side in pixels. It may reach outside."""

    x: float
    y: float
    side: float

    @classmethod
    def around(cls, hips: np.ndarray, rim: np.ndarray) -> "Square":
        return cls(float(hips[0]), float(hips[1]), 2 * _MARGIN * float(np.linalg.norm(rim - hips)))

    @property
    def corner(self) -> np.ndarray:
        return np.array([self.x, self.y]) - self.side / 2


class Estimate(NamedTuple):
    """What the network sees in one square."""

    presence: float
    """The probability that somebody is there."""
    landmarks: np.ndarray
    """(33, 3): x and y in the frame's pixels, and the probability of being visible."""
    world: np.ndarray
    """(33, 3): metres from the hips, along the camera's axes."""
    logits: np.ndarray
    """Of the mask, over ``square``."""
    square: Square
    fitted: Square
    """The square that fits the person."""


class BlazePose:
    def __init__(self, weights: Mapping[str, bytes]) -> None:
        self._detector, self._landmarks = _Network(weights[DETECTOR_FILE]), _Network(weights[LANDMARKS_FILE])
        cells = [(np.mgrid[:side, :side][::-1].reshape(2, -1).T + 0.5) / side for side, _ in _ANCHOR_GRIDS]
        self._anchors = np.vstack([c.repeat(count, 0) for c, (_, count) in zip(cells, _ANCHOR_GRIDS, strict=True)])

    def detect(self, frame: np.ndarray, window: Square, threshold: float) -> list[tuple[Square, np.ndarray]]:
        """A square around each person in a window of an RGB frame, and where their head is, the surest first."""
        offsets, logits = self._detector(_cut(frame, window, _DETECTOR_SIDE) / np.float32(127.5) - 1)
        scores = _sigmoid(logits[:, 0])
        sure = np.flatnonzero(scores > threshold)
        # The centre of the head, its size, the hips, and a point on the circle around the body.
        points = offsets[sure, :8].reshape(-1, 4, 2) / _DETECTOR_SIDE
        head_sizes, scores = points[:, 1, 0], scores[sure]
        heads, hips, rims = (points[:, [0, 2, 3]] + self._anchors[sure, None]).transpose(1, 0, 2)
        found = []
        while scores.any():
            best = scores.argmax()
            weights = scores * (np.abs(heads - heads[best]).max(1) <= abs(head_sizes[best]) / 2)
            head, *ends = (window.corner + window.side * np.average(each, 0, weights) for each in (heads, hips, rims))
            found.append((Square.around(*ends), head))
            scores = scores - weights
        return found

    def estimate(self, frame: np.ndarray, square: Square, mirrored: bool = False) -> Estimate:
        """``mirrored`` shows the network a mirror image and turns its answer back, for a second opinion."""
        pixels = _cut(frame, square, _LANDMARKS_SIDE)[:, :: -1 if mirrored else 1]
        points, presence, logits, heatmaps, world = self._landmarks(pixels / np.float32(255))
        points, world, logits = points.reshape(-1, 5), world.reshape(-1, 3), logits[..., 0]
        shares, joints = _sharpen(points[:, :2] / _LANDMARKS_SIDE, heatmaps), np.arange(NUM_LANDMARKS)
        if mirrored:
            shares[:, 0], world[:, 0], logits, joints = 1 - shares[:, 0], -world[:, 0], logits[:, ::-1], _MIRRORED
        positions = square.corner + square.side * shares
        landmarks = np.column_stack([positions, _sigmoid(points[:, 3])]).astype(np.float32)
        fitted = Square.around(*positions[NUM_LANDMARKS : NUM_LANDMARKS + 2])
        return Estimate(float(presence[0]), landmarks[joints], world[joints], logits, square, fitted)


class _Network:
    """Each call borrows an interpreter, so threads do not wait. It has no thread pool, which a fork would break."""

    def __init__(self, model: bytes) -> None:
        self._model, self._idle = model, SimpleQueue[Any]()

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        try:
            interpreter = self._idle.get_nowait()
        except Empty:
            interpreter = require("ai_edge_litert.interpreter", "video").Interpreter(None, self._model, num_threads=1)
            interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], pixels[None])
        interpreter.invoke()
        outputs = [interpreter.get_tensor(output["index"])[0] for output in interpreter.get_output_details()]
        self._idle.put(interpreter)
        return outputs


def _cut(frame: np.ndarray, square: Square, side: int) -> np.ndarray:
    """The square at this size, black outside the frame. Averaging keeps a large one from aliasing."""
    fine = side * (2 if square.side > 1.5 * side else 1)
    step = square.side / fine
    to_frame = np.column_stack([step * np.eye(2), square.corner + step / 2 - 0.5])
    pixels = cv2.warpAffine(frame, to_frame, (fine, fine), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def _sharpen(points: np.ndarray, heatmaps: np.ndarray) -> np.ndarray:
    """Move each point, given as shares of the square, to the centre of its heatmap's peak if one is near."""
    side = len(heatmaps)
    near = np.arange(-_PEAK_RADIUS, _PEAK_RADIUS + 1)
    cells = np.floor(points * side).astype(int)[:, None] + np.stack(np.meshgrid(near, near), -1).reshape(-1, 2)
    x, y = cells.clip(0, side - 1).transpose(2, 0, 1)
    weights = _sigmoid(heatmaps[y, x, np.arange(len(points))[:, None]]) * ((cells >= 0) & (cells < side)).all(-1)
    peaks = (weights[..., None] * cells).sum(1) / weights.sum(1, keepdims=True).clip(1e-9) / side
    return np.where(weights.max(1, keepdims=True) > 0.5, peaks, points)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
