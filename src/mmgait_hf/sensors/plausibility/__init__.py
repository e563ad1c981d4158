"""Whether a stream can show a walking person: one check for each kind, shared by every way in.

A check takes a stream in its canonical shape, and returns it with a phrase for each change. What has one reading is
converted, and what has none or several raises `MMGaitError`. A good recording comes back as the same object.
"""

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_RATE, Recording, Stream
from mmgait_hf.sensors.plausibility.clouds import check_clouds
from mmgait_hf.sensors.plausibility.images import check_images, is_uniform
from mmgait_hf.sensors.plausibility.masks import check_masks
from mmgait_hf.sensors.plausibility.poses import check_poses

MIN_FRAMES = 6
"""With fewer, a walk lies farther from the same person's other walks than a stranger's does."""


def check(stream: Stream, recording: Recording, keep_length: bool = False) -> tuple[Recording, list[str]]:
    """Check one walk of any length. With ``keep_length``, masks stay in step with the walk's other streams."""
    if isinstance(recording, list):
        return check_clouds(stream, recording)
    if stream.kind == "pose":
        return check_poses(stream, recording)
    return check_masks(stream, recording, keep_length) if stream.is_silhouette else check_images(stream, recording)


def distinct_frames(stream: Stream, recording: Recording, enough: int = MIN_FRAMES) -> int:
    """The number of different frames that show something, counted up to ``enough``."""
    seen = set()
    for frame in recording:
        if not (is_uniform(frame) if stream.kind == "image" else not np.any(frame)):
            seen.add(frame.tobytes())
        if len(seen) == enough:
            break
    return len(seen)


def check_length(stream: Stream, recording: Recording) -> None:
    """Refuse a walk that is too short to identify anybody. Repeated and blank frames do not count."""
    if (count := distinct_frames(stream, recording)) < MIN_FRAMES:
        others = f" (of {len(recording)}; the others are repeats or blank)" if count < len(recording) else ""
        raise MMGaitError(
            f"{stream.name}: the walk has {count} distinct frame{'s' * (count != 1)}{others}, which is too short to "
            f"identify anybody. It needs at least {MIN_FRAMES}: pass a second or more, at {FRAME_RATE} frames a second."
        )
