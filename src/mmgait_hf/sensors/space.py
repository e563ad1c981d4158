"""Units and axes. Nothing in a file of coordinates states them, so the user does and the body's height checks it."""

from typing import Literal

import numpy as np

from mmgait_hf.errors import MMGaitError

Units = Literal["m", "dm", "cm", "mm", "ft", "in"]
Axis = Literal["x", "y", "z", "-x", "-y", "-z"]

METRES = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
BODY_HEIGHTS = (0.9, 2.4)


def to_z_up(units: Units, up: Axis) -> np.ndarray:
    """The matrix that turns rows of points into metres with z up. It rotates, so left stays left."""
    sign = -1 if up.startswith("-") else 1
    x, y, z = np.eye(3)
    columns = {"x": (-sign * z, y, sign * x), "y": (x, -sign * z, sign * y), "z": (x, sign * y, sign * z)}[up[-1]]
    return (np.column_stack(columns) * METRES[units]).astype(np.float32)


def implausible(finding: str, units: Units, up: Axis, heights: tuple[float, float] = BODY_HEIGHTS) -> MMGaitError:
    """The error for coordinates that cannot be a person's."""
    return MMGaitError(
        f"Read with --units {units} and --up {up}, {finding}, but a body is {heights[0]} to {heights[1]} m "
        f"tall. State the file's --units ({', '.join(METRES)}) and the axis that points --up (x, y, z, -x, -y, -z)."
    )
