"""What every keypoint format is read into, and the names that formats give to the same things."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mmgait_hf.sensors.space import Units

# Keys and headings, as `tables.column_name` spells them.
CONFIDENCE_NAMES = (
    *("visibility", "visible", "vis", "confidence", "conf", "score", "trackingstate", "state", "likelihood"),
    *("keypointscores", "keypointscore", "scores", "confidences"),
)
PERSON_NAMES = ("trackid", "trackingid", "personid", "bodyid", "person", "body", "track")
FRAME_NAMES = ("frame", "imageid")
TIME_NAMES = ("time", "timestampms", "timestampus", "timestampusec", "timems", "times", "timestamps", "timesec")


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
    """In any unit."""


@dataclass
class KeypointFile:
    frames: list[Frame] = field(default_factory=list)
    picture_size: tuple[int, int] | None = None
    fps: float | None = None
    units: Units | None = None


def pick_values(x: object, y: object, z: object, confidence: object, dimensions: int) -> np.ndarray:
    """Stack the values that the stream needs, from a format that names them. Those it lacks are ``None``."""
    values = [x, y]
    if dimensions == 3 and z is not None:
        values.append(z)
    if confidence is not None:
        values.append(confidence)
    return np.moveaxis(np.array(values, np.float64), 0, -1)
