"""A skeleton that walks. In the walker's own frame x is forward, y left and z up."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mmgait_hf.simulation import population
from mmgait_hf.simulation.person import Body, Gait, Posture

SIDES = {"left": 1, "right": -1}
_LIMB_BONES = ("thigh", "shank", "foot", "arm", "forearm")
BONES = ("pelvis", "waist", "chest", "neck", "head", *(f"{side} {bone}" for side in SIDES for bone in _LIMB_BONES))
ANKLE_HEIGHT = 0.085
HEEL, TOE = -0.045, 0.165
"""Where the sole touches the ground, in metres ahead of the ankle."""

Point = tuple[float, float, float]
_SIGNS = np.array([[1], [-1]])
_LIMBS = {bone: [BONES.index(f"{side} {bone}") for side in SIDES] for bone in _LIMB_BONES}
_SAMPLES_PER_STRIDE = 40
_STANCE_SHARE = 0.56
_TOE_CLEARANCE = 0.008
_ARM_AT_REST = 8
_ONE_POCKET, _BOTH_POCKETS, _PHONE = 1.35, 1.6, -1.9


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
    radians = np.radians(angles).T
    (cy, cp, cr), (sy, sp, sr) = np.cos(radians), np.sin(radians)
    columns = [
        [cy * cp, sy * cp, -sp],
        [cy * sp * sr - sy * cr, sy * sp * sr + cy * cr, cp * sr],
        [cy * sp * cr + sy * sr, sy * sp * cr - cy * sr, cp * cr],
    ]
    return np.ascontiguousarray(np.array(columns).T)


def walk(body: Body, gait: Gait, times: np.ndarray, rng: np.random.Generator) -> Motion:
    """Walk along x on the floor z = 0, passing the origin halfway. The planted foot carries the body forward."""
    drift = 0.015 * np.sin(rng.uniform(1, 2.5) * times + rng.uniform(0, 2 * np.pi))
    phase = rng.random() + population.cadence(gait.stride) / body.scale**0.5 * times + drift
    # The feet are followed more finely than any sensor's frame rate, and for a stride at least.
    fine = np.arange(phase[0], max(phase[-1], phase[0] + 1) + 2 / _SAMPLES_PER_STRIDE, 1 / _SAMPLES_PER_STRIDE)
    phases = np.concatenate([phase, fine])
    angles = _orientations(body, gait.posture, population.joint_angles(gait.stride, phases, rng))
    _lift_swinging_foot(angles, _soles(body, _pose(body, angles)), phases)
    motion = _pose(body, angles)
    soles, frames = _soles(body, motion), len(times)
    travel = _travel(soles[frames:], fine)
    x, y = (np.interp(phase, fine, metres) for metres in travel.T)
    path = np.stack([x - (x[0] + x[-1]) / 2, y - y.mean(), -soles[:frames, ..., 2].min(axis=(1, 2))], axis=-1)
    # A lopsided gait would veer off, so the walker turns a little to keep to the line.
    ahead, aside = (travel[_SAMPLES_PER_STRIDE:] - travel[:-_SAMPLES_PER_STRIDE]).mean(0)
    steer = rotation(np.array([-np.degrees(np.arctan2(aside, ahead)), 0, 0]))
    return Motion(motion.origins[:frames] + path[:, None], motion.axes[:frames]).moved(steer, np.zeros(3))


def _soles(body: Body, motion: Motion) -> np.ndarray:
    """(frames, side, heel or toe, 3)"""
    contacts = np.array([[HEEL * body.feet, 0, -ANKLE_HEIGHT], [TOE * body.feet, 0, -ANKLE_HEIGHT]])
    return motion.origins[:, _LIMBS["foot"], None] + contacts @ motion.axes[:, _LIMBS["foot"]].swapaxes(-1, -2)


def _swing(phase: np.ndarray) -> np.ndarray:
    """(frames, side): how far each leg is through its swing, or a negative number while it stands."""
    return ((phase[:, None] + [0, 0.5]) % 1 - _STANCE_SHARE) / (1 - _STANCE_SHARE)


def _lift_swinging_foot(angles: np.ndarray, soles: np.ndarray, phase: np.ndarray) -> None:
    """Bend the leg where the foot would scuff the floor, as it may with one person's angles on another's legs."""
    lowest, weight = soles[..., 2].min(axis=-1), np.sin(np.pi * _swing(phase).clip(0))
    shortfall = (_TOE_CLEARANCE + lowest[:, ::-1] - lowest) * (weight > 0.6)
    # A degree of this bend raises the foot by about 2.5 mm.
    lift = shortfall.max(axis=0).clip(0) / 0.0025 * weight
    for bone, share in (("thigh", -0.6), ("shank", 0.4), ("foot", -0.2)):
        angles[:, _LIMBS[bone], 1] += share * lift


def _travel(soles: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """The pelvis's path: the opposite of how the lowest point of a standing foot moves under it."""
    heights = soles[1:, ..., 2] + soles[:-1, ..., 2]
    load = (_swing(phase[:-1]) < 0)[..., None] * np.exp((heights.min(axis=(1, 2), keepdims=True) - heights) / 0.02)
    steps = -(load[..., None] * np.diff(soles[..., :2], axis=0)).sum((1, 2)) / load.sum((1, 2))[:, None]
    return np.concatenate([np.zeros((1, 2)), steps.cumsum(0)])


