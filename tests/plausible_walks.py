"""Drawn masks and clouds that look enough like a walker for the plausibility checks."""

import cv2
import numpy as np

PARTS = 4


def body_parts(frames=8, seed=0, size=64):
    """Label maps: 1 for the head, 2 for the trunk, 3 and 4 for the legs. The figure fills the height."""
    random, unit = np.random.default_rng(seed), size / 64
    width, stride, phase = random.integers(6, 10), random.uniform(9, 16), random.uniform(0, 6)
    labels = np.zeros((frames, size, size), np.uint8)

    def at(x, y):
        return round(x * unit), round(y * unit)

    for time, frame in enumerate(labels):
        swing = stride * np.sin(phase + 0.6 * time)
        for label, foot in ((3, swing), (4, -swing)):
            cv2.line(frame, at(32, 34), at(32 + foot, 63), label, round(6 * unit))
        cv2.ellipse(frame, at(32 + time % 3, 24), at(width, 15 - time // 3 % 3), 0, 0, 360, 2, -1)
        cv2.circle(frame, at(32, 5), round(5 * unit), 1, -1)
    return labels


def masks(frames=8, seed=0, size=64):
    return (body_parts(frames, seed, size) > 0) * np.uint8(255)


def soft_masks(frames=8, seed=0, blur=1.2):
    return np.stack([cv2.GaussianBlur(mask, (0, 0), blur) for mask in masks(frames, seed)])


def clouds(frames=8, seed=0, points=60):
    """An upright body of 1.5 to 1.9 m that moves along x, 3 m from the sensor."""
    random = np.random.default_rng(seed)
    size = np.array([0.35, 0.5, random.uniform(1.5, 1.9)])
    return [(random.random((points, 3)) * size + (3 + time / 8, 0, -1)).astype(np.float32) for time in range(frames)]
