"""Point clouds: points that are nobody's, a body's size, and the axis along which it stands."""

from collections.abc import Sequence

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Stream
from mmgait_hf.sensors.space import METRES, Units

SAMPLED_FRAMES = 16
SHAPE_POINTS = 8
"""A frame with fewer says nothing about a body's shape."""
ADULT_SPANS = (0.8, 1.9)
"""What `body_spans` gives for a grown person's height, in metres. No two units overlap in this range."""
SLIM = 0.6
"""A walker is no wider than this share of their height."""

# A radar sees part of a body, coarsely and among ghosts, so its limits are wider. All are in metres.
STRAY_DISTANCE = {"lidar_pcd": 3.0, "radar_pcd": 10.0}
HEIGHTS = {"lidar_pcd": (0.5, 2.6), "radar_pcd": (0.0, 2.8)}
LONGEST_SIDES = {"lidar_pcd": (0.02, 6.0), "radar_pcd": (0.02, 12.0)}
FARTHEST = 10_000.0
"""Beyond it float32, which models read, no longer holds millimetres."""

_LARGEST = float(np.finfo(np.float32).max)


def check_clouds(stream: Stream, clouds: list[np.ndarray]) -> tuple[list[np.ndarray], list[str]]:
    """One (N, 3 or more) float array a frame, as one person in metres with z up. Frames may be empty, and all stay."""
    clouds, changes = drop_invalid_points(clouds)
    if not any(map(len, clouds)):
        raise MMGaitError(f"got {len(clouds)} frames without any point that is a finite number")
    near = _drop_strays(clouds, STRAY_DISTANCE[stream.name])
    # If many points are far off, they are no strays: the unit is wrong, or this is a whole scene.
    if near is not clouds and sum(map(len, near)) >= 2 / 3 * sum(map(len, clouds)) and not _misfit(stream, near):
        return near, [*changes, f"stray points dropped, over {STRAY_DISTANCE[stream.name]:g} m from the body"]
    if misfit := _misfit(stream, clouds):
        raise MMGaitError(misfit)
    return clouds, changes


def drop_invalid_points(clouds: list[np.ndarray]) -> tuple[list[np.ndarray], list[str]]:
    """Sensors mark a missing echo with NaN or with the origin, and arrays are padded with those, -1 or -999."""
    points = np.concatenate([cloud[:, :3] for cloud in clouds])
    if np.abs(points).max(initial=0) <= _LARGEST and not _is_padding(points).any():
        return clouds, []
    valid = [cloud[(np.abs(cloud[:, :3]) <= _LARGEST).all(1) & ~_is_padding(cloud)] for cloud in clouds]
    return valid, ["points dropped that are NaN, infinite or padding, such as 0, 0, 0"]


def body_spans(clouds: Sequence[np.ndarray]) -> np.ndarray | None:
    """The extent of the points about their frames' middles in x, y and z, or ``None`` if no frame has two."""
    frames = [cloud[:, :3].astype(np.float64) for cloud in _sample(clouds)]
    if not frames:
        return None
    offsets = np.concatenate([frame - _middle(frame) for frame in frames])
    low, lower, upper, high = np.percentile(offsets, (5, 25, 75, 95), axis=0)
    # A body is about twice as long as its middle half. A radar's ghosts reach much farther.
    return np.minimum(high - low, 2.2 * (upper - lower))


def likely_units(spans: np.ndarray) -> Units | None:
    """The unit in which these spans are a grown person's, whichever axis they stand along."""
    _, width, height = np.sort(spans)
    fitting = (units for units, metres in METRES.items() if ADULT_SPANS[0] <= height * metres <= ADULT_SPANS[1])
    return next(fitting, None) if width <= SLIM * height else None  # type: ignore[arg-type]


def _is_padding(points: np.ndarray) -> np.ndarray:
    x, y, z = points.T[:3]
    return (x == y) & (y == z) & (x <= 0) & (x == np.rint(x))


def _misfit(stream: Stream, clouds: list[np.ndarray]) -> str | None:
    """Why the points cannot be a person's, and what to do."""
    spans = body_spans(clouds)
    if spans is None or not spans.any():
        return None
    (shortest, tallest), (least, most) = HEIGHTS[stream.name], LONGEST_SIDES[stream.name]
    _, width, longest = np.sort(spans)
    has_shape = np.median([len(cloud) for cloud in _sample(clouds)]) >= SHAPE_POINTS
    is_slim = has_shape and width <= SLIM * longest
    found = "got points that span {:.3g} x {:.3g} x {:.3g} in x, y and z".format(*spans)
    if is_slim and spans.argmax() != 2 and likely_units(spans):
        return (
            f"{found}, so the body stands along {'xy'[spans.argmax()]}. Turn it so that z is up, "
            "or tell `mmgait prepare` which axis points --up"
        )
    is_too_tall = is_slim and spans[2] > tallest
    if is_too_tall or (has_shape and spans[2] < shortest) or not least <= longest <= most:
        units = likely_units(spans)
        advice = f"These look like {units}: multiply them by {METRES[units]:g}" if units and units != "m" else None
        return f"{found}, but a person is about 1.7 m tall. {advice or 'Pass one person, in metres with z up'}"
    if (distance := np.abs(_middle(_sample(clouds)[0][:, :3])).max()) > FARTHEST:
        return f"got a body {distance / 1000:,.0f} km from the origin, as on a map. Subtract the sensor's position"
    return None


def _drop_strays(clouds: list[np.ndarray], distance: float) -> list[np.ndarray]:
    """Only the frames that are wide enough to hold a stray are searched."""
    counts = np.array([len(cloud) for cloud in clouds])
    rows = np.flatnonzero(counts)
    points, starts = np.concatenate([cloud[:, :3] for cloud in clouds]), (counts.cumsum() - counts)[rows]
    sides = np.maximum.reduceat(points, starts).astype(np.float64) - np.minimum.reduceat(points, starts)
    near = list(clouds)
    for row in rows[sides.max(1) > distance]:
        frame = clouds[row][:, :3].astype(np.float64)
        near[row] = clouds[row][np.abs(frame - _middle(frame)).max(1) <= distance]
    return clouds if sum(map(len, near)) == len(points) else near


def _sample(clouds: Sequence[np.ndarray]) -> list[np.ndarray]:
    frames = [cloud for cloud in clouds if len(cloud) > 1]
    return frames[:: -(-len(frames) // SAMPLED_FRAMES) or 1]


def _middle(points: np.ndarray) -> np.ndarray:
    """The median, which a stray does not move."""
    return np.partition(points, len(points) // 2, axis=0)[len(points) // 2]
