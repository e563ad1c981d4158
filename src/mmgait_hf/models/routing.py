"""Checking a model's inputs, and choosing what to compute from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from mmgait_hf.errors import MMGaitError, unknown_name
from mmgait_hf.modalities import streams_of
from mmgait_hf.models.configuration import GaitConfig
from mmgait_hf.processing.packed import Packed


def unpack_streams(config: GaitConfig, inputs: Mapping[str, Any]) -> dict[str, Packed]:
    """Pair each stream's frames with their lengths, in the config's order."""
    for key in inputs:
        if key.removesuffix("_lengths") not in config.streams and key != "return_dict":
            raise unknown_name("model input", key, config.streams)
    streams = {}
    for name in config.streams:
        values, lengths = inputs.get(name), inputs.get(f"{name}_lengths")
        if values is None and lengths is None:
            continue
        if not isinstance(values, Tensor) or lengths is None:
            raise MMGaitError(f"{name} must come from the processor: model(**processor({name}=[walk])).")
        lengths = tuple(lengths.tolist() if isinstance(lengths, Tensor) else lengths)
        if sum(lengths) != len(values) or min(lengths, default=0) < 1:
            raise MMGaitError(f"{name}_lengths must be positive and add up to {len(values)} frames, got {lengths}.")
        streams[name] = Packed(values, lengths)
    if not streams:
        raise MMGaitError(f"The model got no stream. It takes: {', '.join(config.streams)}.")
    return streams


def choose_outputs(
    config: GaitConfig, streams: Mapping[str, Packed], asked: str | Sequence[str] | None, *, with_fusions: bool
) -> dict[str, str]:
    """Map each output's name as asked to its name in ``config.outputs``."""
    if asked is None:
        possible = [name for name in config.outputs if set(streams_of(name)) <= streams.keys()]
        unfused = [name for name in possible if "+" not in name]
        # With nothing possible, the first output explains what is missing.
        asked = (possible if with_fusions else unfused) or possible or config.outputs[:1]
    names = [asked] if isinstance(asked, str) else asked
    if not names:
        raise MMGaitError(f"`outputs` is empty. Valid: {', '.join(config.outputs)}.")
    chosen = {name: find_output(config, name) for name in names}
    for name in chosen:
        if missing := [stream for stream in streams_of(name) if stream not in streams]:
            raise MMGaitError(f"The output {name!r} needs {' and '.join(missing)}, but got only {', '.join(streams)}.")
        _count_walks({stream: streams[stream] for stream in streams_of(name)}, f"The output {name!r}")
    return chosen


def find_output(config: GaitConfig, name: str) -> str:
    """The model's own name for an output whose streams may be named in any order."""
    for output in config.outputs:
        if sorted(streams_of(output)) == sorted(streams_of(name)):
            return output
    raise unknown_name("output", name, config.outputs)


def unpack_labels(config: GaitConfig, labels: Tensor | Sequence[int], streams: Mapping[str, Packed]) -> Tensor:
    """One class index for each walk, on the streams' device."""
    walks = _count_walks(streams, "The loss")
    expected = f"`labels` must be {walks} whole numbers from 0 to {config.num_classes - 1}, one for each walk"
    if not isinstance(labels, Tensor) and any(isinstance(label, str) for label in labels):
        raise MMGaitError(f"{expected}, but they are names. Number the people first.")
    labels = torch.as_tensor(labels)
    # Looking at values on a GPU would stall it.
    out_of_range = config.softmax_weight and labels.is_cpu and ((labels < 0) | (labels >= config.num_classes)).any()
    if labels.shape != (walks,) or labels.is_floating_point() or out_of_range:
        raise MMGaitError(f"{expected}, got {labels}.")
    return labels.to(next(iter(streams.values())).values.device, torch.long)


def _count_walks(streams: Mapping[str, Packed], user: str) -> int:
    counts = {name: len(packed.lengths) for name, packed in streams.items()}
    if len(set(counts.values())) > 1:
        raise MMGaitError(f"{user} needs the same walks in every stream, but the numbers of walks are {counts}.")
    return next(iter(counts.values()))
