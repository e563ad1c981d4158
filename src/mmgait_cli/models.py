"""Commands that bring models in."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer()


@app.command()
def import_checkpoint(
    checkpoint: Annotated[Path, Argument(metavar="CKPT", help="A .pt file saved by OpenGait or the MMGait code.")],
    config: Annotated[Path, Option(metavar="OPENGAIT_YAML", help="The file that it was trained with.")],
    output: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    modality: Annotated[
        list[str] | None, Option(metavar="NAME", help="The stream, if the YAML does not say. Repeat for two, in order.")
    ] = None,
    frame_size: Annotated[int, Option(help="The height of the frames that it was trained on.")] = 64,
) -> None:
    """Turn an OpenGait checkpoint into a folder that AutoModel loads."""
    from mmgait_hf.interop.opengait.checkpoint import import_checkpoint

    model = import_checkpoint(checkpoint, config, output, modalities=modality or (), frame_size=frame_size)
    streams = ", ".join(model.config.streams)
    print(f"Imported {model.config.model_type} for {streams} ({model.num_parameters():,} parameters) to {output}.")
