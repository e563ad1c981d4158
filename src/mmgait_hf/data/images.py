"""Image files as pixels."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from mmgait_hf.data.arrays import picture_pixels
from mmgait_hf.data.listing import File
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Stream

IMAGE_SUFFIXES = (".png", ".apng", ".jpg", ".jpeg", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
MAX_IMAGE_BYTES = 64 << 20
MAX_IMAGE_PIXELS = 4096 * 4096
MAX_PAGES = 16_000
MAX_FILE_PIXELS = 1 << 31

_SUBFILE_TYPE = 254


class Page(NamedTuple):
    """One picture of an image file."""

    pixels: np.ndarray
    """Upright; grey at any depth, or RGB."""
    is_lossy: bool
    seconds: float | None
    """How long an animation shows it."""


def read_image(stream: Stream, file: File) -> tuple[np.ndarray, bool]:
    """The pixels of a file of one picture, and whether its format is lossy."""
    page, *others = islice(read_pages(stream, file), 2)
    if others:
        raise MMGaitError(
            "holds several pictures, where one frame was expected. An animation or a stack needs a folder of its own"
        )
    return page.pixels, page.is_lossy


def read_pages(stream: Stream, file: File) -> Iterator[Page]:
    """Each frame of a GIF, APNG or WebP animation, each page of a TIFF, or the one picture of any other file."""
    content = file.read(MAX_IMAGE_BYTES)
    with _explained():
        picture = _open(content)
        is_lossy = picture.format in ("JPEG", "MPO") or (picture.format == "WEBP" and _is_lossy_webp(content))
        for page in _pages(picture):
            pixels = picture_pixels(stream, ImageOps.exif_transpose(page))
            yield Page(pixels, is_lossy, page.info.get("duration", 0) / 1000 or None)


def count_pages(file: File, most: int = MAX_PAGES) -> int:
    """The number of pictures that `read_pages` gives, counted up to ``most``."""
    with _explained():
        return sum(1 for _ in islice(_pages(_open(file.read(MAX_IMAGE_BYTES))), most))


def _open(content: bytes) -> Image.Image:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        return Image.open(io.BytesIO(content), formats=IMAGE_FORMATS)


def _pages(picture: Image.Image) -> Iterator[Image.Image]:
    """Without what is no frame: a photo's previews, a TIFF's thumbnails, and the poster of an APNG."""
    pages = [picture] if picture.format == "MPO" else ImageSequence.Iterator(picture)
    pixels = 0
    for number, page in enumerate(pages):
        if page.width * page.height > MAX_IMAGE_PIXELS:
            raise Image.DecompressionBombError
        if number >= MAX_PAGES or (pixels := pixels + page.width * page.height) > MAX_FILE_PIXELS:
            raise MMGaitError(f"is over the limit of {MAX_PAGES:,} pictures, or {MAX_FILE_PIXELS:,} pixels in all")
        is_thumbnail = number and getattr(page, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & 1
        if not is_thumbnail and (number or not page.info.get("default_image")):
            yield page


def _is_lossy_webp(content: bytes) -> bool:
    """Pillow does not say. The chunk of a lossless picture is named VP8L."""
    return b"VP8L" not in content


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except MMGaitError:
        raise
    except Image.DecompressionBombError:
        raise MMGaitError(f"is over the limit of {MAX_IMAGE_PIXELS:,} pixels") from None
    except Image.UnidentifiedImageError:
        raise MMGaitError("is not an image") from None
    except Exception as error:  # each of Pillow's decoders has its own ways to fail
        raise MMGaitError(f"is damaged ({error})") from error
