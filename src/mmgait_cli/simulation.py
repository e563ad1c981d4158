"""``mmgait simulate``."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def simulate(
    out: Annotated[Path, Argument(help="A new or empty folder.")],
    subjects: Annotated[int, Option(help="How many people.")],
    seed: Annotated[int, Option(help="Another seed gives other people.")] = 0,
    modalities: Annotated[str | None, Option(help="Streams, such as rgb_sils,depth. [default: all 13]")] = None,
    layout: Annotated[
        Literal["dataset", "release"], Option(help="A Parquet dataset, or pickles laid out like the MMGait release.")
    ] = "dataset",
    train_subjects: Annotated[int | None, Option(help="The first N people are for training. [default: half]")] = None,
    views: Annotated[int, Option(help="Evenly spread walking directions.")] = 10,
    frames: Annotated[int, Option(help="The mean length of a walk.")] = 30,
    frame_rate: Annotated[float, Option(help="Frames a second.")] = 10,
    distance: Annotated[tuple[float, float], Option(help="The range of metres to the walkway.")] = (4.5, 7.5),
    sensor_height: Annotated[tuple[float, float], Option(help="The range of metres above the floor.")] = (0.9, 2.0),
    heading_spread: Annotated[float, Option(help="The most degrees by which a walk strays from its view.")] = 4,
    mask_noise: Annotated[float, Option(help="0 is exact, 1 a good segmenter, 2 to 3 background subtraction.")] = 1,
    missing_rate: Annotated[float, Option(help="The share of walks that lose one of the 13 streams.")] = 0.05,
    sensors: Annotated[
        Literal["lab", "varied"], Option(help="A lab's good sensors, or for each walk any of the range of real ones.")
    ] = "lab",
    sheet: Annotated[Path | None, Option(help="Also save a contact sheet, as .png or .jpg.")] = None,
    workers: Annotated[int | None, Option(help="Processes. [default: one a core, up to 4]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier data, or another --sheet.")] = False,
) -> None:
    """Simulate people walking past five sensors."""
    from mmgait_hf import simulation

    settings: dict = {
        "seed": seed,
        "frames": frames,
        "frame_rate": frame_rate,
        "distance": distance,
        "sensor_height": sensor_height,
        "heading_spread": heading_spread,
        "mask_noise": mask_noise,
        "missing_rate": missing_rate,
        "sensors": sensors,
    }
    written = simulation.simulate(
        out,
        subjects=subjects,
        modalities=None if modalities is None else modalities.replace(",", " ").split(),
        layout=layout,
        train_subjects=train_subjects,
        views=views,
        workers=workers,
        overwrite=overwrite,
        **settings,
    )
    typer.echo(written)
    if sheet:
        simulation.contact_sheet(sheet, simulation.Simulator(**settings), overwrite=overwrite)
