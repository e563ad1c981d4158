"""The command that converts the user's data."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def prepare(
    src: Annotated[Path, typer.Argument(help="A folder, or a tar or zip archive, with one folder a person.")],
    out: Annotated[Path, typer.Argument(help="The dataset folder to write.")],
    partition: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON with TRAIN_SET and TEST_SET. Default: SRC/partition.json.")
    ] = None,
    train_subjects: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Train on the first N people in sorted order; 0 for none.")
    ] = None,
    modality: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=GLOB]",
            help="A stream to convert, and the file name that holds it. Repeatable. "
            "Default: every stream of the release, or rgb_sils if the files have other names.",
        ),
    ] = None,
    pattern: Annotated[str, typer.Option(help="How folders spell a walk.")] = "{subject}/{condition}/{view}",
    source: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Where the data came from, for cards. Default: the name of SRC.")
    ] = None,
    float_max: Annotated[
        float | None, typer.Option(metavar="X", help="The value of white, for streams whose pixels do not show it.")
    ] = None,
    units: Annotated[
        Literal["m", "dm", "cm", "mm", "ft", "in"], typer.Option(help="Of point streams that are not in metres.")
    ] = "m",
    up: Annotated[
        Literal["x", "y", "z", "-x", "-y", "-z"], typer.Option(help="Of point streams that do not stand along z.")
    ] = "z",
    frame_size: Annotated[int, typer.Option(metavar="N", help="Store images as squares of this side.")] = 64,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: one a core, up to 4.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another dataset in OUT.")] = False,
) -> None:
    """Convert the MMGait release, an OpenGait tree or silhouette images to a Parquet dataset.

    If it is interrupted, the same command continues where it stopped.
    """
    from mmgait_hf.data.prepare import prepare as convert

    summary = convert(
        src,
        out,
        partition=partition,
        train_subjects=train_subjects,
        modalities=modality or (),
        pattern=pattern,
        description=source,
        float_max=float_max,
        units=units,
        up=up,
        frame_size=frame_size,
        workers=workers,
        overwrite=overwrite,
    )
    typer.echo(summary)
