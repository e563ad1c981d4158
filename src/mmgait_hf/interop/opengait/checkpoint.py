"""Loading an OpenGait checkpoint into one of our models, strictly."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.files import atomic, read_yaml
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.interop.opengait.families import TRANSLATORS
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import Translation
from mmgait_hf.modalities import FRAME_SIZE
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.registry import get_family
from mmgait_hf.models.saving import save_model


def import_checkpoint(
    checkpoint: str | Path,
    config: str | Path,
    output: str | Path | None = None,
    *,
    modalities: Sequence[str] = (),
    frame_size: int = FRAME_SIZE,
) -> GaitModel:
    """The model of a checkpoint and its YAML file, in evaluation mode; also saved to ``output`` if that is given."""
    folder = None if output is None else Path(output).resolve()
    if folder and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise MMGaitError(f"{output} already exists. Choose a new or empty --output.")
    reference = ReferenceConfig(read_yaml(Path(config), "config", last_wins=True), modalities, frame_size)
    translation = translate(reference)
    dataset = reference.get("data_cfg.dataset_name", "no dataset")
    source = DataSource(kind="unknown", description=f"an imported checkpoint whose config names {dataset}")
    translation.config.data_source = source.model_dump()

    model = get_family(translation.config.model_type)(translation.config)
    model.load_state_dict(_fit(_read_weights(Path(checkpoint)), model.state_dict(), translation))
    if folder:
        with atomic(folder) as draft:
            save_model(model, draft, "Imported from an OpenGait checkpoint, with its weights unchanged.")
    return model.eval()


def translate(reference: ReferenceConfig) -> Translation:
    name = reference.get("model_cfg.model")
    if name not in TRANSLATORS:
        raise unknown_name("model_cfg.model", name, TRANSLATORS)
    return TRANSLATORS[name](reference)


def _read_weights(path: Path) -> Mapping[str, Tensor]:
    if not path.is_file():
        raise MMGaitError(f"The checkpoint {path} is not a file.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, IndexError, KeyError) as error:
        raise MMGaitError(
            f"{path} is damaged, or holds objects other than tensors, which could run code and are never loaded. "
            "Expected the .pt file that OpenGait's trainer saves."
        ) from error
    weights = content.get("model", content) if isinstance(content, Mapping) else None
    if not isinstance(weights, Mapping) or not all(isinstance(value, Tensor) for value in weights.values()):
        raise MMGaitError(f"{path} holds no weights. Expected a state dict, alone or under the key 'model'.")
    return weights


def _fit(theirs: Mapping[str, Tensor], ours: Mapping[str, Tensor], translation: Translation) -> dict[str, Tensor]:
    """The checkpoint under our keys. Every weight must have a place, and every place a weight."""

    def misfit(key: str, problem: str) -> MMGaitError:
        return MMGaitError(f"The checkpoint does not fit the config: {problem}. Check {translation.cause(key)}.")

    fitted = {}
    for their_key, value in theirs.items():
        if (key := translation.rename(their_key)) is None:
            continue
        if key not in ours:
            raise misfit(key, f"it has {their_key}, for which the config's model has no place")
        # Some of our layers drop axes of length 1, as a linear layer does those of a 1x1 convolution.
        if value.squeeze().shape != ours[key].squeeze().shape:
            raise misfit(key, f"{their_key} has shape {list(value.shape)}, not {list(ours[key].shape)}")
        fitted[key] = value.reshape(ours[key].shape)
    if missing := [key for key in ours if key not in fitted]:
        raise misfit(missing[0], f"it has no weights for {missing[0]} ({len(missing)} missing in all)")
    return fitted
