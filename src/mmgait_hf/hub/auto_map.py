"""Making saved folders load with ``trust_remote_code=True`` without copying our source into them."""

import os
from pathlib import Path
from typing import Any


class LoadsFromPackage:
    """Mixin for configs, models and processors whose saved folders point back at the installed package."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing: transformers would copy the class's source into every folder saved afterwards."""

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        """With ``push_to_hub=True``, a new repository is private unless you say otherwise."""
        private = {"private": True} if kwargs.get("push_to_hub") else {}
        return super().save_pretrained(*args, **private | kwargs)  # type: ignore[misc]

    def push_to_hub(self, *args: Any, private: bool | None = True, **kwargs: Any) -> Any:
        """A new repository is private unless you say otherwise: weights trained on people are biometric data."""
        return super().push_to_hub(*args, private=private, **kwargs)  # type: ignore[misc]


def write_shim(folder: str | os.PathLike[str], module: str, classes: dict[str, str]) -> dict[str, str]:
    """Write a module that imports ``classes`` (Auto class -> our class), and return the ``auto_map`` for it."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    line = f"from mmgait_hf import {', '.join(classes.values())}  # noqa: F401\n"
    Path(folder, f"{module}.py").write_text(line, encoding="utf-8")
    return {auto_class: f"{module}.{name}" for auto_class, name in classes.items()}
