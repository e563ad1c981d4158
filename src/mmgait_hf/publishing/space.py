"""A Space that runs the demo, with the package's source beside its app, so that it needs no release on PyPI.

A wheel would not do: a Space installs its requirements before its own files are copied in.
"""

import re
from dataclasses import dataclass
from importlib.metadata import requires
from pathlib import Path

from mmgait_hf.data.format import SPLITS, locate_dataset, read_manifest
from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.evaluation.protocol import BUILT_IN, load_protocol
from mmgait_hf.files import read_yaml
from mmgait_hf.hub.cards import render
from mmgait_hf.hub.parcel import Content, Parcel
from mmgait_hf.hub.provenance import Sources
from mmgait_hf.models.loading import PACKAGED_MODELS, load_model, locate_model
from mmgait_hf.publishing import model as published_model
from mmgait_hf.publishing.checks import settings_text
from mmgait_hf.retrieval.walk_files import pick_outputs

PACKAGE = Path(__file__).parents[1]
SOURCE_SUFFIXES = {".css", ".jinja", ".js", ".json", ".py", ".typed", ".yaml"}
PACKAGED_FILES = ("config.json", "model.safetensors", "processor_config.json", "README.md")
MODEL_FOLDER, PROTOCOL_FILE = "model", "protocol.yaml"
_MODEL_SETTINGS = r"(processor_)?config\.json|(modeling|processing)_mmgait\.py|README\.md"
OURS = rf"{PACKAGE.name}/.+|{MODEL_FOLDER}/({published_model.OURS}|{_MODEL_SETTINGS})|{re.escape(PROTOCOL_FILE)}"


@dataclass(frozen=True)
class Space:
    """What a Space shows. A model's folder is bundled, and a Hub id is kept as its present commit."""

    model: str | Path
    data: str | Path | None
    protocol: str | Path
    split: str
    people: int
    views: int

    def sources(self) -> Sources:
        """Where its weights and walks came from. Raises if they would not make a page."""
        model, processor = load_model(self.model)
        sources = {"Training data": published_model.trained_on(model.config)}
        load_protocol(self.protocol)
        if self.split not in SPLITS:
            raise unknown_name("split", self.split, SPLITS)
        if self.data:
            if not locate_dataset(self.data).snapshot:
                raise MMGaitError(
                    f"A Space reads its data from the Hub, and {self.data} is a folder. "
                    "Push it with `mmgait push dataset`, and give that id as --data, as owner/name@main."
                )
            manifest = read_manifest(self.data)
            pick_outputs(model.config, manifest.streams(self.split), (), f"The {self.split} split of {self.data}")
            return sources | {"Data": manifest.source}
        Exhibit(model, processor, protocol=self.protocol, people=self.people, views=self.views).close()
        return sources

    def parcel(self, sources: Sources) -> Parcel:
        files = _package_files()
        model = locate_model(self.model)
        is_bundled = not model.snapshot and self.model not in PACKAGED_MODELS
        if is_bundled:
            bundle = published_model.model_parcel(self.model)
            files |= {f"{MODEL_FOLDER}/{name}": content for name, content in bundle.files.items()}
        elif not model.snapshot:
            files |= {
                _in_space(path): path for path in (PACKAGED_MODELS[str(self.model)] / name for name in PACKAGED_FILES)
            }
        has_own_protocol = str(self.protocol) not in BUILT_IN
        if has_own_protocol:
            protocol = Path(self.protocol).expanduser()
            files[PROTOCOL_FILE] = settings_text(read_yaml(protocol, "protocol", strings_only=True), protocol).encode()
        values = {
            "space": self,
            "sources": sources,
            "model_folder": MODEL_FOLDER if is_bundled else None,
            "model_id": model.snapshot and model.snapshot.id,
            "data_id": self.data and str(locate_dataset(self.data)),
            "protocol_file": PROTOCOL_FILE if has_own_protocol else None,
        }
        files["app.py"] = render("space_app.py.jinja", **values).encode()
        files["README.md"] = render("space_card.md.jinja", **values).encode()
        files["requirements.txt"] = _requirements().encode()
        return Parcel(files, OURS)


def _package_files() -> dict[str, Content]:
    """The installed package's source, without its weights, its caches or anything else that strayed into it."""
    named = {_in_space(path): path for path in PACKAGE.rglob("*") if path.suffix in SOURCE_SUFFIXES and path.is_file()}
    of_models = {folder / name for folder in PACKAGED_MODELS.values() for name in PACKAGED_FILES}
    return {name: path for name, path in named.items() if "/." not in name and path not in of_models}


def _in_space(path: Path) -> str:
    return path.relative_to(PACKAGE.parent).as_posix()


def _requirements() -> str:
    lines = ["# The package's dependencies with its demo extra. The package itself is uploaded beside app.py."]
    for line in requires("mmgait-hf") or ():
        requirement, _, marker = line.partition(";")
        if not marker or re.fullmatch(r" *extra == .demo.", marker):
            lines.append(requirement.strip())
    return "\n".join(lines) + "\n"
