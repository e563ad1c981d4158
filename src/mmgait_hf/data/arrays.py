"""Tensors, pictures and nested lists as plain NumPy arrays."""

from typing import Any

import numpy as np
from PIL import Image

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import Stream


def to_array(stream: Stream, value: Any) -> np.ndarray:
    """``value`` as an array of numbers, without a copy where it is one already."""
    if isinstance(value, Image.Image):
        value = picture_pixels(stream, value)
    elif hasattr(value, "detach"):
        tensor = value.detach().cpu()
        value = tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor
    elif is_list(value) and len(value) and not isinstance(value[0], list | int | float):
        value = [to_array(stream, item) for item in value]
        if len(shapes := sorted({item.shape for item in value})) > 1:
            raise MMGaitError(f"got frames of different shapes, such as {shapes[0]} and {shapes[-1]}")
    try:
        array = np.asarray(value)
    except ValueError:
        raise MMGaitError("got nested lists of unequal lengths") from None
    if array.dtype.kind not in "buif":
        raise MMGaitError(f"got a {type(value).__name__} that does not hold numbers")
    return array


def is_list(value: Any) -> bool:
    """Whether ``value`` is a sequence whose items may differ in shape."""
    return isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object and value.ndim > 0
    )


def picture_pixels(stream: Stream, picture: Image.Image) -> np.ndarray:
    """A picture of any mode as grey (H, W) or channels-last pixels. What is transparent becomes black."""
    if picture.mode in ("1", "L", "F") or picture.mode.startswith("I") or (picture.mode, stream.channels) == ("LA", 2):
        return np.asarray(picture)
    if picture.has_transparency_data:
        rgba = np.asarray(picture.convert("RGBA"))
        colour, opacity = rgba[..., :3], rgba[..., 3:]
        if stream.is_silhouette and opacity.min() < opacity.max() and (not colour.any() or _is_outline(opacity)):
            return opacity.repeat(3, axis=-1)  # a figure on nothing, whatever its colours
        pixels = (colour * (opacity / 255)).round().astype(np.uint8)
    else:
        pixels = np.asarray(picture.convert("RGB"))
    if stream.is_silhouette and len(Image.fromarray(pixels).getcolors(2) or ()) == 2:
        brightness = pixels.sum(axis=-1, keepdims=True)  # segmentation tools paint the person in one colour
        return np.where(brightness > brightness.min(), np.uint8(255), np.uint8(0)).repeat(3, axis=-1)
    return pixels


def _is_outline(opacity: np.ndarray) -> bool:
    """Whether what is opaque has a shape, unlike a whole picture with transparent margins."""
    is_opaque = opacity[..., 0] > opacity.max() // 2
    return bool(is_opaque.sum() < 0.9 * is_opaque.any(0).sum() * is_opaque.any(1).sum())
