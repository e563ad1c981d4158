"""Keeping walks that can identify nobody out of a gallery, and out of its searches."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from mmgait_hf.data.recordings import convert
from mmgait_hf.data.summary import Note, describe
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS, Recording, get_stream
from mmgait_hf.processing.walks import list_walks, present_walks
from mmgait_hf.sensors.plausibility import check_length

logger = logging.getLogger(__name__)


def screen_walks(streams: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Each stream's walks in canonical form. It is an error if any is blank, implausible or too short."""
    screened: dict[str, list[Any]] = {}
    notes: list[Note] = []
    for name, value in streams.items():
        stream = get_stream(name)
        walks = screened[name] = list(value) if present_walks(stream, value) else list_walks(stream, value)
        for row, walk in enumerate(walks):
            if walk is not None:
                walks[row] = converted(name, walk, f"walk {row + 1}", notes, keep_length=len(streams) > 1)
                check_length(stream, walks[row])
    report(notes)
    return screened


def converted(stream: str, value: object, where: str, notes: list[Note], keep_length: bool) -> Recording:
    """The walk in canonical form. Each change that this takes joins the ``notes``."""
    recording, changes = convert(STREAMS[stream], value, keep_length=keep_length)
    notes += [Note("changed", f"{stream} sequences: {change}", where) for change in changes]
    return recording


def why_unusable(streams: Mapping[str, Recording]) -> str | None:
    """What keeps a walk in canonical form from identifying anybody."""
    try:
        for name, recording in streams.items():
            check_length(STREAMS[name], recording)
    except MMGaitError as error:
        return str(error)
    return None


def report(notes: Iterable[Note]) -> None:
    for line in describe(list(notes)):
        logger.warning("%s", line)
