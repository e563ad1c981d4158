"""The skeletons of pose models: which joints belong together, and how far apart they are. Bare names are COCO's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmgait_hf.modalities import H36M_CHAINS, NUM_JOINTS

Joints = tuple[int, ...]

NOSE = 0
HEAD: Joints = (0, 1, 2, 3, 4)
SHOULDERS = [5, 6]
LEFT_ARM, RIGHT_ARM = (5, 7, 9), (6, 8, 10)
LEFT_LEG, RIGHT_LEG = (11, 13, 15), (12, 14, 16)
ARMS, LEGS = LEFT_ARM + RIGHT_ARM, LEFT_LEG + RIGHT_LEG
WHOLE_BODY: Joints = tuple(range(NUM_JOINTS))
HEADLESS_BODY = WHOLE_BODY[len(HEAD) :]

OTHER_SIDE = np.array([NOSE, *(joint + 1 if joint % 2 else joint - 1 for joint in WHOLE_BODY[1:])])
"""Each joint's counterpart: left ones are odd, and right ones follow them."""
PARENTS = np.array([5, 0, 0, 1, 2, 0, 0, 5, 6, 7, 8, 5, 6, 11, 12, 13, 14])
"""Where each joint's bone starts. The nose has no parent, and by convention takes the left shoulder."""

_CHAINS = (
    (NOSE, 1, 3, *LEFT_ARM),
    (NOSE, 2, 4, *RIGHT_ARM),
    (LEFT_ARM[0], *LEFT_LEG),
    (RIGHT_ARM[0], *RIGHT_LEG),
    (LEFT_ARM[0], RIGHT_ARM[0]),
    (LEFT_LEG[0], RIGHT_LEG[0]),
)


class JointGraph(NamedTuple):
    """What bones, mirroring and normalisation need to know of a joint order."""

    shoulders: list[int]
    other_side: np.ndarray
    parents: np.ndarray
    chains: tuple[Joints, ...]
    hips: list[int]
    ankles: list[int]
    """Left, then right, as for the shoulders and hips."""


COCO = JointGraph(SHOULDERS, OTHER_SIDE, PARENTS, _CHAINS, hips=[11, 12], ankles=[15, 16])
H36M = JointGraph(
    shoulders=[11, 14],
    other_side=np.array([0, 4, 5, 6, 1, 2, 3, 7, 8, 9, 10, 14, 15, 16, 11, 12, 13]),
    parents=np.array([0, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15]),
    chains=H36M_CHAINS,
    hips=[4, 1],
    ankles=[6, 3],
)


def adjacency(max_hops: int, joints: Joints = WHOLE_BODY, graph: JointGraph = COCO) -> np.ndarray:
    """``[hops, source, target]``: the joints at each distance, weighted so that a target's sources add up to 1."""
    links = np.eye(NUM_JOINTS, dtype=bool)
    for chain in graph.chains:
        links[chain[:-1], chain[1:]] = links[chain[1:], chain[:-1]] = True
    links = links[np.ix_(joints, joints)]
    within = np.stack([np.linalg.matrix_power(links, hops) for hops in range(max_hops + 1)]).astype(np.float32)
    return np.diff(within, axis=0, prepend=np.float32(0)) / within[-1].sum(0)


def membership(parts: Sequence[Joints], joints: Joints = WHOLE_BODY) -> np.ndarray:
    """``[part, joint]``: whether each of ``joints`` is in each part."""
    return np.array([np.isin(joints, part) for part in parts])
