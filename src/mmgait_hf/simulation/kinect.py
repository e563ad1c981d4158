"""The skeleton of a Kinect v1, as `mmgait extract --sensor pose3d` gives it: noisy, but of the person's true size."""

import numpy as np

from mmgait_hf.sensors.pose_geometry import to_camera_axes
from mmgait_hf.simulation.motion import BONES, Motion, rotation
from mmgait_hf.simulation.noise import drift, log_uniform
from mmgait_hf.simulation.poses import PARENTS, join_bones, swap_legs, true_joints
from mmgait_hf.simulation.scene import LEVEL_AXES, Scene, Viewpoint

_RIGHT_LEG, _LEFT_LEG, _LEFT_ARM, _RIGHT_ARM = [1, 2, 3], [4, 5, 6], [11, 12, 13], [14, 15, 16]
_MIRRORED = [0, *_LEFT_LEG, *_RIGHT_LEG, 7, 8, 9, 10, *_RIGHT_ARM, *_LEFT_ARM]
_PARTS = np.array([0, 1, 2, 3, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 7, 8, 9])
"""For each joint, the bone that ends there: none, hip, thigh, shank, waist, trunk, head, shoulder, arm, forearm."""
# The standard deviation of each bone's length, as a share of it.
_BETWEEN_PEOPLE = np.array([0, 0.08, 0.05, 0.015, 0.05, 0.055, 0.05, 0.05, 0.04, 0.03])
_BETWEEN_WALKS = np.array([0, 0.055, 0.012, 0.007, 0.025, 0.018, 0.018, 0.045, 0.02, 0.013])
_BETWEEN_FRAMES = np.array([0, 0.22, 0.06, 0.08, 0.09, 0.09, 0.06, 0.08, 0.06, 0.07])
_BELT_SLIDE = np.array([0, 0, 0.014, 0, -0.014, -0.018, 0, 0, 0, 0])
"""What the thighs gain when the belt is found higher up, the trunk loses."""
_JITTER_METRES = np.array([0, 0.005, 0.02, 0.02, 0.003, 0.012, 0.003, 0.008, 0.012, 0.012])
_FOLLOWING_SHARE = 0.6


def track(scene: Scene, viewpoint: Viewpoint, rng: np.random.Generator) -> np.ndarray:
    """A fixed sensor, or one that turns to watch from the side while the person walks to and fro around it."""
    motion = viewpoint.motion.moved(LEVEL_AXES @ viewpoint.axes.T, np.zeros(3))
    joints, frames, second = _joints(scene, motion), len(motion), scene.stage.frame_rate
    forward = motion.axes[:, [BONES.index("pelvis"), BONES.index("chest")], :, 0].mean((0, 1))
    heading = np.full(frames, np.degrees(np.arctan2(forward[0], -forward[2])))
    bones = _turned(joints - joints[:, PARENTS], -heading)
    if rng.random() < _FOLLOWING_SHARE:
        is_returning = np.arange(frames) >= rng.integers(2 * frames)
        heading = rng.choice((-1, 1)) * np.where(is_returning, -1, 1) * (84 + 9 * drift((frames,), 2 * second, rng))
    elif abs(heading[0]) > 110:  # it takes everybody to face it
        bones, heading = bones[:, _MIRRORED], heading - np.copysign(180, heading)
        bones = _turned(bones, np.full(frames, 180))

    # From the side it cannot see the far half. It turns the trunk towards itself, and guesses the far arm.
    side = np.sin(np.radians(heading))
    trunk_turn = -side * (rng.normal(36, 6) + 9 * drift((frames,), 0.5 * second, rng))
    bones[:, [1, 4, 11, 14]] = _turned(bones[:, [1, 4, 11, 14]], trunk_turn)
    bones[:, 8, 0] += 0.03 * side
    for arm, hidden in ((_LEFT_ARM[1:], side.clip(0) ** 2), (_RIGHT_ARM[1:], side.clip(max=0) ** 2)):
        usual = bones[:, arm].mean(0)
        guess = usual + 0.06 * (rng.normal(0, 0.6, usual.shape) + drift((frames, *usual.shape), 0.6 * second, rng))
        guess *= np.linalg.norm(usual, axis=-1, keepdims=True) / np.linalg.norm(guess, axis=-1, keepdims=True)
        bones[:, arm] += 0.85 * hidden[:, None, None] * (guess - bones[:, arm])

    level = log_uniform(0.6, 1.3, rng) * (0.5 + 0.5 * np.abs(side))[:, None]
    # Where it puts the joints depends on the shape of the body, so a part of its error stays with the person.
    stretch = _BETWEEN_PEOPLE * scene.person_rng("kinect").standard_normal(10).clip(-2.5, 2.5)
    misfit = _BETWEEN_WALKS * rng.standard_normal(10) + _BELT_SLIDE * rng.normal() + rng.normal(0, 0.006)
    stretch = (stretch + misfit * rng.lognormal(0, 0.45))[_PARTS]
    stretch = stretch + level * _BETWEEN_FRAMES[_PARTS] * drift((frames, 17), 0.28 * second, rng)
    bones *= np.exp(stretch)[..., None]
    bones += (level * _JITTER_METRES[_PARTS])[..., None] * drift(bones.shape, 0.1 * second, rng)
    joints = join_bones(bones)
    swap_legs(joints, _RIGHT_LEG[1:], _LEFT_LEG[1:], rng.uniform(0, 0.1) * np.abs(side).mean(), rng)
    joints = _turned(joints, heading) @ rotation(rng.normal(0, (1, 0, 3))).T
    # Its own axes have y up. Turned to y down, they have z towards the sensor; other software keeps z away.
    return to_camera_axes(joints * ((-1, 1, -1) if rng.random() < 0.75 else 1))


def _joints(scene: Scene, motion: Motion) -> np.ndarray:
    """Its pelvis is at the belt, with narrow hips and the spine close by, and its neck is well above the shoulders."""
    body = scene.person.body
    joints = true_joints(body, motion)
    width = 0.6 * body.hip_offset
    places = {0: (0, 0, 0.09), 1: (0, -width, 0.04), 4: (0, width, 0.04), 7: (-0.03, 0, 0.165)}
    for joint, place in places.items():
        joints[:, joint] = motion.point("pelvis", place)
    joints[:, 8] = motion.point("neck", (0, 0, 0.04))
    joints[:, 10] = motion.point("head", (0.02, 0, 0.13 * body.head))
    joints[:, 9] = (joints[:, 8] + joints[:, 10]) / 2
    for side, (_, knee, ankle), (shoulder, elbow, _) in (
        ("left", _LEFT_LEG, _LEFT_ARM),
        ("right", _RIGHT_LEG, _RIGHT_ARM),
    ):
        joints[:, knee] = motion.point(f"{side} shank", (-0.025, 0, -0.045))
        joints[:, ankle] = motion.point(f"{side} foot", (-0.01, 0, -0.028))
        joints[:, shoulder] = motion.point(f"{side} arm", (0, 0, -0.015))
        joints[:, elbow] = motion.point(f"{side} forearm", (0, 0, -0.008))
    joints[:, [11, 14]] += 0.04 * (joints[:, [14, 11]] - joints[:, [11, 14]])
    return joints


def _turned(vectors: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Turn each frame about the vertical, so that a person who faced the sensor has this heading."""
    return vectors @ rotation(np.outer(degrees, (0, 1, 0)))
