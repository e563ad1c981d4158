"""The mistakes of a person segmenter: ragged edges, holes, shadows underfoot and stray blobs."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mmgait_hf.sensors.align import align_silhouette


def segment(shapes: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Turn true (frames, height, width) outlines into aligned, imperfect silhouettes. ``noise`` 0 makes no mistakes."""
    severity = noise * rng.lognormal(-0.2, 0.55)
    threshold = 128 - np.clip(rng.normal(8, 16) * noise, -70, 80)
    shadow = rng.uniform(-0.12, 0.12) if rng.random() < 0.15 * noise else 0.0
    weak_level = rng.uniform(0.1, 0.95)
    height, width = shapes.shape[1:]
    wobbles = rng.standard_normal((len(shapes), height // 4, width // 4), np.float32) * min(22 * severity, 55)

    silhouettes = []
    for shape, wobble in zip(shapes.astype(np.uint8) * 255, wobbles, strict=True):
        soft = cv2.blur(shape, (3, 3))
        doubt = cv2.resize(wobble, (width, height))
        mask = ((soft + doubt > threshold) & (soft > 0)).view(np.uint8) * 255
        left, top, breadth, tall = cv2.boundingRect(shape)
        # Holes gather at one level of the body, where the clothes happen to resemble the background.
        for _ in range(rng.poisson(0.3 * severity**2)):
            place = (left + breadth * rng.uniform(0.1, 0.9), top + tall * rng.normal(weak_level, 0.1))
            _blot(mask, place, tall * rng.uniform(0.008, 0.04, 2), 0)
        if shadow:
            _blot(mask, (left + breadth / 2 + shadow * tall / 2, top + 0.98 * tall), (abs(shadow) * tall, 1), 255)
        if rng.random() < 0.01 * severity:
            _blot(mask, rng.random(2) * (width, height), rng.uniform(1, 2.5, 2), 255)
        silhouettes.append(align_silhouette(mask))
    return np.array([silhouette for silhouette in silhouettes if silhouette is not None])


def _blot(mask: np.ndarray, centre: ArrayLike, radii: ArrayLike, value: int) -> None:
    cv2.ellipse(mask, np.rint(centre).astype(int).tolist(), np.rint(radii).astype(int).tolist(), 0, 0, 360, value, -1)
