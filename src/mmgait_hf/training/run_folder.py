"""A training run's output folder: its identity, its checkpoints and the finished model."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml
from transformers.utils import CONFIG_NAME

from mmgait_hf.errors import MMGaitError
from mmgait_hf.files import atomic, write_text
from mmgait_hf.models.loading import load_model
from mmgait_hf.models.modeling import GaitModel
from mmgait_hf.models.saving import save_model
from mmgait_hf.training.recipe import Recipe

RUN_FORMAT_VERSION = 1
KEPT_CHECKPOINTS = 2
STATE_FILE = "training_state.pt"
LOCK_FILE = ".lock"


@dataclass(frozen=True)
class RunFolder:
    """Only the main process may call the methods that write."""

    path: Path

    @property
    def checkpoints(self) -> list[Path]:
        """Oldest first. Each is whole, because it got its name last."""
        return sorted(self.path.glob("checkpoints/step-*[0-9]"), key=step_of)

    def claim(self, recipe: Recipe, data_digest: str, init_from: str | None) -> None:
        """Make this the run's folder. It must be new, or hold an earlier part of the same run."""
        identity = {
            "format_version": RUN_FORMAT_VERSION,
            "data": data_digest,
            "init_from": init_from,
            "recipe": recipe.model_dump(mode="json", exclude=set(Recipe.INCIDENTAL)),
        }
        record = self.path / "run.json"
        others = (entry for entry in self.path.iterdir() if not entry.name.startswith((LOCK_FILE, ".run.json.")))
        if not record.is_file() and any(others):
            raise MMGaitError(f"{self.path} holds other files. Choose a new or empty --output.")
        if self.checkpoints:
            self._check_same_run(json.loads(record.read_bytes()), identity)
        elif (self.path / CONFIG_NAME).exists():
            raise MMGaitError(f"{self.path} holds a model, but no checkpoints to resume. Choose a new --output.")
        for draft in list(self.path.glob("**/.*.partial")):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
        write_text(record, json.dumps(identity, indent=2))
        write_text(self.path / "recipe.yaml", yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False))

    def _check_same_run(self, stored: dict[str, Any], identity: dict[str, Any]) -> None:
        if stored["format_version"] == RUN_FORMAT_VERSION:
            # Settings added since the run began take their defaults.
            earlier = Recipe(**stored["recipe"])
            earlier = earlier.model_copy(update={"model": earlier.resolved_model()})
            stored = stored | {"recipe": earlier.model_dump(mode="json", exclude=set(Recipe.INCIDENTAL))}
        if differences := _differences(stored, identity):
            raise MMGaitError(
                f"{self.path} holds another run ({'; '.join(differences[:5])}). "
                "Repeat its command to resume it, or choose a new --output."
            )

    def save_checkpoint(self, step: int, model: GaitModel, state: dict[str, Any]) -> None:
        """A checkpoint is a model folder plus the optimizer's state. Old ones go only once the new one is whole."""
        with atomic(self.path / "checkpoints" / f"step-{step}") as draft:
            save_model(model, draft, f"Checkpoint of a training run after {step} steps.")
            with (draft / STATE_FILE).open("wb") as file:
                torch.save(state, file)
        for old in self.checkpoints[:-KEPT_CHECKPOINTS]:
            shutil.rmtree(old.rename(old.with_name(f".{old.name}.partial")))

    def load_checkpoint(self, model: GaitModel) -> tuple[int, dict[str, Any]]:
        """Give the model the newest checkpoint's weights, and return its step and the optimizer's state."""
        newest = self.checkpoints[-1]
        # Copied, because weights mapped from a file lie at other alignments, where matrix products round differently.
        model.load_state_dict(load_model(newest)[0].state_dict())
        return step_of(newest), torch.load(newest / STATE_FILE, "cpu", weights_only=True)

    def publish(self, model: GaitModel, origin: str) -> None:
        """Put the model at the top of the folder. The config goes last: it is what marks a finished model."""
        draft = self.path / ".model.partial"
        save_model(model, draft, origin)
        for file in sorted(draft.iterdir(), key=lambda file: file.name == CONFIG_NAME):
            file.replace(self.path / file.name)
        draft.rmdir()


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("step-"))


def _differences(stored: Any, wanted: Any, key: str = "") -> list[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        nested = (_differences(stored.get(name), wanted.get(name), f"{key}.{name}") for name in stored | wanted)
        return [line for lines in nested for line in lines]
    return [] if stored == wanted else [f"{key.lstrip('.')} was {stored!r}, now {wanted!r}"]
