"""One recording in, its tracks out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mmgait_hf.data.summary import Note, describe, printable
from mmgait_hf.errors import MMGaitError, invalid_settings, unknown_name
from mmgait_hf.extraction.cameras import ColourCamera, InfraredCamera
from mmgait_hf.extraction.depth import find_depth
from mmgait_hf.extraction.masks import Masks
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.poses import Poses2d, Poses3d
from mmgait_hf.extraction.rangers import Lidar, Radar
from mmgait_hf.extraction.sources import only_source
from mmgait_hf.extraction.take import Take, Track, describe_span
from mmgait_hf.sensors.extras import SetupError

SENSORS: dict[str, type[Take]] = {
    "rgb": ColourCamera,
    "ir": InfraredCamera,
    "masks": Masks,
    "lidar": Lidar,
    "radar": Radar,
    "pose2d": Poses2d,
    "pose3d": Poses3d,
}


@dataclass(frozen=True)
class Clip:
    """Everybody who walks in one recording, and what was left out.

    The track with the most good frames comes first. People are numbered in order of appearance.
    """

    tracks: list[Track]
    notes: list[Note]

    def __str__(self) -> str:
        lines = [
            f"Person {t.person}: {describe_span(t.start, t.end, t.quality)}, {t.num_frames} frames" for t in self.tracks
        ]
        return "\n".join([*lines, *describe(self.notes)])


def extract_clip(path: str | Path, sensor: str = "rgb", **options: Any) -> Clip:
    """Track everybody in one recording, in memory. It is an error if nobody walks.

    ``options`` are those of `mmgait extract`. For a stranger's video, set the three whose names start with ``max_``.
    """
    kind, settings = choose_sensor(sensor, options)
    source = only_source(Path(path).expanduser(), partial(kind.role_of, options=settings), kind.expected)
    if depth := getattr(settings, "depth", None):
        source = replace(source, depth=find_depth(depth))
    with blaming(source.path.name):
        take = kind(source, settings)
        tracks = sorted(take.follow(take.ticks()), key=lambda track: track.start)
        if not tracks:
            raise take.nobody()
    numbers = {person: number for number, person in enumerate(dict.fromkeys(track.person for track in tracks), 1)}
    tracks.sort(key=lambda track: -track.evidence)
    return Clip([replace(track, person=numbers[track.person]) for track in tracks], take.notes())


def choose_sensor(sensor: str, options: dict[str, Any]) -> tuple[type[Take], Options]:
    if sensor not in SENSORS:
        raise unknown_name("--sensor", sensor, SENSORS)
    kind = SENSORS[sensor]
    if foreign := sorted(options.keys() - kind.options_type.model_fields.keys()):
        first, *valid = (f"--{name.replace('_', '-')}" for name in (foreign[0], *kind.options_type.model_fields))
        raise MMGaitError(f"--sensor {sensor} has no option {first}. Its own are {', '.join(valid)}.")
    try:
        settings = kind.options_type(**options)
    except ValidationError as error:
        raise invalid_settings(f"An option of --sensor {sensor}", error) from error
    kind.streams(settings)
    return kind, settings


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put a recording's name in front of what is wrong with it."""
    try:
        yield
    except SetupError:
        raise
    except MMGaitError as error:
        problem = str(error).rstrip(". ")
        raise MMGaitError(printable(f"{name}{':' * problem[0].isupper()} {problem}.")) from error
