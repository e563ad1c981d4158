"""How streams are drawn, and the order and axes of their joints: the record that datasets and models keep of it."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, cast, get_args

import numpy as np
from pydantic import AfterValidator

from mmgait_hf.errors import unknown_name
from mmgait_hf.modalities import Recording
from mmgait_hf.sensors.drawings import detect_drawing
from mmgait_hf.sensors.pose_geometry import Body, PoseAxes, convert_axes, find_body, units_of
from mmgait_hf.sensors.skeletons import convert_joints
from mmgait_hf.sensors.space import METRES, Axis, Units

UNKNOWN = "unknown"
"""Of weights that came without a record. They are given their input as it comes."""
JOINT_ORDERS = {"coco17": "in COCO's joint order", "h36m17": "in Human3.6M's joint order"}
DRAWINGS = {
    "event": {"grey": "drawn white and black on mid-grey", "red-blue": "drawn red and blue on black"},
    "depth": {"grey": "drawn in grey", "jet": "drawn in JET colours"},
}
UP, UNITS = "pose3d_up", "pose3d_units"
_POSE_DIMENSIONS = {"pose2d": 2, "pose3d": 3}
_MAX_TILT_DEGREES = 25
_WORDS = {
    **dict.fromkeys(_POSE_DIMENSIONS, JOINT_ORDERS),
    UP: {axis: f"upright along {axis}" for axis in get_args(Axis)},
    UNITS: {unit: f"in {unit}" for unit in METRES} | {"other": "in no metric unit"},
    **{stream: words | {"other": "drawn in some other way"} for stream, words in DRAWINGS.items()},
}

MMGAIT_CONVENTIONS = {"pose2d": "coco17", "pose3d": "h36m17", UP: "-y", UNITS: "m", "event": "grey", "depth": "grey"}
"""What `extract` and the simulator write."""
VERSION_1_CONVENTIONS = MMGAIT_CONVENTIONS | {"pose3d": "coco17", "event": "red-blue", "depth": "jet"}
"""What they wrote in 0.2.0."""


def _checked(conventions: dict[str, str]) -> dict[str, str]:
    for key, value in conventions.items():
        if key not in _WORDS:
            raise unknown_name("convention", key, _WORDS)
        if value not in (valid := [*_WORDS[key], UNKNOWN]):
            raise unknown_name(f"{key} convention", value, valid)
    return conventions


Conventions = Annotated[dict[str, str], AfterValidator(_checked)]
"""The drawing or joint order under the name of each stream that has a choice, and the axes of ``pose3d``."""


def detect_conventions(stream: str, recording: Recording, expected: Mapping[str, str] | None = None) -> dict[str, str]:
    """What a recording in canonical form shows. Black frames, and numbers that are no body, show nothing.

    A doubtful drawing is taken to be the ``expected`` one.
    """
    if stream in DRAWINGS:
        drawing = detect_drawing(stream, np.asarray(recording), (expected or {}).get(stream))
        return {stream: drawing} if drawing else {}
    body = find_body(np.asarray(recording)[..., : _POSE_DIMENSIONS[stream]]) if stream in _POSE_DIMENSIONS else None
    if not body:
        return {}
    found = {stream: body.skeleton.name}
    if stream == "pose3d":
        found[UNITS] = units_of(body.height) or "other"
        if _is_upright(np.asarray(recording), body):
            found[UP] = body.up
    return found


def _is_upright(poses: np.ndarray, body: Body) -> bool:
    """Under a steep camera a body lies between two axes, and turning it by a right angle would mend nothing."""
    joints = convert_joints(poses.mean(0), body.skeleton, "coco17")
    upward = joints[5:7].mean(0) - joints[15:17].mean(0)
    return bool(abs(upward["xyz".index(body.up[-1])]) > np.cos(np.radians(_MAX_TILT_DEGREES)) * np.linalg.norm(upward))


def convertible(given: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """The entries of ``wanted`` that differ from ``given``, and that `convert_poses` can bring about."""
    return {
        key: value
        for key, value in wanted.items()
        if key not in DRAWINGS and given.get(key, value) != value and not {given[key], value} & {UNKNOWN, "other"}
    }


def convert_poses(stream: str, recording: Recording, given: Mapping[str, str], wanted: Mapping[str, str]) -> Recording:
    """The recording in the ``wanted`` joint order and axes, as far as they are known. Other streams pass through."""
    changes = convertible(given, of_streams(wanted, [stream]))
    if stream in changes:
        recording = convert_joints(np.asarray(recording), given[stream], wanted[stream], _POSE_DIMENSIONS[stream])
    if changes.keys() & {UP, UNITS}:
        source, target = (
            PoseAxes(
                cast(Axis, side[UP] if UP in changes else "z"), cast(Units, side[UNITS] if UNITS in changes else "m")
            )
            for side in (given, wanted)
        )
        recording = convert_axes(np.asarray(recording), source, target)
    return recording


def foreign_drawings(known: Mapping[str, str] | None, given: Mapping[str, str]) -> dict[str, str]:
    """For each stream that is not drawn as a model knows it, the reason why that model cannot take it."""
    return {
        stream: f"{describe_conventions({stream: given[stream]})}, but this model knows it only {_WORDS[stream][own]}"
        for stream, own in (known or {}).items()
        if stream in DRAWINGS and own not in (UNKNOWN, given.get(stream, own))
    }


def of_streams(conventions: Mapping[str, str], streams: Collection[str]) -> dict[str, str]:
    """The entries that concern these streams."""
    return {key: value for key, value in conventions.items() if _stream_of(key) in streams}


def unknown_conventions(streams: Collection[str]) -> dict[str, str]:
    """The record of weights that may have been trained on anything."""
    return {name: UNKNOWN for name in streams if name in _WORDS}


def stored_conventions(config: Mapping[str, Any]) -> dict[str, str] | None:
    """Of a model's settings. Format version 1 has no record, and only its simulator's conventions are certain."""
    if config.get("format_version") != 1:
        return config.get("conventions")
    streams, is_simulated = config["streams"], (config.get("data_source") or {}).get("kind") == "simulated"
    presumed = of_streams(VERSION_1_CONVENTIONS, streams) if is_simulated else unknown_conventions(streams)
    return presumed | (config.get("conventions") or {})


def describe_conventions(conventions: Mapping[str, str]) -> str:
    """One clause for each stream, for messages and cards."""
    phrases: dict[str, list[str]] = {}
    for key in (key for key in _WORDS if key in conventions):
        phrases.setdefault(_stream_of(key), []).append(_WORDS[key].get(conventions[key], "in a form not on record"))
    return "; ".join(f"{stream} is {', '.join(words)}" for stream, words in phrases.items())


def _stream_of(key: str) -> str:
    return "pose3d" if key in (UP, UNITS) else key
