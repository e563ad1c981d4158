"""Poses as estimators give them from one picture: COCO's keypoints in 2D, and Human3.6M's joints in 3D."""

from typing import NamedTuple

import numpy as np

from mmgait_hf.modalities import H36M_CHAINS
from mmgait_hf.sensors.pose_geometry import to_camera_axes
from mmgait_hf.sensors.pose_tracks import fix_bone_lengths
from mmgait_hf.sensors.skeletons import convert_joints, joint_matrix
from mmgait_hf.simulation.motion import BONES, SIDES, Motion, rotation
from mmgait_hf.simulation.noise import drift, log_uniform
from mmgait_hf.simulation.person import Body
from mmgait_hf.simulation.scene import Scene, Viewpoint

_FOCAL_PIXELS = 800
_IMAGE_CENTRE = np.array([640, 400])
_PAIRS = np.array([0, *np.arange(1, 9).repeat(2)])
"""For each keypoint, its place among nose, eyes, ears, shoulders, elbows, wrists, hips, knees and ankles."""
_SIDES = np.array([0, *[1, -1] * 8])
_ERROR_METRES = np.array([0.005, 0.005, 0.005, 0.01, 0.012, 0.015, 0.014, 0.011, 0.011])[_PAIRS]
_ERROR_METRES_3D = np.abs(joint_matrix("coco17", "h36m17")) @ _ERROR_METRES
_HIDDEN_FROM_THE_SIDE = np.array([0, 0.8, 1, 0.5, 1, 0.9, 0.4, 0.35, 0.2])[_PAIRS]
_HIDDEN_FROM_BEHIND = np.array([1, 1, 0.2, 0, 0.1, 0.4, 0, 0, 0])[_PAIRS]
_PARENT = {joint: chain[place] for chain in H36M_CHAINS for place, joint in enumerate(chain[1:])}
PARENTS = np.array([_PARENT.get(joint, joint) for joint in range(17)])
_USUAL_BONES = np.array([0, *[0.1, 0.39, 0.37] * 2, 0.24, 0.24, 0.22, 0.04, *[0.16, 0.26, 0.22] * 2])
"""Metres. BlazePose gives nearly this skeleton to everybody."""


class Estimator(NamedTuple):
    """The habits of one 2D pose estimator. Tuples go from the nose to the ankles."""

    confidence: tuple[float, ...]
    hidden_confidence: tuple[float, ...]
    confidence_spread: float
    leg_swap_rate: float
    drops_hidden: bool = False
    raised: tuple[float, ...] = (0,) * 9
    """Metres by which it puts each joint too high."""


TOP_DOWN = Estimator((0.9,) * 9, (0.65,) * 9, confidence_spread=0.04, leg_swap_rate=0.02)
BLAZEPOSE = Estimator(
    confidence=(0.995, 0.995, 0.995, 0.995, 0.96, 0.94, 0.995, 0.95, 0.96),
    hidden_confidence=(0.98, 0.98, 0.98, 0.98, 0.05, 0, 0.99, 0.1, 0.3),
    confidence_spread=0.02,
    leg_swap_rate=0.05,
    raised=(0.035, 0.04, 0.035, 0.035, 0.02, 0.025, -0.05, -0.01, 0),
)
OPENPOSE = Estimator(
    confidence=(0.85, 0.85, 0.8, 0.8, 0.82, 0.82, 0.63, 0.82, 0.78),
    hidden_confidence=(0.3, 0.3, 0.3, 0.7, 0.5, 0.5, 0.55, 0.7, 0.6),
    confidence_spread=0.07,
    leg_swap_rate=0.06,
    drops_hidden=True,
)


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


def estimate_2d(scene: Scene, motion: Motion, rng: np.random.Generator) -> np.ndarray:
    """Pixels and confidence. Hidden joints are less sure, or have confidence 0, and the legs are sometimes swapped."""
    keypoints, hidden = true_keypoints(scene.person.body, motion), _hidden(motion)
    estimator, jitter, offset, zoom = TOP_DOWN, 1.0, 0.3, 1.0
    if scene.stage.is_varied:
        estimator = (TOP_DOWN, BLAZEPOSE, BLAZEPOSE, OPENPOSE)[rng.integers(4)]
        jitter, offset, zoom = log_uniform(0.6, 1.8, rng), 0.8, log_uniform(0.2, 3, rng)
    # Each estimator has its own idea of where a joint is: higher or lower, and nearer the middle or farther out.
    outward, upward = rng.normal(0, offset, (2, 9))[:, _PAIRS] * _ERROR_METRES
    offsets = np.stack([np.zeros(17), _SIDES * outward, upward + np.take(estimator.raised, _PAIRS)], axis=-1)
    keypoints = keypoints + offsets @ motion.axes[:, BONES.index("chest")].swapaxes(1, 2)
    errors = drift((*hidden.shape, 2), 0.1 * scene.stage.frame_rate, rng)
    errors *= (jitter * _ERROR_METRES * (1 + 1.5 * hidden))[..., None]
    pixels = zoom * ((keypoints[..., :2] + errors) / keypoints[..., 2:] * _FOCAL_PIXELS + _IMAGE_CENTRE)

    doubt = (hidden * (1 + 0.2 * drift(hidden.shape, 0.3 * scene.stage.frame_rate, rng))).clip(0, 1)
    confidence = (1 - doubt) * np.take(estimator.confidence, _PAIRS) + doubt * np.take(
        estimator.hidden_confidence, _PAIRS
    )
    confidence = rng.normal(confidence, estimator.confidence_spread).clip(0.02, 1)
    poses = np.dstack([pixels, confidence]).astype(np.float32)
    if estimator.drops_hidden:
        poses[(doubt > rng.uniform(0.7, 1)) | (rng.random(doubt.shape) < 0.005), 2] = 0
    swap_legs(poses, [13, 15], [14, 16], estimator.leg_swap_rate, rng)
    return poses


