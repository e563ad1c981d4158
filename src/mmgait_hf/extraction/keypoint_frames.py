"""What every keypoint format is read into, and the names that formats give to the same things."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mmgait_hf.data.images import IMAGE_SUFFIXES
from mmgait_hf.extraction.dates import read_moment

# Keys and headings, as `headings.column_name` spells them.
CONFIDENCE_NAMES = (
    *("visibility", "visible", "vis", "confidence", "conf", "score", "trackingstate", "state", "likelihood"),
    *("keypointscores", "keypointscore", "scores", "confidences"),
)
PERSON_NAMES = ("trackid", "trackingid", "personid", "bodyid", "person", "body", "track")
FRAME_NAMES = ("frame", "imageid")
PICTURE_NAMES = (
    *(kind + ending for kind in ("image", "img", "frame", "file") for ending in ("name", "path", "file")),
    *("image", "img", "file", "path"),
)
TIME_NAMES = ("time",)

USUAL_PEOPLE = 6
"""The most poses that a file of one frame usually has: a Kinect keeps room for six."""


class Person(NamedTuple):
    """One pose, as the file has it."""

    values: np.ndarray
    """(joints, values), or the same in one row."""
    names: tuple[str, ...] = ()
    """Of the joints, if the file names or numbers them."""
    track: str | None = None


class Frame(NamedTuple):
    people: list[Person]
    label: str | int | None = None
    """Its number, or the name of its picture."""
    time: float | None = None


@dataclass
class KeypointFile:
    frames: list[Frame]
    picture_size: tuple[int, int] | None = None
    fps: float | None = None
    time_unit: float | None = None
    """In seconds, if the file states it."""


def frame_label(label: object, picture: object = None) -> str | int | None:
    """A frame's number, however it is written, or else its name or its picture's. A video's name is no picture's."""
    if label is None or label == "":
        return picture if isinstance(picture, str) and picture.lower().endswith(IMAGE_SUFFIXES) else None
    return int(match[1]) if (match := re.fullmatch(r"(\d{1,15})(?:[.,]0*)?", str(label))) else str(label)


def read_time(time: str | float | None) -> float | None:
    """A number, or the seconds of a time of day."""
    if isinstance(time, str) and ":" in time:
        return read_moment(time).seconds
    return None if time is None else float(time)


def first_of(fields: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The value of the first key that has one, or ``None``."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def pick_values(x: object, y: object, z: object, confidence: object, dimensions: int) -> np.ndarray:
    """Stack the values that the stream needs, from a format that names them. Those it lacks are ``None``."""
    values = [x, y, *(value for value in (z if dimensions == 3 else None, confidence) if value is not None)]
    return np.moveaxis(np.array(values, np.float64), 0, -1)
