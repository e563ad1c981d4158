"""The one place that turns what users have into a stream's canonical form."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mmgait_hf.data.arrays import is_list, to_array
from mmgait_hf.data.pixels import as_uint8
from mmgait_hf.data.resizing import resize_frames
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import NUM_JOINTS, Recording, Stream
from mmgait_hf.sensors.plausibility import check
from mmgait_hf.sensors.space import Axis, Units, to_z_up

MIN_FRAME_SIDE = 5
"""Anything shorter could be a channel axis."""
MAX_POINT_COLUMNS = 16
"""Anything wider is a transposed cloud, or no cloud at all."""
MAX_SEQUENCE_BYTES = 64 << 20
MAX_CLOUD_FRAMES = 100_000
"""Each is an array of its own, however few points it has."""


class StreamScale(NamedTuple):
    """What `prepare` knows of a whole stream, and one walk does not show."""

    white: float | None = None
    units: Units = "m"
    up: Axis = "z"
    frame_size: int | None = None
    """The side of the squares to store. By default, frames keep their size."""


def as_recording(stream: Stream, value: object, keep_length: bool = False) -> Recording:
    """One walk of one stream as models take it, if it is plausible. Good, canonical input is not copied.

    Images become uint8 (T, C, H, W), silhouettes uint8 (T, H, W), poses float32 (T, 17, 3), and clouds a list of
    float32 (N, 3). ``value`` is an array, a tensor, a list of frames, a single frame or a dataset row.
    ``keep_length`` is for a walk of several streams, whose masks must stay in step with the others.
    """
    recording, _ = convert(stream, value, keep_length=keep_length)
    if isinstance(recording, list):
        return [points[:, :3].astype(np.float32, copy=False) for points in recording]
    return recording if stream.kind == "image" else recording.astype(np.float32, copy=False)


def convert(
    stream: Stream, value: object, scale: StreamScale | None = None, keep_length: bool = False
) -> tuple[Recording, list[str]]:
    """Like `as_recording`, for storing: keeps float64 and extra point columns, and lists the changes to values."""
    white, units, up, frame_size = scale or StreamScale()
    changes: list[str] = []
    try:
        recording = arrange(stream, value)
        if isinstance(recording, list):
            recording = _in_metres(recording, units, up, changes)
        elif stream.kind == "image":
            recording = as_uint8(stream, recording, white, changes)
            if not stream.is_silhouette and recording.shape[1] != stream.channels:
                recording = recording.repeat(stream.channels, axis=1)
            recording = np.ascontiguousarray(recording)
        recording, mended = check(stream, recording, keep_length)
        if frame_size and stream.kind == "image":
            recording = resize_frames(stream, np.asarray(recording), frame_size, mended)
        return recording, changes + mended
    except MMGaitError as error:
        raise MMGaitError(f"{stream.name}: {error}. Expected {expected_form(stream)}.") from None


def arrange(stream: Stream, value: object) -> Recording:
    """The frames of one walk in the stream's order of axes, with their values as they came."""
    if isinstance(value, Mapping):
        value = _from_row(stream, value)
    if stream.kind == "cloud":
        return _clouds(stream, value)
    array = to_array(stream, value)
    if array.size == 0:
        raise MMGaitError(f"got no frames (shape {array.shape})")
    if stream.kind == "pose":
        return array
    is_frame_list = isinstance(value, list | tuple) and not isinstance(value[0], list)
    return _frames(stream, array[None] if isinstance(value, Image.Image) else array, is_frame_list)


def is_oversized(stream: Stream, value: object) -> bool:
    """Whether what a file gave is surely too large to store. Converting it could take many times its size."""

    def count(part: Any) -> int:
        return sum(map(count, part)) if is_list(part) else part.size if isinstance(part, np.ndarray) else 1

    least_bytes_a_value = 1 if stream.kind == "image" else 4
    return count(value) * least_bytes_a_value > MAX_SEQUENCE_BYTES


def expected_form(stream: Stream) -> str:
    """What one walk of the stream looks like, in words."""
    if stream.kind == "cloud":
        return "a list of (points, 3) arrays of x, y, z in metres, with z up"
    if stream.kind == "pose":
        third = "confidence" if stream.name == "pose2d" else "z"
        return f"(frames, {NUM_JOINTS}, 3) COCO or Human3.6M joints as x, y, {third}"
    channels = "" if stream.is_silhouette else f"{stream.channels}, "
    return f"(frames, {channels}height, width) with values 0..255"