def estimate_3d(scene: Scene, viewpoint: Viewpoint, rng: np.random.Generator) -> np.ndarray:
    """Metres from the pelvis: x right, y down, z away. One camera is unsure of depth and of size."""
    joints = true_joints(scene.person.body, viewpoint.motion)
    errors = rng.standard_normal(joints.shape) * _ERROR_METRES_3D[:, None] * (1.2, 1.2, 3)
    return to_camera_axes((joints + errors) * rng.normal(1, 0.03))


def estimate_3d_without_size(scene: Scene, viewpoint: Viewpoint, rng: np.random.Generator) -> np.ndarray:
    """As `mmgait extract` gets it from BlazePose: of one size, with wrong depths, and leaning towards the camera."""
    motion = viewpoint.motion
    keypoints = true_keypoints(scene.person.body, motion)
    errors = drift(keypoints.shape, 0.15 * scene.stage.frame_rate, rng) * log_uniform(0.7, 1.6, rng)
    errors *= (_ERROR_METRES * (1 + 1.5 * _hidden(motion)))[..., None] * (1, 1, 2)
    errors[:, :5] = errors[:, :1] + 0.04 * motion.axes[:, None, BONES.index("head"), :, 0]  # the face juts out as one
    errors[:, 13:, 2] *= 2
    joints = convert_joints(keypoints + errors, "coco17", "h36m17")
    swap_legs(joints, [2, 3], [5, 6], rng.uniform(0, 0.15), rng)
    bones = (joints - joints[:, PARENTS]) * (1, 1, rng.uniform(0.7, 1.15))
    lengths = np.linalg.norm(bones, axis=-1).mean(0)
    own = lengths * _USUAL_BONES.sum() / lengths.sum()
    wanted = (0.6 * _USUAL_BONES + 0.4 * own) * rng.normal(1, 0.025, 17)
    # The network sees a crop, so its axes follow the line of sight.
    bearing = np.degrees(np.arctan2(joints[:, 0, 0], joints[:, 0, 2]))
    lean = rng.normal(7, 3.5) + 1.5 * drift(bearing.shape, 0.5 * scene.stage.frame_rate, rng)
    turn = rotation(np.stack([0 * lean, 0 * lean, lean], -1)) @ rotation(np.outer(bearing, (0, -1, 0)))
    bones = bones * (wanted / lengths.clip(1e-6))[:, None] @ turn.swapaxes(1, 2)
    bones[:, [1, 4, 11, 14], 1] *= 0.4  # hips and shoulders stay nearly level
    return to_camera_axes(fix_bone_lengths(join_bones(bones)))


def join_bones(bones: np.ndarray) -> np.ndarray:
    """Human3.6M's joints, from the (frames, 17, 3) step to each from its parent."""
    joints = bones.copy()
    for joint in range(1, len(PARENTS)):
        joints[:, joint] += joints[:, PARENTS[joint]]
    return joints


def swap_legs(poses: np.ndarray, one: list[int], other: list[int], rate: float, rng: np.random.Generator) -> None:
    """Exchange these joints in a share of the frames."""
    swapped = np.flatnonzero(rng.random(len(poses)) < rate)[:, None]
    poses[swapped, one + other] = poses[swapped, other + one]


def _hidden(motion: Motion) -> np.ndarray:
    """(frames, 17) from 0 to 1: how much of the body is between the camera and each keypoint."""
    chest = BONES.index("chest")
    sight, axes = motion.origins[:, chest], motion.axes[:, chest]
    cosines = (sight[:, None] @ axes)[:, 0] / np.linalg.norm(sight, axis=1)[:, None] / np.linalg.norm(axes, axis=1)
    from_behind, from_the_side = cosines[:, :1].clip(0), (cosines[:, 1:2] * _SIDES).clip(0)
    return np.maximum(from_behind * _HIDDEN_FROM_BEHIND, from_the_side**2 * _HIDDEN_FROM_THE_SIDE)
