"""A made-up walker in any skeleton. The joint orders are written here from their makers' lists, not read from ours."""

import numpy as np


def sided(parts, sides="LR"):
    return " ".join(side + part for part in parts.split() for side in sides) + " "


def limb(parts, sides):
    return "".join(sided(parts, side) for side in sides)


COCO = "nose " + sided("eye ear shoulder elbow wrist hip knee ankle")
_OPENPOSE_ARMS = "nose neck " + limb("shoulder elbow wrist", "RL")
_OPENPOSE_REST = limb("hip knee ankle", "RL") + sided("eye ear", "RL")
_KINECT_LIMBS = limb("shoulder elbow wrist hand", "LR") + limb("hip knee ankle toe", "LR")
ORDERS = {
    name: joints.split()
    for name, joints in {
        "coco17": COCO,
        "h36m17": f"pelvis {limb('hip knee ankle', 'RL')} spine neck nose head {limb('shoulder elbow wrist', 'LR')}",
        "openpose18": _OPENPOSE_ARMS + _OPENPOSE_REST,
        "openpose25": _OPENPOSE_ARMS + "pelvis " + _OPENPOSE_REST + limb("toe toe ankle", "LR"),
        "mediapipe33": "nose chin Leye chin chin Reye chin Lear Rear chin chin "
        + sided("shoulder elbow wrist hand hand hand hip knee ankle ankle toe"),
        "halpe26": COCO + "head neck pelvis " + sided("toe toe ankle"),
        "halpe136": COCO + "head neck pelvis " + sided("toe toe ankle") + "chin " * 68 + limb("hand " * 21, "LR"),
        "wholebody133": COCO + limb("toe toe ankle", "LR") + "chin " * 68 + limb("hand " * 21, "LR"),
        "kinect20": "pelvis spine neck head " + _KINECT_LIMBS,
        "kinect25": "pelvis spine chin head " + _KINECT_LIMBS + "neck " + limb("hand hand", "LR"),
        "kinect32": "pelvis spine chest neck "
        + limb("collar shoulder elbow wrist hand hand hand", "LR")
        + limb("hip knee ankle toe", "LR")
        + "head nose "
        + limb("eye ear", "LR"),
    }.items()
}


def walker(skeleton="coco17", frames=14, seed=0, rate=10):
    """(frames, joints, 3) metres with x right, y down and z away. The seed picks size, heading and phase."""
    rng = np.random.default_rng(seed)
    size, heading, phase = rng.uniform(0.85, 1.1), rng.uniform(0, 2 * np.pi), rng.uniform(0, 2 * np.pi)
    seconds = np.arange(frames) / rate
    swing = np.sin(2 * np.pi * seconds / 1.1 + phase)
    trunk = {"pelvis": 0.92, "spine": 1.1, "chest": 1.3, "neck": 1.45, "chin": 1.55, "nose": 1.62, "head": 1.7}
    joints = {name: (0.1 * (name == "nose") + 0 * swing, 0, height) for name, height in trunk.items()}
    for side, sign in (("L", 1), ("R", -1)):  # forward, forward by the swing, left, up
        for part, (forward, swung, left, up) in {
            "eye": (0.08, 0, 0.03, 1.66),
            "ear": (0, 0, 0.07, 1.64),
            "collar": (0, 0, 0.05, 1.43),
            "shoulder": (0, 0, 0.18, 1.42),
            "elbow": (0, -0.12, 0.22, 1.14),
            "wrist": (0.05, -0.24, 0.23, 0.9),
            "hand": (0.06, -0.27, 0.23, 0.82),
            "hip": (0, 0, 0.1, 0.92),
            "knee": (0.04, 0.18, 0.1, 0.5),
            "ankle": (0, 0.32, 0.1, 0.07),
            "toe": (0.15, 0.32, 0.1, 0.02),
        }.items():
            joints[side + part] = (forward + sign * swung * swing, sign * left, up)
    body = np.stack([np.stack(np.broadcast_arrays(*joints[name]), -1) for name in ORDERS[skeleton]], 1) * size
    body[..., 0] += 1.1 * seconds[:, None]
    cos, sin = np.cos(heading), np.sin(heading)
    return (body @ [[cos, 0, sin], [-sin, 0, cos], [0, -1, 0]] + (0.1, 1, 6)).astype(np.float32)


def pixels(skeleton="coco17", **walk):
    """The walker in a picture of 1920 by 1080, with a confidence."""
    metres = walker(skeleton, **walk)
    picture = metres[..., :2] / metres[..., 2:] * 1500 + (960, 540)
    return np.dstack([picture, np.full(picture.shape[:2], 0.75)]).astype(np.float32)
