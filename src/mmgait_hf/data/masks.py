"""A folder of silhouette images as one aligned sequence."""

import re
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from mmgait_hf.data.images import read_image, to_bytes
from mmgait_hf.data.listing import File
from mmgait_hf.data.summary import Reading
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Stream
from mmgait_hf.sensors.align import align_silhouette

MAX_IMAGES = 16_000
"""Of one walk."""

JPEG_NOISE = 8
"""The grey level that compression can give a black background."""
WHITE_SHARE = 0.6
"""A figure that is at least this white is a mask; a darker one is a photo or a label map, cut out on black."""
BORDER_SHARE = 0.75
"""A figure that covers more of the frame's border than this is the background."""
INVERTED = "frames that are not a light figure on black"


def read_masks(stream: Stream, files: Sequence[File], reading: Reading) -> None:
    """Add the aligned frames of one walk to ``reading``, with a note for those left out."""
    folder = files[0].folder
    if len(files) > MAX_IMAGES:
        reading.skip(f"walks over the limit of {MAX_IMAGES:,} images", folder, f"{len(files):,} images")
        return
    frames = []
    left_out: dict[str, int] = defaultdict(int)
    for file in sorted(files, key=lambda file: natural_order(file.base_name)):
        try:
            mask = read_mask(stream, file)
        except MMGaitError as error:
            reading.skip("unreadable images", file.name, str(error))
            continue
        if is_inverted(mask):
            left_out[INVERTED] += 1
        elif (frame := align_silhouette(mask)) is None:
            left_out["blank frames"] += 1
        else:
            frames.append(frame)
    for reason, count in left_out.items():
        reading.skip(reason, folder, f"{count} of {len(files)}", count)
    if frames:
        reading.add(stream, np.stack(frames), folder)
    else:
        reading.skip("walks without a usable frame", folder)


def natural_order(name: str) -> tuple[list[int | str], str]:
    """A sort key that puts ``2.png`` before ``10.png``."""
    pieces = re.split(r"([0-9]{1,100})", name.casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], name


def read_mask(stream: Stream, file: File) -> np.ndarray:
    """The figure in an image file, in white on black."""
    pixels, is_lossy = read_image(stream, file)
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    elif pixels.dtype != np.uint8:
        pixels = to_bytes(pixels, float(pixels.max()))
    return _figure(pixels, is_lossy)


def is_inverted(mask: np.ndarray) -> bool:
    return bool(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 255 * BORDER_SHARE)


def _figure(grey: np.ndarray, is_lossy: bool) -> np.ndarray:
    """The person in white on black. A clean mask passes unchanged, soft edges included."""
    white, visible = np.count_nonzero(grey >= 192), np.count_nonzero(grey > 32)
    if white and white >= WHITE_SHARE * visible:
        return cv2.threshold(grey, 127, 255, cv2.THRESH_BINARY)[1] if is_lossy else grey
    if not is_lossy:
        return cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY)[1]
    return cv2.medianBlur(cv2.threshold(grey, JPEG_NOISE, 255, cv2.THRESH_BINARY)[1], 5)
