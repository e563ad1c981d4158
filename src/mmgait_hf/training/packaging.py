"""A finished run at half the size, as the package holds it: ``python -m mmgait_hf.training.packaging RUN FOLDER``."""

from pathlib import Path

import typer
from safetensors.torch import save
from transformers.utils import SAFE_WEIGHTS_NAME

from mmgait_hf.errors import MMGaitError
from mmgait_hf.files import atomic
from mmgait_hf.models.loading import load_model
from mmgait_hf.models.saving import save_model


def package(run: Path, folder: Path) -> None:
    """Write the model in RUN to the new FOLDER, with its matrices and kernels as float16. It loads as float32."""
    if folder.exists():
        raise MMGaitError(f"{folder} exists. Name a new folder.")
    model = load_model(run)[0]
    stored = {name: values.half() if values.ndim > 1 else values for name, values in model.state_dict().items()}
    model.load_state_dict(stored)
    model.vouch_for_source()  # rounding shows the weights nobody new
    with atomic(folder) as draft:
        save_model(model, draft, "They are those of a training run, rounded to half precision.")
        (draft / SAFE_WEIGHTS_NAME).write_bytes(save(stored, metadata={"format": "pt"}))


if __name__ == "__main__":
    typer.run(package)
