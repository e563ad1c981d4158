"""A folder of silhouette images as one aligned sequence."""

from collections import Counter
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from mmgait_hf.data.frame_names import frame_order
from mmgait_hf.data.images import MAX_PAGES, read_image, read_pages
from mmgait_hf.data.listing import File
from mmgait_hf.data.pixels import as_uint8
from mmgait_hf.data.summary import Note, Reading
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE, STREAMS, Stream
from mmgait_hf.sensors.align import align_silhouette
from mmgait_hf.sensors.plausibility.masks import BLANK, INVERTED, detect_coding, is_blank

NO_MASK = "frames that are not a figure on a plain background"
ODD_POLARITY = "frames whose black and white are the other way round than in the rest of their walk"
MAX_IMAGES = MAX_PAGES
"""Of one walk."""


def read_masks(stream: Stream, files: Sequence[File], reading: Reading, size: int = FRAME_SIZE) -> None:
    """Add the aligned frames of one walk to ``reading``, with a note for those left out or changed."""
    folder = files[0].folder
    if len(files) > MAX_IMAGES:
        reading.skip(f"walks over the limit of {MAX_IMAGES:,} images", folder, f"{len(files):,} images")
        return
    in_order = [files[place] for place in frame_order([file.base_name for file in files])]
    masks = [_aligned(pixels, is_lossy, size) for pixels, is_lossy in _pictures(stream, in_order, reading)]
    # Among masks of one polarity, one of the other is a failure of the segmentation, such as a flash of light.
    is_inverted = 2 * sum(INVERTED in notes for _, notes in masks) > sum(frame is not None for frame, _ in masks)
    frames, left_out, changed = [], Counter[str](), Counter[str]()
    for frame, notes in masks:
        if frame is None or (INVERTED in notes) != is_inverted:
            left_out.update(notes if frame is None else [ODD_POLARITY])
        else:
            frames.append(frame)
            changed.update(notes)
    for reason, count in left_out.items():
        reading.skip(reason, folder, f"{count} of {len(masks)}", count)
    reading.notes += [Note("changed", f"{stream.name} sequences: {change}", folder) for change in changed]
    if frames:
        reading.streams[stream.name] = np.stack(frames)
    else:
        reading.skip("walks without a usable frame", folder)


def to_mask(pixels: np.ndarray, is_lossy: bool) -> tuple[np.ndarray, list[str]]:
    """The figure in one picture, in white on black, and what was changed. Raises `MMGaitError` if it is no mask."""
    changes: list[str] = []
    if pixels.ndim == 3:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    elif pixels.dtype == bool:
        grey = pixels * np.uint8(255)
    else:
        grey = as_uint8(STREAMS["rgb_sils"], pixels, None, changes)
    coding = detect_coding(grey[None], is_lossy)
    return coding.decode(grey), changes + coding.changes


def _pictures(stream: Stream, files: Sequence[File], reading: Reading) -> Iterator[tuple[np.ndarray, bool]]:
    """A walk is one picture a file, or the pages of its only file."""
    for file in files:
        try:
            if len(files) > 1:
                yield read_image(stream, file)
            else:
                yield from ((page.pixels, page.is_lossy) for page in read_pages(stream, file))
        except MMGaitError as error:
            reading.skip("unreadable images", file.name, str(error))


def _aligned(pixels: np.ndarray, is_lossy: bool, size: int) -> tuple[np.ndarray | None, list[str]]:
    """The frame with what was changed in it, or ``None`` with the reason why it is of no use."""
    try:
        mask, changes = to_mask(pixels, is_lossy)
    except MMGaitError:
        return None, [NO_MASK]
    frame = align_silhouette(mask, size)
    return (None, [BLANK]) if frame is None or is_blank(frame) else (frame, changes)
