"""Recognising a sequence by its content, whatever its names and files."""

import numpy as np
import xxhash

from mmgait_hf.modalities import Recording

SAMPLED_FRAMES = 4
"""Enough to tell sequences apart, without reading a whole dataset."""
MIN_DETAIL = 12
"""With fewer values that stand out from the rest, two people's sequences may be equal by chance."""


def sequence_fingerprint(recording: Recording) -> int | None:
    """A 64-bit hash of the length and a few frames of one stream of one walk, in the form of `convert` or a store.

    Blank and frozen sequences have none: sensors that fail give the same ones for everybody.
    """
    if isinstance(recording, list):
        recording = [points[:, :3] for points in recording if len(points)]
    if not (length := len(recording)):
        return None
    count = min(SAMPLED_FRAMES, length)
    # From the middle of equal spans, since the walker is often out of view at both ends.
    frames = [recording[(2 * span + 1) * length // (2 * count)].ravel() for span in range(count)]
    frames = [frame if frame.dtype == np.uint8 else frame.astype(np.float32) for frame in frames]
    contents = [frame.tobytes() for frame in frames]
    is_frozen = length > 1 and len(set(contents)) == 1
    if is_frozen or sum(np.count_nonzero(frame != frame[0]) for frame in frames) < MIN_DETAIL:
        return None
    return xxhash.xxh3_64_intdigest(b"".join(contents), seed=length)
