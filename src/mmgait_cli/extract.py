"""``mmgait extract``."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

app = typer.Typer()

Region = tuple[float, float, float, float, float, float]
Units = Literal["m", "dm", "cm", "mm", "ft", "in"]


@app.command()
def extract(
    context: typer.Context,
    source: Annotated[Path, Argument(metavar="SRC", help="One recording, or a folder of them.")],
    folder: Annotated[Path, Argument(metavar="OUT", help="The folder of pickles. Several sensors can share one.")],
    sensor: Annotated[Literal["rgb", "ir", "masks", "lidar", "radar", "pose2d", "pose3d"], Option()] = "rgb",
    modalities: Annotated[str | None, Option(help="Streams, such as rgb_sils,event. [default: the sensor's]")] = None,
    pattern: Annotated[str | None, Option(help="How a recording's path spells its walk, as in prepare.")] = None,
    only: Annotated[str | None, Option(metavar="GLOB", help="Read only the recordings whose names match.")] = None,
    walks: Annotated[Path | None, Option(help="CSV of subject, condition, view, start, end to cut by.")] = None,
    starts: Annotated[Path | None, Option(help="CSV of recording, start, on the clock of --walks.")] = None,
    one_person: Annotated[bool, Option("--one-person", help="All tracks of a walk are its subject.")] = False,
    fps: Annotated[float | None, Option(help="Frames a second. [default: a video's own, else 10]")] = None,
    min_frames: Annotated[int | None, Option(help="The shortest track, at 10 Hz. [default: 10]")] = None,
    method: Annotated[
        Literal["network", "background"] | None,
        Option(help="rgb, ir: how people are found. [default: network for rgb, background for ir]"),
    ] = None,
    weights: Annotated[Path | None, Option(metavar="DIR", help="rgb, ir: the network's. [default: fetched]")] = None,
    video_track: Annotated[int | None, Option(metavar="N", help="rgb, ir: which track of a file, from 0.")] = None,
    background: Annotated[Path | None, Option(help="rgb, ir: the empty scene. [default: estimated]")] = None,
    threshold: Annotated[float | None, Option(help="rgb, ir: grey levels from the background. [default: 20]")] = None,
    keep_standing: Annotated[
        bool | None, Option("--keep-standing", help="rgb, ir, lidar, radar: keep people who do not walk.")
    ] = None,
    detector: Annotated[str | None, Option(metavar="MODEL", help="rgb, ir: a transformers object detector.")] = None,
    segmenter: Annotated[str | None, Option(metavar="MODEL", help="rgb, ir: a transformers segmenter.")] = None,
    pose: Annotated[str | None, Option(metavar="MODEL", help="rgb: a transformers COCO pose estimator.")] = None,
    depth: Annotated[Path | None, Option(help="rgb: its depth frames. May hold {subject} and the like.")] = None,
    depth_offset: Annotated[
        tuple[float, float] | None, Option(metavar="X Y", help="rgb: depth pixels to move the boxes right and down.")
    ] = None,
    depth_fps: Annotated[float | None, Option(help="rgb: [default: the colour camera's]")] = None,
    depth_units: Annotated[Units | None, Option(help="rgb: [default: mm for integers, m for floats]")] = None,
    depth_scale: Annotated[float | None, Option(metavar="METRES", help="rgb: one unit, such as 0.00025.")] = None,
    units: Annotated[Units | None, Option(help="lidar, radar, pose3d: [default: m]")] = None,
    up: Annotated[
        Literal["x", "y", "z", "-x", "-y", "-z"] | None,
        Option(help="lidar, radar, pose3d: the axis that points up. [default: z; -y for pose3d]"),
    ] = None,
    roi: Annotated[
        Region | None, Option(metavar="X0 X1 Y0 Y1 Z0 Z1", help="lidar, radar: the region, in metres with z up.")
    ] = None,
    columns: Annotated[str | None, Option(help="lidar, radar: names in order, such as frame,,x,y,z.")] = None,
    split: Annotated[bool | None, Option(help="lidar, radar: cut tracks at turns. [default: radar does]")] = None,
    skeleton: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="pose2d, pose3d: such as kinect20. [default: told from the joints]"),
    ] = None,
    picture_size: Annotated[
        tuple[int, int] | None, Option(metavar="W H", help="pose2d: the picture of which x and y are fractions.")
    ] = None,
    previews: Annotated[Path | None, Option(help="A folder for a picture of each walk.")] = None,
    workers: Annotated[int | None, Option(min=1, help="Processes. [default: one a core]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace what other files or options gave.")] = False,
) -> None:
    """Turn one sensor's raw recordings into streams, ready for `mmgait prepare`.

    If it is interrupted, the same command continues where it stopped.
    """
    from mmgait_hf import extraction

    typer.echo(extraction.extract(**{name: value for name, value in context.params.items() if value is not None}))
