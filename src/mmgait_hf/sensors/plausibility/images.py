"""Images that are not masks. Any picture may be a person's, so only a walk without one is refused."""

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Stream


def check_images(stream: Stream, frames: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Single blank frames stay: an event camera sees nothing while nothing moves, and a radar can miss a person."""
    if all(map(is_uniform, frames)):
        raise MMGaitError(f"got {len(frames)} blank frames, each of one colour, so nobody is in them")
    return frames, []


def is_uniform(frame: np.ndarray) -> bool:
    """Whether a channels-first or grey frame has a single colour."""
    return not (frame != frame[..., :1, :1]).any()
