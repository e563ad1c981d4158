"""Results in files: their layout, and keeping one run from replacing another's."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xxhash
from pydantic import ValidationError

from mmgait_hf.errors import MMGaitError, invalid_settings
from mmgait_hf.evaluation.averages import Scores
from mmgait_hf.evaluation.bootstrap import ByPerson
from mmgait_hf.evaluation.overlap import OverlapCounts
from mmgait_hf.files import needing_room, write_text
from mmgait_hf.hub.provenance import Ancestry, ancestry_entries

RESULTS_FORMAT_VERSIONS = (1, 2)
HOW_TO_EVALUATE = "Write one with `mmgait evaluate MODEL --data DIR --json FILE`."
_HEAD = 1024  # bytes at the start of a file, within which it names its run

T = TypeVar("T")
SavedJson = Mapping[str, Any] | str | Path


def results_version(*overlaps: OverlapCounts | None) -> int:
    """A reader of version 1 would show results on training data without their warning."""
    return 2 if any(overlap and overlap.people for overlap in overlaps) else 1


def run_name(kind: str, *inputs: object) -> str:
    """A name that two runs share only if they have the same inputs, and so the same figures."""
    return f"{kind}-{xxhash.xxh3_64_hexdigest(json.dumps(inputs).encode())}"


def check_destinations(paths: Iterable[Path | None], run: str, overwrite: bool) -> None:
    """Raise unless each file can be written, and holds nothing but an earlier result of the same ``run``."""
    for path in (path.expanduser() for path in paths if path):
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise MMGaitError(f"{path} cannot be written, because {folder} is not a writable folder. Name another.")
        if path.exists() and not path.is_file():
            raise MMGaitError(f"{path} is not a regular file. Name a file.")
        if path.is_file() and path.stat().st_size and not overwrite:
            with path.open("rb") as file:
                if f'"{run}"'.encode() not in file.read(_HEAD):
                    raise MMGaitError(
                        f"{path} exists, and is not the result of a run with the same weights, data, protocol and "
                        "tasks. Name another file, or pass --overwrite to replace it."
                    )


def read_json(source: SavedJson, parse: Callable[[Mapping[str, Any]], T]) -> T:
    """What ``parse`` makes of an evaluation's JSON, given as its file or its content."""
    name = source_name(source)
    try:
        saved = source if isinstance(source, Mapping) else json.loads(Path(source).expanduser().read_bytes())
        if (version := saved["format_version"]) in RESULTS_FORMAT_VERSIONS:
            return parse(_migrated(saved))
    except OSError as error:
        raise MMGaitError(f"{name} cannot be read ({error.strerror}). {HOW_TO_EVALUATE}") from error
    except ValidationError as error:
        raise MMGaitError(f"{invalid_settings(name, error)}\n{HOW_TO_EVALUATE}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise MMGaitError(f"{name} is damaged, or is not the JSON of an evaluation. {HOW_TO_EVALUATE}") from error
    raise MMGaitError(f"{name} has format version {version!r} instead of 1 or 2. {HOW_TO_EVALUATE}")


def _migrated(saved: Mapping[str, Any]) -> dict[str, Any]:
    """With the keys that 0.2.0 did not write."""
    record = "model_ancestry" not in saved and saved.get("model_data_source")
    entries = ancestry_entries(Ancestry.from_description(record), "model_") if record else {}
    return {"model_ancestry": None, "training_overlap": None, "left_out": {}, "data_warnings": [], **saved, **entries}


def source_name(source: SavedJson) -> str:
    return "The mapping" if isinstance(source, Mapping) else str(source)


def write_json(path: str | Path, content: Mapping[str, Any]) -> None:
    """Indented, but with each list of numbers on one line."""
    text = json.dumps(content, indent=1, allow_nan=False)
    write_result(path, re.sub(r"\n +(?=[-\d])|(?<=\d)\n +(?=\])", "", text) + "\n")


def write_result(path: str | Path, text: str) -> None:
    with needing_room(path, "Any earlier file of that name is unchanged"):
        write_text(Path(path).expanduser(), text)


def pack_people(scores: Scores) -> dict[str, Any]:
    """Each person's figures, without names. Most tasks weigh people alike, so each list of weights is kept once."""
    weights: dict[tuple[float, ...], int] = {}

    def pack(figure: ByPerson) -> dict[str, Any]:
        position = weights.setdefault(tuple(figure.weights.round(6).tolist()), len(weights))
        return {"weights": position, "values": figure.values.round(2).tolist()}

    figures = {
        str(task): {
            condition: {name: pack(figure) for name, figure in score.by_person.items()}
            for condition, score in scores[task].items()
        }
        for task in scores
    }
    return {"weights": [list(row) for row in weights], "figures": figures}


def unpack_people(packed: Mapping[str, Any], task: str, condition: str, figure: str) -> ByPerson:
    entry = packed["figures"][task][condition][figure]
    return ByPerson(*np.array([entry["values"], packed["weights"][entry["weights"]]], dtype=float))
