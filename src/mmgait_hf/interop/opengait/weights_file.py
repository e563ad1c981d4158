"""Finding the weights in a checkpoint, whichever training script saved it."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeGuard

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from mmgait_hf.errors import MMGaitError

USUAL_KEYS = ("model", "state_dict", "model_state_dict")
"""These win where a file has several sets of tensors, such as an average of the weights or a loss's own."""
WRAPPERS = re.compile(r"^((module|model|_orig_mod)\.)+|(?<=\.)(module|_orig_mod)\.")
"""What DataParallel, Lightning and ``torch.compile`` add to a key."""


def read_weights(path: Path) -> dict[str, Tensor]:
    """The state dict, under the keys of the bare model. Nothing in the file can run code."""
    if not path.is_file():
        raise MMGaitError(f"The checkpoint {path} is not a file.")
    try:
        is_safetensors = path.suffix.lower() == ".safetensors"
        content = load_file(path) if is_safetensors else torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, SafetensorError, RuntimeError, EOFError, OSError, IndexError, KeyError) as error:
        raise MMGaitError(
            f"{path} is damaged, or holds objects other than tensors, which could run code and are never loaded. "
            "Expected the .pt file that OpenGait's trainer saves, or one from torch.save(model.state_dict(), FILE)."
        ) from error
    return {WRAPPERS.sub("", key): value for key, value in _find_state_dict(content, path).items()}


def _find_state_dict(content: object, path: Path) -> Mapping[str, Tensor]:
    if _is_state_dict(content):
        return content
    entries = content if isinstance(content, Mapping) else {}
    found = [key for key, value in entries.items() if _is_state_dict(value)]
    found = [key for key in USUAL_KEYS if key in found][:1] or found
    if len(found) == 1:
        return entries[found[0]]
    if found:
        raise MMGaitError(
            f"{path} holds several sets of weights, under {found}. Save the one to import alone, or under 'model'."
        )
    held = f"the keys {list(entries)[:8]}" if entries else f"a {type(content).__name__}"
    raise MMGaitError(
        f"{path} holds {held}, and no weights. Expected a state dict, alone or under a key such as 'model'."
    )


def _is_state_dict(content: object) -> TypeGuard[Mapping[str, Tensor]]:
    entries = content.items() if isinstance(content, Mapping) else ()
    return bool(entries) and all(isinstance(key, str) and isinstance(value, Tensor) for key, value in entries)
