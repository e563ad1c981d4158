"""The metadata of an ONNX file: what someone needs to use it without this package."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from torch import Tensor

from mmgait_hf.hub.provenance import ancestry_entries
from mmgait_hf.interop.onnx.walk_model import WalkModel
from mmgait_hf.modalities import NUM_JOINTS, Stream, get_stream, streams_of
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.omnigait_any.processing_omnigait_any import OmniGaitAnyProcessor
from mmgait_hf.processing.poses import FLAT, PoseProcessor
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.sensors.conventions import describe_conventions, of_streams

ONNX_FORMAT_VERSION = 2
METADATA_KEY = "mmgait"

DISTANCES = {
    "euclidean": "the mean over parts of the Euclidean distance between the two embeddings' rows",
    "cosine": "the mean over parts of one minus the cosine between the two embeddings' rows",
}
STEPS = {
    "max_frames": "Keep the first {value} frames.",
    "crop_width": "Keep {value} columns, from column (width - {value}) // 2.",
    "middle_frames": "Keep {value} frames, from frame max(frames - {value}, 0) // 2.",
    "fill_gaps": "In each frame, joint by joint in order, replace one whose x is 0 with the frame's current mean x "
    "and y, and 0 as its third value.",
    "body_height": "In each frame, subtract the mean of joints {origin[0]} and {origin[1]} "
    "from the first {axes} values of every joint, and multiply them by {value} / (max y - min y), "
    f"or by 0 if that height is at most {FLAT} of the largest of them in magnitude.",
    "processor": "This model has preprocessing of its own, which only {value} can do.",
}
STEPS_BY_KIND = {
    "image": ("max_frames", "crop_width"),
    "pose": ("max_frames", "middle_frames", "fill_gaps", "body_height"),
}
DESCRIBED_PROCESSORS = (GaitProcessor, PoseProcessor, OmniGaitAnyProcessor)


def describe(model: WalkModel, processor: GaitProcessor, walk: Sequence[Tensor]) -> str:
    """A JSON document. ``walk`` is an example of the inputs."""
    config = model.model.config
    description = {
        "format_version": ONNX_FORMAT_VERSION,
        "exported_by": f"mmgait-hf {version('mmgait-hf')}",
        "model_type": config.model_type,
        "model_digest": model_digest(model.model, processor),
        **ancestry_entries(config.trained_on),
        "inputs": {
            name: _describe_input(get_stream(name), processor, frames)
            for name, frames in zip(model.streams, walk, strict=True)
        },
        "outputs": {
            name: {"streams": streams_of(output), "axes": ["parts", "dim"]}
            for name, output in zip(model.output_names, model.outputs, strict=True)
        },
        "distance": config.distance,
        "distance_is": DISTANCES[config.distance],
    }
    return json.dumps(description, indent=1)


def summarize(model: WalkModel) -> str:
    """The text that viewers show first."""
    config = model.model.config
    return (
        f"{config.model_type}: the gait embedding of one walk, for research on consenting people. "
        f"Training data: {config.trained_on or 'none on record'}. "
        f"The metadata entry {METADATA_KEY!r} says how to prepare the inputs and compare the outputs."
    )


def _describe_input(stream: Stream, processor: GaitProcessor, frames: Tensor) -> dict[str, Any]:
    if stream.kind == "image":
        axes, size = ["frames", "channels", "height", "width"], processor.frame_size
        content = f"{size}x{size} frames aligned on the person, from 0 to 255"
        inside = "Scaling and normalising the values, and everything after it."
    else:
        axes = ["frames", "joints", "values"]
        content = f"{NUM_JOINTS} joints as (x, y, {'confidence' if stream.name == 'pose2d' else 'z'})"
        inside = "Bones, velocities, angles and test-time augmentation where the model uses them, and everything after."
    conventions = of_streams(processor.known_conventions, [stream.name])
    return {
        "content": "; ".join(filter(None, [f"{stream.title}: {content}", describe_conventions(conventions)])),
        "conventions": conventions,
        "dtype": str(frames.numpy().dtype),
        "axes": axes,
        "shape": [None, *frames.shape[1:]],
        "before_the_graph": list_steps(stream, processor),
        "inside_the_graph": inside,
    }


def list_steps(stream: Stream, processor: GaitProcessor) -> list[dict[str, Any]]:
    """What the processor does to a stream, in order: each step's name, its values, and a sentence."""
    settings = {name: getattr(processor, name, None) for name in STEPS_BY_KIND[stream.kind]}
    details: dict[str, Any] = {"axes": 2, "origin": processor.joint_graph(stream.name).shoulders}
    if type(processor) not in DESCRIBED_PROCESSORS:
        settings = {"processor": type(processor).__name__}
    elif isinstance(processor, OmniGaitAnyProcessor) and stream.kind == "pose" and processor.encoders == "published":
        settings["body_height"], details["axes"] = 1, 3 if stream.name == "pose3d" else 2
    return [
        {"step": name, "value": value, "do": STEPS[name].format(value=value, **details)}
        | (details if name == "body_height" else {})
        for name, value in settings.items()
        if value
    ]
