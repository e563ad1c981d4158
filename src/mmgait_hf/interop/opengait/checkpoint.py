"""Loading an OpenGait checkpoint into one of our models, strictly."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor

from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.files import atomic, read_yaml
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.interop.opengait.families import TRANSLATORS, recognize_family
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.interop.opengait.translation import Translation
from mmgait_hf.interop.opengait.weights_file import read_weights
from mmgait_hf.modalities import FRAME_SIZE
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.registry import get_family
from mmgait_hf.models.saving import save_model
from mmgait_hf.sensors.conventions import unknown_conventions


def import_checkpoint(
    checkpoint: str | Path,
    config: str | Path,
    output: str | Path | None = None,
    *,
    modalities: Sequence[str] = (),
    frame_size: int = FRAME_SIZE,
    data: str | Path | None = None,
) -> GaitModel:
    """The model of a checkpoint and its YAML file, in evaluation mode; also saved to ``output`` if that is given.

    A checkpoint does not say how its streams were drawn, or its joints ordered. They are read from ``data``, the
    prepared dataset that it was trained on; without one they stay unknown.
    """
    folder = None if output is None else Path(output).resolve()
    if folder and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise MMGaitError(f"{output} already exists. Choose a new or empty --output.")
    reference = ReferenceConfig(read_yaml(Path(config), "config", last_wins=True), modalities, frame_size)
    weights = read_weights(Path(checkpoint))
    _check_family(weights, reference, checkpoint, config)
    translation = translate(reference)
    dataset = reference.get("data_cfg.dataset_name", "no dataset")
    source = DataSource(kind="unknown", description=f"an imported checkpoint whose config names {dataset}")
    translation.config.data_source = source.model_dump()
    translation.config.conventions = _conventions(translation.config.streams, data)

    model = get_family(translation.config.model_type)(translation.config)
    model.load_state_dict(_fit(weights, model.state_dict(), translation))
    if folder:
        with atomic(folder) as draft:
            save_model(model, draft, "Imported from an OpenGait checkpoint, with its weights unchanged.")
    return model.eval()


def translate(reference: ReferenceConfig) -> Translation:
    name = reference.get("model_cfg.model")
    if name not in TRANSLATORS:
        raise unknown_name("model_cfg.model", name, TRANSLATORS)
    return TRANSLATORS[name](reference)


def _check_family(
    weights: Mapping[str, Tensor], reference: ReferenceConfig, checkpoint: str | Path, config: str | Path
) -> None:
    named, found = reference.get("model_cfg.model"), recognize_family(weights)
    if named not in TRANSLATORS or named == found:
        return
    if found:
        raise MMGaitError(
            f"{checkpoint} holds the weights of another family, {found}, but {config} has model_cfg.model: {named}. "
            "Pass the YAML file that trained this checkpoint."
        )
    layers = list(dict.fromkeys(key.split(".")[0] for key in weights))
    raise MMGaitError(
        f"{config} has model_cfg.model: {named}, but the layers in {checkpoint} ({', '.join(layers[:5])}) are not "
        f"those of any family that can be imported: {', '.join(TRANSLATORS)}."
    )


def _conventions(streams: Sequence[str], data: str | Path | None) -> dict[str, str]:
    if data is None:
        return unknown_conventions(streams)
    split = "train" if read_manifest(data).streams("train") else "test"
    return unknown_conventions(streams) | GaitStore(data, split, streams).conventions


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
