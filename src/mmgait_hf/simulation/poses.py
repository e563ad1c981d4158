"""Poses as an estimator would give them: COCO's keypoints in 2D, and Human3.6M's joints in 3D."""

import numpy as np

from mmgait_hf.sensors.pose_geometry import to_camera_axes
from mmgait_hf.sensors.skeletons import convert_joints, joint_matrix
from mmgait_hf.simulation.motion import SIDES, Motion
from mmgait_hf.simulation.person import Body

_FOCAL_PIXELS = 800
_IMAGE_CENTRE = (640, 400)
_ERROR_METRES = np.array([0.005] * 5 + [0.01] * 2 + [0.012] * 2 + [0.015] * 2 + [0.014] * 2 + [0.011] * 4)
_ERROR_METRES_3D = np.abs(joint_matrix("coco17", "h36m17")) @ _ERROR_METRES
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


def true_joints(body: Body, motion: Motion) -> np.ndarray:
    """(frames, 17, 3) in Human3.6M's order. The spine, neck and head are the body's own, and bend with it."""
    joints = convert_joints(true_keypoints(body, motion), "coco17", "h36m17")
    joints[:, 7], joints[:, 8] = motion.point("chest"), motion.point("neck")
    joints[:, 10] = motion.point("head", (0.015, 0, 0.13 * body.head))
    return joints


def estimate_2d(keypoints: np.ndarray, hidden: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pixels and confidence. Hidden joints are less sure, and the legs are sometimes swapped."""
    errors = rng.standard_normal((*hidden.shape, 2)) * (_ERROR_METRES * (1 + 1.2 * hidden))[..., None]
    pixels = (keypoints[..., :2] + errors) / keypoints[..., 2:] * _FOCAL_PIXELS + _IMAGE_CENTRE
    confidence = (rng.normal(0.9, 0.04, hidden.shape) - hidden * rng.uniform(0.1, 0.4, hidden.shape)).clip(0.05, 1)
    poses = np.dstack([pixels, confidence]).astype(np.float32)
    swapped = rng.random(len(poses)) < _LEG_SWAP_RATE
    poses[swapped, 13:] = poses[swapped][:, [14, 13, 16, 15]]
    return poses


def estimate_3d(joints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Metres from the pelvis: x right, y down, z away. One camera is unsure of depth and of size."""
    errors = rng.standard_normal(joints.shape) * _ERROR_METRES_3D[:, None] * (1.2, 1.2, 3)
    return to_camera_axes((joints + errors) * rng.normal(1, 0.03))
