"""COCO-17 keypoints as a pose estimator would give them."""

import numpy as np

from mmgait_hf.sensors.heatmap import HIPS
from mmgait_hf.simulation.motion import SIDES, Motion
from mmgait_hf.simulation.person import Body

_FOCAL_PIXELS = 800
_IMAGE_CENTRE = (640, 400)
_ERROR_METRES = np.array([0.005] * 5 + [0.01] * 2 + [0.012] * 2 + [0.015] * 2 + [0.014] * 2 + [0.011] * 4)
_LEG_SWAP_RATE = 0.02


def true_keypoints(body: Body, motion: Motion) -> np.ndarray:
    """(frames, 17, 3): the nose, then left and right eyes, ears, shoulders, elbows, wrists, hips, knees and ankles."""
    k = body.head
    sides = [
        [
            motion.point("head", (0.09 * k, sign * 0.032 * k, 0.07 * k)),
            motion.point("head", (0.01, sign * 0.074 * k, 0.055 * k)),
            motion.point(f"{side} arm"),
            motion.point(f"{side} forearm"),
            motion.point(f"{side} forearm", (0, 0, -body.forearm_length)),
            *(motion.point(f"{side} {bone}") for bone in ("thigh", "shank", "foot")),
        ]
        for side, sign in SIDES.items()
    ]
    pairs = [point for pair in zip(*sides, strict=True) for point in pair]
    return np.stack([motion.point("head", (0.12 * k, 0, 0.04 * k)), *pairs], axis=1)


def estimate_2d(keypoints: np.ndarray, hidden: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pixels and confidence. Hidden joints are less sure, and the legs are sometimes swapped."""
    errors = rng.standard_normal((*hidden.shape, 2)) * (_ERROR_METRES * (1 + 1.2 * hidden))[..., None]
    pixels = (keypoints[..., :2] + errors) / keypoints[..., 2:] * _FOCAL_PIXELS + _IMAGE_CENTRE
    confidence = (rng.normal(0.9, 0.04, hidden.shape) - hidden * rng.uniform(0.1, 0.4, hidden.shape)).clip(0.05, 1)
    poses = np.dstack([pixels, confidence]).astype(np.float32)
    swapped = rng.random(len(poses)) < _LEG_SWAP_RATE
    poses[swapped, 13:] = poses[swapped][:, [14, 13, 16, 15]]
    return poses


def estimate_3d(keypoints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Metres from the middle of the hips: x right, y down, z away. One camera is unsure of depth and of size."""
    errors = rng.standard_normal(keypoints.shape) * _ERROR_METRES[:, None] * (1.2, 1.2, 3)
    poses = (keypoints + errors) * rng.normal(1, 0.03)
    return (poses - poses[:, HIPS].mean(1, keepdims=True)).astype(np.float32)