def _from_row(stream: Stream, row: Mapping[str, Any]) -> object:
    needed = ("points", "points_per_frame") if stream.kind == "cloud" else ("frames",)
    if not all(key in row for key in needed):
        raise MMGaitError(f"got a row with the keys {list(row)}, but it needs {' and '.join(needed)}")
    if stream.kind != "cloud":
        return row["frames"]
    points, counts = to_array(stream, row["points"]), to_array(stream, row["points_per_frame"])
    if points.ndim != 2 or counts.ndim != 1 or (counts < 0).any() or counts.sum() != len(points):
        raise MMGaitError(f"got points of shape {points.shape}, but points_per_frame adds up to {counts.sum()}")
    return np.split(points, counts.astype(np.int64).cumsum()[:-1])


def _frames(stream: Stream, array: np.ndarray, is_frame_list: bool) -> np.ndarray:
    """Put time first and channels second, as a view."""
    channel_counts = {1: (1, 3), 2: (2,), 3: (1, 3)}[stream.channels]
    frames = _one_walk(array, 4)
    if array.ndim == 2:
        frames = array[None, None]
    elif array.ndim == 3:
        channels_first = not stream.is_silhouette and len(array) == stream.channels
        is_one_frame = not is_frame_list and (channels_first or array.shape[-1] in channel_counts)
        frames = array[None] if is_one_frame else array[:, None]
    elif stream.is_silhouette and array.ndim == 4 and len(array) == 1 and min(array.shape[1:]) >= MIN_FRAME_SIDE:
        frames = array[0, :, None]
    if frames.ndim == 4 and frames.shape[1] not in channel_counts:
        frames = frames.transpose(0, 3, 1, 2)
    if frames.ndim != 4 or frames.shape[1] not in channel_counts or min(frames.shape[2:]) < MIN_FRAME_SIDE:
        raise MMGaitError(f"got shape {array.shape}")
    if not stream.is_silhouette:
        return frames
    if frames.shape[1] > 1 and (frames != frames[:, :1]).any():
        raise MMGaitError(f"got shape {array.shape} with three different channels, which is not a mask")
    return frames[:, 0]


def _one_walk(array: np.ndarray, ndim: int) -> np.ndarray:
    """Without the axis that detectors keep for the only person, or loaders for the only walk."""
    return (
        array.reshape(-1, *array.shape[2:]) if array.ndim == ndim + 1 and array.size and 1 in array.shape[:2] else array
    )


def _clouds(stream: Stream, value: Any) -> list[np.ndarray]:
    if is_list(value):
        frames = [to_array(stream, frame) for frame in value]
        if frames and all(frame.ndim == 1 and frame.size for frame in frames):  # the points of a single frame
            frames = [to_array(stream, frames)]
    else:
        array = _one_walk(to_array(stream, value), 3)
        if array.ndim not in (2, 3):
            raise MMGaitError(f"got shape {array.shape}")
        frames = list(array[: MAX_CLOUD_FRAMES + 1]) if array.ndim == 3 else [array]
    if len(frames) > MAX_CLOUD_FRAMES:
        raise MMGaitError(f"got more frames than the limit of {MAX_CLOUD_FRAMES:,}")
    shapes = {np.atleast_2d(frame).shape[1:]: frame.shape for frame in frames if frame.size}
    if not shapes:
        raise MMGaitError(f"got {len(frames)} frames without any point" if frames else "got no frames")
    row, *others = shapes
    if others or len(row) != 1 or not 3 <= row[0] <= MAX_POINT_COLUMNS:
        raise MMGaitError(f"got frames of shape {' and '.join(map(str, list(shapes.values())[:2]))}")
    return [frame.reshape(-1, row[0]).astype(np.result_type(frame, np.float32), copy=False) for frame in frames]


def _in_metres(clouds: list[np.ndarray], units: Units, up: Axis, changes: list[str]) -> list[np.ndarray]:
    if (units, up) == ("m", "z"):
        return clouds
    changes += [f"points scaled from {units} to metres"] * (units != "m") + [f"{up} turned to z, up"] * (up != "z")
    matrix = to_z_up(units, up)
    with np.errstate(invalid="ignore"):
        return [np.column_stack([cloud[:, :3] @ matrix, cloud[:, 3:]]) for cloud in clouds]
