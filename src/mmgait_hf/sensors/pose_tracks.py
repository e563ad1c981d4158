"""What a whole track of estimated poses shows and one frame does not: the sides, the bones' lengths, and the steps."""

from itertools import product

import numpy as np

from mmgait_hf.modalities import FRAME_RATE
from mmgait_hf.sensors.blazepose import ANKLES, KNEES, LEGS, TRUNK

_H36M_PARENTS = (0, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15)
_H36M_MIRRORED = [0, 4, 5, 6, 1, 2, 3, 7, 8, 9, 10, 14, 15, 16, 11, 12, 13]
_SWAP_COST = 0.2
"""In trunk lengths of acceleration: the network is right more often than not."""


def find_swapped_legs(landmarks: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """The frames of (frames, 33, 2+) landmarks whose legs to exchange, so that the legs swing most smoothly.

    From the side, the network often takes one leg for the other. Viterbi's algorithm, over pairs of frames.
    """
    points = landmarks[..., :2]
    shoulders, hips = points[:, TRUNK].reshape(-1, 2, 2, 2).mean(2).transpose(1, 0, 2)
    left, right = np.transpose([KNEES, ANKLES])
    apart = (points[:, left] - points[:, right]) / np.median(np.linalg.norm(shoulders - hips, axis=1)).clip(1)
    costs, paths = np.zeros((2, 2)), []  # by whether the last two frames are swapped
    signs = np.array(list(product((1, -1), repeat=3))).reshape(2, 2, 2, 3)
    for index in range(len(apart)):
        totals = np.broadcast_to(costs[..., None] + (0, _SWAP_COST), (2, 2, 2))
        if index >= 2 and ticks[index] - ticks[index - 2] == 2:
            acceleration = np.tensordot(signs * (1, -2, 1), apart[index - 2 : index + 1], 1)
            totals = totals + np.linalg.norm(acceleration, axis=-1).sum(-1)
        costs = totals.min(0)
        paths.append(totals.argmin(0))
    (before, current), swapped = divmod(int(costs.argmin()), 2), []
    for path in reversed(paths):
        swapped.append(current)
        before, current = path[before, current], before
    return np.array(swapped[::-1], bool)


def swap_legs(landmarks: np.ndarray, swapped: np.ndarray) -> np.ndarray:
    exchanged = landmarks.copy()
    exchanged[:, LEGS] = landmarks[:, LEGS[:, ::-1]]
    return np.where(swapped[:, None, None], exchanged, landmarks)


def fix_bone_lengths(poses: np.ndarray) -> np.ndarray:
    """Give each bone of (frames, 17, 3) Human3.6M poses its median length over time and both sides."""
    bones = poses - poses[:, _H36M_PARENTS]
    lengths = np.linalg.norm(bones, axis=-1, keepdims=True)
    bones *= np.median(np.concatenate([lengths, lengths[:, _H36M_MIRRORED]]), axis=0) / lengths.clip(1e-6)
    fixed = poses.copy()
    for joint, parent in enumerate(_H36M_PARENTS):
        fixed[:, joint] = fixed[:, parent] + bones[:, joint]
    return fixed


def stride_lengths(world: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """For each frame of (frames, 33, 3) landmarks, the metres by which the feet pass each other around then."""
    apart = world[:, ANKLES[0]] - world[:, ANKLES[1]]
    is_near = np.abs(ticks[:, None] - ticks) <= FRAME_RATE // 2
    reach = np.linalg.norm(apart[:, None] - apart, axis=-1) * is_near
    return np.sort(reach, axis=1)[:, -min(2, len(ticks))]
