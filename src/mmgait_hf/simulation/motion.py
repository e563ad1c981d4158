"""A skeleton that walks. In the walker's own frame x is forward, y left and z up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmgait_hf.simulation import curves
from mmgait_hf.simulation.person import Body, Gait

SIDES = {"left": 1, "right": -1}
_LIMB_BONES = ("thigh", "shank", "foot", "arm", "forearm")
BONES = ("pelvis", "waist", "chest", "neck", "head", *(f"{side} {bone}" for side in SIDES for bone in _LIMB_BONES))
ANKLE_HEIGHT = 0.075
HEEL, TOE = -0.04, 0.15
"""Where the sole touches the ground, in metres ahead of the ankle."""

Point = tuple[float, float, float]
Degrees = np.ndarray | float
_CYCLE = np.linspace(0, 1, 41)
_STANCE_SHARE = 0.56
_MID_SWING = np.linspace(0.68, 0.9, 7)
_TOE_CLEARANCE = 0.006


@dataclass(frozen=True)
class Motion:
    """Where each of `BONES` is in each frame. Its axes carry the person's scale."""

    origins: np.ndarray
    """(frames, bones, 3)"""
    axes: np.ndarray
    """(frames, bones, 3, 3), one axis a column."""

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, frames: slice) -> Self:
        return type(self)(self.origins[frames], self.axes[frames])

    def point(self, bone: str, offset: Point = (0, 0, 0)) -> np.ndarray:
        """The (frames, 3) path of a point fixed to a bone."""
        index = BONES.index(bone)
        return self.origins[:, index] + self.axes[:, index] @ offset

    def moved(self, turn: np.ndarray, shift: np.ndarray) -> Self:
        """The same motion rotated by the matrix ``turn``, then shifted."""
        return type(self)(self.origins @ turn.T + shift, turn @ self.axes)


def rotation(angles: np.ndarray) -> np.ndarray:
    """Matrices for (..., 3) degrees of yaw, pitch and roll. Pitch tips the top forward; roll raises the left side."""
    radians = np.moveaxis(np.radians(angles), -1, 0)
    (cy, cp, cr), (sy, sp, sr) = np.cos(radians), np.sin(radians)
    rows = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.ascontiguousarray(np.moveaxis(np.array(rows), (0, 1), (-2, -1)))


def walk(body: Body, gait: Gait, times: np.ndarray, rng: np.random.Generator) -> Motion:
    """Walk along x on the floor z = 0, passing the origin halfway. The planted foot carries the body forward."""
    drift = 0.015 * np.sin(rng.uniform(1, 2.5) * times + rng.uniform(0, 2 * np.pi))
    phase = rng.random() + gait.strides_per_second / body.scale**0.5 * times + drift
    lift = _knee_lift(body, gait)
    motion = _pose(body, gait, phase, lift)
    forward, sideways = _travel(_soles(body, _pose(body, gait, _CYCLE, lift))).T
    x = np.floor(phase) * forward[-1] + np.interp(phase % 1, _CYCLE, forward)
    y = np.interp(phase % 1, _CYCLE, sideways - _CYCLE * sideways[-1])
    z = -_soles(body, motion)[..., 2].min(axis=1)
    path = np.stack([x - (x[0] + x[-1]) / 2, y - y.mean(), z], axis=-1)
    return Motion(motion.origins + path[:, None], motion.axes)


def _soles(body: Body, motion: Motion) -> np.ndarray:
    """(frames, 4, 3): the left heel and toe, then the right."""
    contacts = [(f"{side} foot", (x * body.feet, 0, -ANKLE_HEIGHT)) for side in SIDES for x in (HEEL, TOE)]
    return np.stack([motion.point(*contact) for contact in contacts], axis=1)


def _knee_lift(body: Body, gait: Gait) -> float:
    """The least extra knee bend with which the swinging foot clears the floor. Scaled curves alone may scuff it."""
    lifts = np.arange(0.0, 24, 2)
    swing = np.concatenate([_MID_SWING, _MID_SWING + 0.5])
    soles = _soles(body, _pose(body, gait, np.tile(swing, len(lifts)), lifts.repeat(len(swing))))
    lowest = soles[..., 2].reshape(len(lifts), 2, -1, 2, 2).min(axis=-1)  # lift, swinging side, phase, foot
    clearance = ((lowest[..., 0] - lowest[..., 1]) * [[1], [-1]]).min(axis=(1, 2))
    return lifts[clearance.clip(max=_TOE_CLEARANCE).argmax()]


def _travel(soles: np.ndarray) -> np.ndarray:
    """The pelvis's path over one cycle: the opposite of how the lowest point of a standing foot moves under it."""
    standing = (_CYCLE[:-1, None] + [0, 0, 0.5, 0.5]) % 1 < _STANCE_SHARE
    heights = soles[1:, :, 2] + soles[:-1, :, 2]
    load = standing * np.exp((heights.min(axis=1, keepdims=True) - heights) / 0.02)
    steps = -(load[..., None] * np.diff(soles[..., :2], axis=0)).sum(1) / load.sum(1, keepdims=True)
    return np.concatenate([np.zeros((1, 2)), steps.cumsum(0)])


