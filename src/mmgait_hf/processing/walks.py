"""Telling one walk from a batch of walks."""

from collections.abc import Iterable, Mapping
from itertools import dropwhile
from typing import Any

import numpy as np
from PIL.Image import Image
from torch import Tensor

from mmgait_hf.data.arrays import to_array
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Recording, Stream
from mmgait_hf.sensors.plausibility import MIN_FRAMES

CHANNEL_COUNTS = (1, 2, 3, 4)


def list_walks(stream: Stream, value: Any) -> list[Any]:
    """The walks in a processor argument. A list of frames is one walk; a list of sequences or rows is a batch."""
    if isinstance(value, Mapping):
        walks = _rows(value)
    elif isinstance(value, np.ndarray | Tensor) and value.dtype != object:
        walks = list(value) if _is_stacked_batch(stream, value) else [value]
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = list(value)
        walks = [items] if items and _is_frame(stream, items[0]) else items
        if stream.kind == "pose" and len(walks) >= 2 * MIN_FRAMES and _are_detections(walks):
            raise _several_people(stream, f"{len(walks)} arrays such as {_leading_shape(walks[0])}")
    else:
        walks = [] if value is None else [value]
    if not walks:
        raise MMGaitError(f"{stream.name}: got no walks. Pass one or more, or leave the stream out.")
    return walks


def present_walks(stream: Stream, value: Any) -> list[Any] | None:
    """The walks of a list in which ``None`` marks those that lack the stream. ``None`` if it is no such list."""
    if not isinstance(value, list | tuple) or all(walk is not None for walk in value):
        return None
    present = [walk for walk in value if walk is not None]
    if not present:
        raise MMGaitError(f"{stream.name}: every walk is None. Leave the stream out.")
    if _is_frame(stream, present[0]):
        raise MMGaitError(f"{stream.name}: None stands for a whole walk, not for one frame.")
    return present


def first_frames(walk: Recording, count: int | None) -> Recording:
    """At most ``count`` frames from the start, or from the first point of clouds that are empty for that long."""
    if isinstance(walk, list) and not any(map(len, walk[:count])):
        walk = list(dropwhile(lambda points: not len(points), walk)) or walk
    return walk[:count]


def _rows(row: Mapping[str, Any]) -> list[Any]:
    """A dataset row, or the rows of a slice such as ``dataset[:8]``, which arrive as columns."""
    if np.ndim(row.get("subject", "")) == 0:
        return [row]
    try:
        return [dict(zip(row, values, strict=True)) for values in zip(*row.values(), strict=True)]
    except (TypeError, ValueError):
        raise MMGaitError(
            f"The columns {list(row)} are not lists of one length. Pass a dataset row, or a slice such as dataset[:8]."
        ) from None


def _is_stacked_batch(stream: Stream, array: np.ndarray | Tensor) -> bool:
    """(walks, frames, ...) has as many axes as (frames, people, ...), so the lengths and the motion must tell."""
    shape = tuple(array.shape)
    if stream.is_silhouette and len(shape) == 4:
        if shape[1] in (1, 3) or shape[-1] in CHANNEL_COUNTS:
            return False
    elif len(shape) != (5 if stream.kind == "image" else 4) or shape[1] == 1:
        return False
    if shape[0] > shape[1] < MIN_FRAMES or (stream.kind == "pose" and _moves_along_first_axis(stream, array)):
        raise _several_people(stream, f"shape {shape}")
    return True


def _moves_along_first_axis(stream: Stream, array: np.ndarray | Tensor) -> bool:
    """A joint moves less from one frame to the next than it lies from another person's."""
    if len(array) < MIN_FRAMES or array.shape[1] < 2:
        return False
    poses = np.nan_to_num(to_array(stream, array).astype(np.float64), posinf=0, neginf=0)
    across, along = (np.abs(np.diff(poses, axis=axis)).sum() for axis in (0, 1))
    return bool(0 < across < along / 3)


def _are_detections(items: list[Any]) -> bool:
    """Whether these are the few people of each frame, rather than walks."""
    shapes = [_leading_shape(item) for item in items]
    return all(len(shape) == 3 and shape[0] < MIN_FRAMES for shape in shapes)


def _several_people(stream: Stream, found: str) -> MMGaitError:
    return MMGaitError(
        f"{stream.name}: got {found}, which looks like several people in each frame. Pass one person, such as "
        "array[:, 0]; `mmgait extract` tells people apart. If these are many short walks, pass fewer, in a list."
    )


def _is_frame(stream: Stream, item: Any) -> bool:
    if isinstance(item, Mapping):
        return False
    shape = _leading_shape(item)
    if stream.kind == "image" and len(shape) == 3:
        return shape[-1] in CHANNEL_COUNTS or (not stream.is_silhouette and shape[0] == stream.channels)
    if stream.kind == "cloud" and shape[1:] == (0,):
        return False  # a walk, as nested lists, whose first frame is empty
    return len(shape) <= 2


def _leading_shape(item: Any) -> tuple[int, ...]:
    """The shape of nested sequences, going by their first elements."""
    if isinstance(item, Image):
        return item.height, item.width
    if isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.dtype == object):
        return (len(item), *_leading_shape(item[0])) if len(item) else (0,)
    return tuple(getattr(item, "shape", ()))
