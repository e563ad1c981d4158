"""A picture of a track, to check it by eye."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

from mmgait_hf.modalities import STREAMS, Recording

_COLUMNS = 16


def draw_preview(streams: Mapping[str, Recording]) -> Image.Image | None:
    """Evenly spread frames, in one row for each image stream; ``None`` if there is none."""
    rows = []
    for name, recording in streams.items():
        if STREAMS[name].kind == "image":
            frames = np.asarray(recording)[np.linspace(0, len(recording) - 1, _COLUMNS).round().astype(int)]
            row = np.concatenate(list(frames), axis=-1).reshape(STREAMS[name].channels, frames.shape[-2], -1)
            rows.append(row[np.minimum(range(3), len(row) - 1)].transpose(1, 2, 0))
    return Image.fromarray(np.vstack(rows)) if rows else None
