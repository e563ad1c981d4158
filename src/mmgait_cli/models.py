"""Commands that bring models in and send them out."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mmgait_cli.retrieval import MODELS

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
    data: Annotated[
        str | None,
        Option(
            metavar="DIR|ID", help="The prepared dataset that it learnt from, to record its drawing and joint order."
        ),
    ] = None,
) -> None:
    """Turn an OpenGait checkpoint into a folder that AutoModel loads."""
    from mmgait_hf.interop.opengait.checkpoint import import_checkpoint

    model = import_checkpoint(checkpoint, config, output, modalities=modality or (), frame_size=frame_size, data=data)
    streams = ", ".join(model.config.streams)
    print(f"Imported {model.config.model_type} for {streams} ({model.num_parameters():,} parameters) to {output}.")


@app.command()
def export(
    model: Annotated[str, Argument(help=MODELS)],
    output: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    outputs: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Only these, as in depth,rgb_sils+depth. By default, all but point clouds."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Write an ONNX file for walks of any length, checked against PyTorch."""
    from mmgait_hf.interop.onnx import export_onnx
    from mmgait_hf.models.loading import load_model

    exported = export_onnx(*load_model(model), output, outputs=outputs, overwrite=overwrite, say=print)
    print(f"Wrote {exported.path} ({exported.path.stat().st_size / 1e6:.1f} MB).")
    print(f"Inputs, all of which must be fed: {', '.join(exported.inputs)}")
    print(f"Outputs: {', '.join(exported.outputs)}")
    print(f"On a short walk and a long one, ONNX Runtime is within {exported.difference:.0e} of PyTorch.")
