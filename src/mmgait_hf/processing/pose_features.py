"""What pose models derive from joint positions. Points are (frames, 17, 2), and so are most results."""

import numpy as np
import torch
from torch import Tensor

from mmgait_hf.processing.packed import Packed, count_around, to_device
from mmgait_hf.processing.skeleton import COCO, HEADLESS_BODY, NOSE, PARENTS, JointGraph

VELOCITY_REACH = 2
"""How many later frames a frame's velocities read."""

# The two neighbours of each joint below the head. A shoulder's inner one is its hip; a wrist or ankle has no outer one.
_INNER = np.array([11, 12, *PARENTS[7:]])
_OUTER = np.array([7, 8, 9, 10, 9, 10, 13, 14, 15, 16, 15, 16])
_IS_TIP = np.equal(_OUTER, HEADLESS_BODY)


def take_joints(values: Tensor, joints: np.ndarray) -> Tensor:
    return values.index_select(1, to_device(joints, values.device))


def swap_sides(poses: Packed, graph: JointGraph = COCO) -> Packed:
    return poses.with_values(take_joints(poses.values, graph.other_side))


def reverse_time(poses: Packed) -> Packed:
    before, after = count_around(poses)
    return poses.with_values(poses.values[torch.arange(before.shape[0], device=before.device) - before + after])


def from_nose(points: Tensor) -> Tensor:
    return points - points[:, NOSE, None]


def bones(points: Tensor, graph: JointGraph = COCO) -> Tensor:
    return points - take_joints(points, graph.parents)


def velocities(points: Tensor, lengths: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """The moves over the next frame and over the next two. Both are zero in a walk's last two frames."""
    _, remaining = count_around(Packed(points, lengths))
    moving = remaining[:, None, None] >= VELOCITY_REACH
    one_step, two_steps = (torch.where(moving, points.roll(-step, 0) - points, 0) for step in (1, 2))
    return one_step, two_steps


def inclinations(vectors: Tensor, slack: float = 1e-4) -> Tensor:
    """``acos(y / (length + slack))``, as an arctangent, which stays exact for upright bones: (frames, 17, 1)."""
    x, y = vectors.split(1, -1)
    return torch.atan2(torch.hypot(x, (slack * (2 * torch.hypot(x, y) + slack)).sqrt()), y)


def bends(points: Tensor) -> Tensor:
    """How far each joint below the head is from straight, in radians: (frames, 12, 1).

    Wrists and ankles are measured against the vertical. A bone of no length gives pi, and an all-zero frame 0.
    """
    centres = points[:, HEADLESS_BODY[0] :]
    x, y = (take_joints(points, _INNER) - centres).unbind(-1)
    other_x, other_y = (take_joints(points, _OUTER) - centres).unbind(-1)
    other_y = torch.where(to_device(_IS_TIP, points.device), y, other_y)
    cross, dot = (x * other_y - y * other_x).abs(), x * other_x + y * other_y
    # Without the `where`, a dot product of -0.0 would count as a straight joint.
    angles = torch.pi - torch.atan2(cross, torch.where(dot == 0, 0, dot))
    return (angles * points.flatten(1).any(1, keepdim=True))[..., None]