def _pose(body: Body, angles: np.ndarray) -> Motion:
    """The skeleton around a pelvis at the origin."""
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
        "head": ("neck", (0, 0, body.neck_length)),
    }
    for side, sign in SIDES.items():
        joints[f"{side} thigh"] = ("pelvis", (0, sign * body.hip_offset, 0))
        joints[f"{side} shank"] = (f"{side} thigh", (0, 0, -body.thigh_length))
        joints[f"{side} foot"] = (f"{side} shank", (0, 0, -body.shank))
        joints[f"{side} arm"] = ("chest", (-0.01, sign * body.shoulder_offset, body.shoulder_height))
        joints[f"{side} forearm"] = (f"{side} arm", (0, 0, -body.arm_length))
    return joints


def _orientations(body: Body, posture: Posture, measured: dict[str, np.ndarray]) -> np.ndarray:
    """(frames, bones, 3): each bone's yaw, pitch and roll in the walker's frame."""
    left = {name: degrees[0] for name, degrees in measured.items()}
    lean, stoop, tilt = left["trunk_pitch"] + posture.lean, posture.stoop, posture.head_tilt
    hunch = left["chest_pitch"] + stoop
    turn, twist = left["pelvis_yaw"], left["chest_yaw"]
    look_down = 15 * (posture.pockets < _PHONE)
    thigh = measured["thigh_pitch"]
    arm, arm_roll, forearm, forearm_roll = _arms(body, posture, measured)
    bones = {
        "pelvis": (turn, left["pelvis_pitch"] + posture.lean, left["pelvis_roll"]),
        "waist": ((turn + twist) / 2, lean - 0.65 * hunch + stoop / 4, left["trunk_roll"]),
        "chest": (twist, hunch + posture.lean, left["chest_roll"]),
        "neck": (twist / 2, posture.neck_forward + stoop + look_down, tilt),
        "head": (twist / 4, posture.head_down + look_down, tilt),
        "thigh": (0, thigh, _SIGNS * measured["thigh_roll"]),
        "shank": (0, thigh + measured["knee"].clip(-4), _SIGNS * measured["shank_roll"]),
        "foot": (_SIGNS * measured["foot_yaw"], measured["foot_pitch"], 0),
        "arm": (0, arm, _SIGNS * arm_roll),
        "forearm": (-_SIGNS * posture.forearm_inward, forearm, _SIGNS * forearm_roll),
    }
    angles = np.empty((len(BONES), 3, len(turn)))
    for bone, turns in bones.items():
        for axis, degrees in enumerate(turns):
            angles[_LIMBS.get(bone) or BONES.index(bone), axis] = degrees
    return angles.transpose(2, 0, 1)


def _arms(body: Body, posture: Posture, measured: dict[str, np.ndarray]) -> np.ndarray:
    """The pitch and roll of the arms, then of the forearms: swinging, unless a habit keeps a hand busy."""
    arm, elbow = measured["arm_pitch"], measured["elbow"] + posture.elbow_bend
    # The arms hang clear of wide hips and waists.
    spread = max(100 * (max(body.hip_breadth, body.waist_breadth) / 2 + 0.022 - body.shoulder_offset), 0)
    arm = posture.arm_swing * (arm - _ARM_AT_REST) + _ARM_AT_REST
    arms = np.array([arm, measured["arm_roll"] + spread, arm - elbow.clip(3), measured["forearm_roll"] + spread])
    if posture.pockets > _ONE_POCKET:
        busy, held = np.s_[:] if posture.pockets > _BOTH_POCKETS else np.s_[1:], (17, 13 + spread, -32, -14)
    elif posture.pockets < _PHONE:
        busy, held = np.s_[1:], (0, 6 + spread, -100, -22)
    else:
        return arms
    arms[:, busy] = 0.12 * arms[:, busy] + 0.88 * np.reshape(held, (4, 1, 1))
    return arms
