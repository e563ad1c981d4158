"""The thirteen streams of MMGait: the one table that everything else reads."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mmgait_hf.errors import unknown_name

FRAME_SIZE = 64
FRAME_RATE = 10
NUM_JOINTS = 17
H36M_CHAINS = ((0, 1, 2, 3), (0, 4, 5, 6), (0, 7, 8, 9, 10), (8, 11, 12, 13), (8, 14, 15, 16))
"""Human3.6M's joints along the right leg, the left leg, the spine and head, the left arm and the right arm."""

Kind = Literal["image", "pose", "cloud"]

Recording = np.ndarray | list[np.ndarray]
"""One stream of one walk: an array whose first axis is time, or one (points, 3) array a frame for clouds."""


class Walk(NamedTuple):
    """The name of one walk. All three parts are opaque strings."""

    subject: str
    condition: str
    view: str

    def __str__(self) -> str:
        return "/".join(self)


def pass_name(condition: str, number: int) -> str:
    """The condition of one of a recording's several passes, such as ``NM-01-002``."""
    return f"{condition}-{number:03d}"


def without_pass(condition: str) -> str:
    """The inverse of `pass_name`. Wherever users name a condition, they mean all its passes too."""
    return re.sub(r"(?<=.)-\d{3,}$", "", condition)


@dataclass(frozen=True)
class Stream:
    """What one sensor pipeline gives for a walk."""

    name: str
    title: str
    sensor: str
    kind: Kind
    release_name: str
    """The stem of its pickle in the MMGait release."""
    channels: int = 3

    @property
    def is_silhouette(self) -> bool:
        return self.kind == "image" and self.channels == 1

    @property
    def frame_shape(self) -> tuple[int | None, ...]:
        """The shape of one frame in the release; ``None`` is a cloud's varying point count."""
        if self.kind == "cloud":
            return (None, 3)
        if self.kind == "pose":
            return (NUM_JOINTS, 3)
        return (FRAME_SIZE, FRAME_SIZE) if self.is_silhouette else (self.channels, FRAME_SIZE, FRAME_SIZE)


STREAMS: dict[str, Stream] = {
    stream.name: stream
    for stream in (
        Stream("rgb", "RGB", "RGB camera", "image", "rgb"),
        Stream("rgb_sils", "RGB silhouette", "RGB camera", "image", "rgb_sils", channels=1),
        Stream("pose2d", "2D pose", "RGB camera", "pose", "pose2d"),
        Stream("pose3d", "3D pose", "RGB camera", "pose", "pose3d"),
        Stream("heatmap", "Pose heatmap", "RGB camera", "image", "heatmap", channels=2),
        Stream("event", "Event", "RGB camera", "image", "event"),
        Stream("ir", "Infrared", "IR camera", "image", "ir"),
        Stream("ir_sils", "Infrared silhouette", "IR camera", "image", "ir_sils", channels=1),
        Stream("depth", "Depth", "Depth camera", "image", "depth"),
        Stream("lidar_pcd", "LiDAR points", "LiDAR", "cloud", "lidar_points"),
        Stream("lidar_depth", "LiDAR projected depth", "LiDAR", "image", "lidar_depth"),
        Stream("radar_pcd", "Radar points", "4D radar", "cloud", "radar4d"),
        Stream("radar_depth", "Radar projected depth", "4D radar", "image", "radar_depth"),
    )
}
IMAGE_STREAMS = tuple(name for name, stream in STREAMS.items() if stream.kind == "image")


def get_stream(name: str) -> Stream:
    """Look a stream up by name, or raise an error that lists the valid names."""
    if name not in STREAMS:
        raise unknown_name("stream", name, STREAMS)
    return STREAMS[name]


def streams_of(output: str) -> tuple[str, ...]:
    """The streams behind a model output: ``"depth"`` has one, the fusion ``"rgb_sils+depth"`` two."""
    return tuple(get_stream(name.strip()).name for name in output.split("+"))


def is_fed(output: str, streams: Iterable[str]) -> bool:
    """Whether all the streams behind an output are among these."""
    return set(streams_of(output)) <= set(streams)
