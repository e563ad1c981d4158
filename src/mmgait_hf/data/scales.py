"""The scale of a whole stream, from a sample of its walks: the value of white, or the unit and up axis of points."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from mmgait_hf.data.pixels import stream_white
from mmgait_hf.data.recordings import StreamScale, arrange, convert
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Recording, Stream
from mmgait_hf.sensors.plausibility.clouds import SAMPLED_FRAMES, body_spans, drop_invalid_points, likely_units

SAMPLED_WALKS = 16


def find_scale(stream: Stream, samples: Iterable[object], stated: StreamScale) -> StreamScale:
    """One option serves all streams, so what the user ``stated`` applies only to those that need it."""
    scale = StreamScale(frame_size=stated.frame_size)
    if stream.kind == "image":
        highs = [float(np.max(frames)) for frames in _arranged(stream, samples) if frames[0].itemsize > 1]
        high = max(filter(np.isfinite, highs), default=0)
        return scale._replace(white=stream_white(high, stated.white) if high > 0 else stated.white)
    if stream.kind == "pose":
        return scale
    walks = [
        [np.array(cloud) for cloud in clouds[:: -(-len(clouds) // SAMPLED_FRAMES)]]
        for clouds in _arranged(stream, samples)
    ]
    spans = [found for walk in walks if (found := body_spans(drop_invalid_points(walk)[0])) is not None]
    typical = np.median(spans, axis=0) if spans else np.zeros(3)
    likely = likely_units(typical)
    if (stream.name, likely, stated.units) == ("radar_pcd", "ft", "m"):  # coarse elevation gives such a height too
        likely = None
    # A sparse cloud can pass in several ways, so what the user stated comes first where the points bear it out.
    first_units = stated.units if stated.units == likely else scale.units
    first_up = stated.up if stated.up[-1] == "xyz"[typical.argmax()] else scale.up
    for units in dict.fromkeys((first_units, stated.units, likely or scale.units)):
        for up in dict.fromkeys((first_up, stated.up)):
            candidate = scale._replace(units=units, up=up)
            if 2 * sum(_passes(stream, walk, candidate) for walk in walks) > len(walks):
                return candidate
    return scale


def _arranged(stream: Stream, samples: Iterable[object]) -> Iterable[Recording]:
    for value in samples:
        with suppress(MMGaitError):
            yield arrange(stream, value)


def _passes(stream: Stream, walk: Recording, scale: StreamScale) -> bool:
    try:
        convert(stream, walk, scale)
    except MMGaitError:
        return False
    return True
