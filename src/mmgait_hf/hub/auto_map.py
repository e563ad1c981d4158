"""Making saved folders load with ``trust_remote_code=True`` without copying our source into them."""

import os
from pathlib import Path


class LoadsFromPackage:
    """Mixin for configs, models and processors whose saved folders point back at the installed package."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing: transformers would copy the class's source into every folder saved afterwards."""


def write_shim(folder: str | os.PathLike[str], module: str, classes: dict[str, str]) -> dict[str, str]:
    """Write a module that imports ``classes`` (Auto class -> our class), and return the ``auto_map`` for it."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    line = f"from mmgait_hf import {', '.join(classes.values())}  # noqa: F401\n"
    Path(folder, f"{module}.py").write_text(line, encoding="utf-8")
    return {auto_class: f"{module}.{name}" for auto_class, name in classes.items()}
