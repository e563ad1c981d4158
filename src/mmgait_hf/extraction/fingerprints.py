"""Digests that tell whether a recording has been seen before, and with which options."""

from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.sources import Source
from mmgait_hf.extraction.timing import time_lists
from mmgait_hf.sensors.clock import spread

_SAMPLES, _SAMPLE_BYTES = 16, 1 << 16
_WITHOUT_EFFECT = {"depth", "weights", "max_seconds", "max_megabytes", "max_megapixels"}
"""Limits and places. The depth files count by their content."""

_V1_ANY = {"modalities": (), "fps": None, "min_frames": 10}
_V1_CAMERA = _V1_ANY | {"background": None, "threshold": 20, "keep_standing": False}
_V1_CAMERA |= dict.fromkeys(["detector", "segmenter", "max_seconds", "max_megabytes"])
_V1_DEPTH = {"depth": None, "depth_offset": (0, 0), "depth_fps": None, "depth_units": None}
_V1_CLOUD = "CloudOptions", _V1_ANY | {"units": "m", "up": "z", "roi": None, "columns": (), "split": None}
_V1_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "rgb": ("ColourOptions", _V1_CAMERA | {"pose": None} | _V1_DEPTH),
    "ir": ("CameraOptions", _V1_CAMERA),
    "masks": ("Options", _V1_ANY),
    "lidar": _V1_CLOUD,
    "radar": _V1_CLOUD,
    "pose2d": ("PoseOptions", _V1_ANY | {"skeleton": None}),
    "pose3d": ("Pose3dOptions", _V1_ANY | {"skeleton": None, "units": "m", "up": "-y"}),
}
"""Each sensor's options and their defaults, as receipts of format version 1 hashed them."""


def digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def path_key(sensor: str, source: Source) -> str:
    """Names a recording's receipt."""
    place = (sensor, str(source.path.resolve()), *([] if source.key is None else [source.key]))
    return xxhash.xxh3_64_hexdigest(ascii(place).encode())


def content_digest(source: Source) -> str:
    """The same for a copy under any name, and empty if there is nothing to read. Large recordings are sampled."""
    try:
        if source.key is not None:
            return xxhash.xxh3_128_hexdigest(source.array().tobytes())
        sizes = [file.size for file in source.files]
        samples = [_sample(Path(file.address)) for file in spread(source.files, _SAMPLES)]
    except (OSError, MMGaitError):  # extracting it will say why
        return ""
    return digest(sizes, samples) if any(sizes) else ""


def job_digest(source: Source, content: str, options: Options, *others: object) -> str:
    """Of all that decides what a recording gives. An option at its default does not count, so options can be added."""
    stated = options.model_dump(exclude_defaults=True, exclude=_WITHOUT_EFFECT)
    for name, value in stated.items():
        if isinstance(value, str | Path) and Path(value).suffix and Path(value).is_file():
            stated[name] = _sample(Path(value))
    parts = [
        (part.start, [file.base_name for file in part.files], list(map(_sample, time_lists(part.files))))
        if part.is_folder
        else part.start
        for part in _parts(source)
    ]
    return digest(content, source.depth and content_digest(source.depth), parts, sorted(stated.items()), others)


def modified_digest(source: Source) -> str:
    """Of the files' times of change, which show an edit that the samples of `content_digest` miss."""
    return digest([status[2] for status in _statuses(source)])


def version_1_digest(sensor: str, source: Source, options: Options, walk: object, slots: object, one: bool) -> str:
    """The fingerprint that this job had in a receipt of format version 1."""
    name, defaults = _V1_OPTIONS[sensor]
    stated = defaults | {key: getattr(options, key) for key in options.model_fields_set & defaults.keys()}
    settings = f"{name}({', '.join(f'{key}={value!a}' for key, value in stated.items())})"
    times = [part.start for part in _parts(source)], slots
    return xxhash.xxh3_128_hexdigest(f"({walk!a}, {_statuses(source)!a}, {times!a}, {settings}, {one})".encode())


def _parts(source: Source) -> list[Source]:
    return [part for part in (source, source.depth) if part]


def _statuses(source: Source) -> list[tuple[str, int, int]]:
    return [(f.base_name, f.size, Path(f.address).stat().st_mtime_ns) for part in _parts(source) for f in part.files]


def _sample(path: Path) -> str:
    hasher, size = xxhash.xxh3_128(), path.stat().st_size
    with path.open("rb") as file:
        pieces = min(size // _SAMPLE_BYTES + 1, _SAMPLES)
        for position in np.linspace(0, max(size - _SAMPLE_BYTES, 0), pieces).astype(int).tolist():
            file.seek(position)
            hasher.update(file.read(_SAMPLE_BYTES))
    return hasher.hexdigest()
