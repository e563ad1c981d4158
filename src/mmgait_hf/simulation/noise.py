"""Noise that is smooth in space or in time, as the errors of real sensors are."""

from collections.abc import Sequence

import cv2
import numpy as np


def blotches(shape: tuple[int, ...], size: Sequence[float], rng: np.random.Generator) -> np.ndarray:
    """An image with a standard deviation near 1, whose spots are ``size`` pixels high and wide."""
    coarse = rng.standard_normal((int(shape[0] / size[0]) + 2, int(shape[1] / size[1]) + 2), np.float32)
    return cv2.resize(coarse * np.float32(1.5), shape[::-1])


def drift(shape: tuple[int, ...], frames: float, rng: np.random.Generator) -> np.ndarray:
    """Standard normal noise whose correlation along the first axis falls to 1/e in this many ``frames``."""
    kept = np.exp(-1 / frames)
    noise = rng.standard_normal(shape)
    noise[1:] *= np.sqrt(1 - kept**2)
    for frame in range(1, len(noise)):
        noise[frame] += kept * noise[frame - 1]
    return noise


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    """A number that is as likely to lie between 1 and 2 as between 10 and 20."""
    return low * (high / low) ** rng.random()
