"""The mistakes of the two ways to cut a person out: a network, and background subtraction.

Frames are stacked into one tall image, so that each filter runs once. Their margins keep them apart.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mmgait_hf.sensors.align import align_silhouette
from mmgait_hf.simulation.noise import blotches
from mmgait_hf.simulation.person import Material
from mmgait_hf.simulation.raycast import Sight

_SUBTRACTED_SHARE = 0.5
_LEAST_AREA = 0.55
"""A mask with less of the body than this is a lost detection, which no recording keeps."""
_CAMOUFLAGE_ODDS = {
    Material.SKIN: 0.3,
    Material.HAIR: 0.12,
    Material.TOP: 0.2,
    Material.BOTTOM: 0.3,
    Material.SHOES: 0.3,
}
_CLEANING = ((cv2.MORPH_CLOSE, (1, 3, 3, 3, 5)), (cv2.MORPH_OPEN, (1, 3)), (cv2.MORPH_DILATE, (1, 1, 1, 2, 3)))
"""The usual steps after subtraction, and the sides in pixels from which a walk draws each one's square."""


def segment(sight: Sight, noise: float, is_varied: bool, rng: np.random.Generator) -> np.ndarray:
    """Aligned, imperfect silhouettes. ``noise`` 0 makes no mistakes."""
    shapes = (sight.materials > 0).view(np.uint8) * np.uint8(255)
    masks = shapes
    if noise:
        is_subtracted = rng.random() < max(_SUBTRACTED_SHARE * is_varied, noise - 1)
        severity = noise * rng.lognormal(0 if is_varied else -0.5, 0.4)
        masks = subtract_background(sight, shapes, severity, rng) if is_subtracted else predict(shapes, severity, rng)
    silhouettes = []
    for mask, shape in zip(_widened(masks), _widened(shapes), strict=True):
        is_found = cv2.countNonZero(mask) >= _LEAST_AREA * cv2.countNonZero(shape)
        silhouette = align_silhouette(mask) if is_found else None
        silhouettes.append(align_silhouette(shape) if silhouette is None else silhouette)
    return np.array([silhouette for silhouette in silhouettes if silhouette is not None])


def predict(shapes: np.ndarray, severity: float, rng: np.random.Generator) -> np.ndarray:
    """A network's masks: smooth and a little fat, with narrow gaps filled, and now and then without a hand or foot."""
    height, width = shapes.shape[1:]
    radius = np.clip(height / 120 * (0.5 + severity * rng.uniform(0.2, 0.8)), 0.6, 2.2)
    soft = cv2.GaussianBlur(shapes.reshape(-1, width), (7, 7), radius)
    doubt = blotches(soft.shape, (5, 5), rng) * np.float32(min(17 * severity, 40))
    threshold = 128 - np.clip(severity * rng.normal(14, 13), -25, 65)
    masks = _as_mask((soft + doubt > threshold) & (soft > 16)).reshape(shapes.shape)
    for frame in np.flatnonzero(rng.random(len(masks)) < 0.08 * severity):
        _, top, _, tall = cv2.boundingRect(shapes[frame])
        row = top + int(tall * rng.choice((0.52, 0.94)))  # of the hands, or of the feet
        if len(columns := np.flatnonzero(shapes[frame, row])):
            _blot(masks[frame], (columns[-rng.integers(2)], row), tall * rng.uniform(0.015, 0.045, 2), 0)
    return masks


def subtract_background(sight: Sight, shapes: np.ndarray, severity: float, rng: np.random.Generator) -> np.ndarray:
    """Masks that are ragged and have shadows, and that lose whatever resembles the background behind it."""
    width = shapes.shape[2]
    # Each material's contrast, in standard deviations of the background's pattern. It holds for the whole walk.
    contrast = np.full(256, 4.0, np.float32)
    for material, odds in _CAMOUFLAGE_ODDS.items():
        if rng.random() < odds * severity:
            contrast[material] = rng.uniform(0.2, 1.8)
    field, windows = sight.field()
    pattern = blotches((field.height, field.width), (rng.uniform(3, 7), rng.uniform(4, 14)), rng)
    for _ in range(rng.poisson(0.5 * severity)):  # a kerb or a railing cuts the body at one height of the picture
        row = rng.integers(field.height)
        pattern[row : row + rng.integers(2, 5)] += rng.uniform(2, 4.5)
    behind = np.concatenate([window.cut(pattern) for window in windows])
    flicker = blotches(behind.shape, (3, 3), rng)
    is_distinct = cv2.LUT(sight.materials.reshape(-1, width), contrast) > behind + np.float32(0.5) * flicker

    soft = cv2.blur(shapes.reshape(-1, width), (3, 3))
    threshold = 128 - np.clip(rng.normal(35, 28), -40, 105)
    is_inside = (soft + flicker * np.float32(min(35 * severity, 60)) > threshold) & (soft > 0)
    masks = _as_mask(is_inside & is_distinct)
    _add_shadows(masks.reshape(shapes.shape), shapes, severity, rng)
    for step, sides in _CLEANING:
        masks = cv2.morphologyEx(masks, step, np.ones((rng.choice(sides),) * 2, np.uint8))
    return masks.reshape(shapes.shape)


def _add_shadows(masks: np.ndarray, shapes: np.ndarray, severity: float, rng: np.random.Generator) -> None:
    """A shadow underfoot, and stray blobs, which shift and shrink the aligned person."""
    has_shadow, has_blobs = rng.random(2) < severity * np.array([0.35, 0.12])
    reach, thickness = rng.uniform((-0.12, 0.006), (0.12, 0.025))
    for mask, shape in zip(masks, shapes, strict=True):
        left, top, breadth, tall = cv2.boundingRect(shape)
        if has_shadow and rng.random() < 0.7:
            radii = (abs(reach) * tall + breadth * rng.uniform(0, 0.3), thickness * tall)
            _blot(mask, (left + breadth / 2 + reach * tall / 2, top + 0.98 * tall), radii, 255)
        if has_blobs and rng.random() < 0.5:
            _blot(mask, rng.random(2) * mask.shape[::-1], rng.uniform(1.5, 5, 2), 255)


def _widened(masks: np.ndarray) -> np.ndarray:
    """With the margin of `align_figure`, added to all frames at once."""
    frames, height, width = masks.shape
    wide = cv2.copyMakeBorder(masks.reshape(-1, width), 0, 0, height // 2, height // 2, cv2.BORDER_CONSTANT)
    return wide.reshape(frames, height, -1)


def _as_mask(is_set: np.ndarray) -> np.ndarray:
    return is_set.view(np.uint8) * np.uint8(255)


def _blot(mask: np.ndarray, centre: ArrayLike, radii: ArrayLike, value: int) -> None:
    cv2.ellipse(mask, np.rint(centre).astype(int).tolist(), np.rint(radii).astype(int).tolist(), 0, 0, 360, value, -1)
