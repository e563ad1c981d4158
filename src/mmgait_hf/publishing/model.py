"""What is published of a model: its weights, fingerprints, settings, card and recipe.

Checkpoints, logs, evaluations, galleries and whatever else a run's folder holds stay at home.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from mmgait_hf.files import read_yaml
from mmgait_hf.hub.parcel import Parcel
from mmgait_hf.hub.provenance import UNKNOWN_ANCESTRY, Ancestry
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.models.loading import MODEL_FILES, load_model, locate_model
from mmgait_hf.models.saving import CARD_NAME, save_model
from mmgait_hf.publishing.checks import check_idle, own_file, own_text, settings_text, without_local_paths
from mmgait_hf.training.recipe import Recipe

RECIPE = "recipe.yaml"
OURS = r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?|training_walks\.safetensors|recipe\.yaml"


def trained_on(config: GaitConfig) -> Ancestry:
    """Weights that name no data may still have been trained on people, by a loop that is not ours."""
    return config.trained_on or UNKNOWN_ANCESTRY


def model_parcel(name: str | Path, repo_id: str | None = None) -> Parcel:
    """With ``repo_id``, the card's example loads the model from there."""
    location = locate_model(name)
    check_idle(location)
    for pattern in MODEL_FILES:
        for path in location.path.glob(pattern):
            own_file(location, path.name)
    model, processor = load_model(name)
    # Saved afresh, so that what is published is what loads, and its only code is our own two lines of imports.
    with TemporaryDirectory() as folder:
        save_model(model, Path(folder), "It was published from a folder without a card.")
        processor.save_pretrained(folder)
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    for file, content in files.items():
        if file.endswith(".json"):
            without_local_paths(content.decode(), location.path / file)
    location.fetch([CARD_NAME, RECIPE])
    card = own_text(location, CARD_NAME) if (location.path / CARD_NAME).is_file() else files[CARD_NAME].decode()
    if repo_id:
        former_name = f'"{location.snapshot.id.repo}"' if location.snapshot else "folder"
        card = card.replace(f"from_pretrained({former_name})", f'from_pretrained("{repo_id}")')
    files[CARD_NAME] = card.encode()
    if (location.path / RECIPE).is_file():
        files[RECIPE] = _recipe(own_file(location, RECIPE)).encode()
    return Parcel(files, OURS)


def _recipe(path: Path) -> str:
    """Only what decides what is learnt. The rest has free text, and may have the path of a protocol's file."""
    settings = read_yaml(path, "recipe")
    return settings_text({key: value for key, value in settings.items() if key not in Recipe.INCIDENTAL}, path)