def _pose(body: Body, gait: Gait, phase: np.ndarray, lift: Degrees) -> Motion:
    """The skeleton around a pelvis at the origin, ``phase`` strides after the left heel strikes."""
    angles = np.empty((len(phase), len(BONES), 3))
    for bone, turns in _orientations(body, gait, phase, lift).items():
        for axis, degrees in enumerate(turns):
            angles[:, BONES.index(bone), axis] = degrees
    motion = Motion(np.zeros_like(angles), body.scale * rotation(angles))
    for bone, (parent, offset) in _joints(body).items():
        motion.origins[:, BONES.index(bone)] = motion.point(parent, offset)
    return motion


def _joints(body: Body) -> dict[str, tuple[str, Point]]:
    """Where each bone hangs from its parent. Parents come first."""
    joints: dict[str, tuple[str, Point]] = {
        "waist": ("pelvis", (0, 0, 0.1 * body.trunk)),
        "chest": ("waist", (0, 0, 0.17 * body.trunk)),
        "neck": ("chest", (-0.02, 0, 0.265 * body.trunk)),
        "head": ("neck", (0, 0, 0.085 * body.neck**0.6)),
    }
    for side, sign in SIDES.items():
        joints[f"{side} thigh"] = ("pelvis", (0, sign * body.hip_offset, 0))
        joints[f"{side} shank"] = (f"{side} thigh", (0, 0, -body.thigh_length))
        joints[f"{side} foot"] = (f"{side} shank", (0, 0, -body.shank_length))
        joints[f"{side} arm"] = ("chest", (-0.01, sign * body.shoulder_offset, body.shoulder_height))
        joints[f"{side} forearm"] = (f"{side} arm", (0, 0, -body.arm_length))
    return joints


def _orientations(body: Body, gait: Gait, phase: np.ndarray, lift: Degrees) -> dict[str, tuple[Degrees, ...]]:
    """Each bone's yaw, pitch and roll in the walker's frame."""
    stride, sway = np.cos(2 * np.pi * phase), np.sin(2 * np.pi * phase)
    nod = 0.7 * np.cos(4 * np.pi * phase)
    turn = -curves.angle(curves.PELVIS_TURN, phase, gait.pace, gait.pelvis_turn)
    drop = curves.angle(curves.PELVIS_DROP, phase, gait.pace, gait.pelvis_drop)
    twist, rock = gait.trunk_turn * stride, -gait.trunk_rock * sway
    bones: dict[str, tuple[Degrees, ...]] = {
        "pelvis": (turn, gait.lean, drop),
        "waist": ((turn + twist) / 2, gait.lean - gait.stoop / 2 + nod, rock),
        "chest": (twist, gait.lean + gait.stoop + nod, rock + gait.shoulder_tilt),
        "neck": (twist / 2, gait.neck_forward + gait.stoop, gait.head_tilt),
        "head": (twist / 4, gait.head_down - nod, gait.head_tilt),
    }
    tilt = curves.angle(curves.PELVIS_TILT, phase, gait.pace)
    for side, sign in SIDES.items():
        own = phase + (1 - sign) / 4
        hip = curves.angle(curves.HIP_FLEXION, own, gait.pace, gait.hip_range + sign * gait.limp)
        knee = curves.angle(curves.KNEE_FLEXION, own - gait.knee_lag, gait.pace, gait.knee_range) + gait.knee_bias
        ankle = curves.angle(curves.ANKLE_FLEXION, own, gait.pace, gait.ankle_range)
        raised = lift * np.sin(np.pi * ((own % 1 - _STANCE_SHARE) / (1 - _STANCE_SHARE)).clip(0))
        thigh = tilt - hip - gait.hip_bias - gait.knee_bias / 2 - 0.6 * raised
        shank = thigh + np.maximum(knee, -2) + raised
        foot = shank - ankle - gait.knee_bias / 2 + gait.hip_bias - 0.6 * raised
        splay = sign * gait.stance - gait.sway * sway
        bones[f"{side} thigh"] = (0, thigh, splay + sign * gait.bow_legs)
        bones[f"{side} shank"] = (0, shank, splay - sign * gait.bow_legs)
        bones[f"{side} foot"] = (sign * gait.toe_out, foot, 0)

        # An arm is furthest back as the heel on its side strikes, and the forearm trails it.
        swing = gait.arm_swing * (1 + 0.25 * gait.pace) * (1 + sign * gait.arm_asymmetry)
        arm = swing * np.cos(2 * np.pi * (own + 0.02)) - gait.arm_bias
        elbow = np.maximum(gait.elbow_bend - gait.elbow_swing * swing * np.cos(2 * np.pi * (own - 0.03)), 3)
        spread = sign * (gait.arm_spread + 14 * (body.girth - 1) + 2 * body.female)
        bones[f"{side} arm"] = (0, arm, spread)
        bones[f"{side} forearm"] = (-sign * gait.forearm_inward, arm - elbow, spread / 2)
    return bones
