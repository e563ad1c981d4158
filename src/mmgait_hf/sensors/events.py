"""Events from video, by the log-intensity threshold model."""

import cv2
import numpy as np

# Logarithms of dark pixels are all noise, so the response is linear below this grey level, as in a real sensor.
_DARK = 20
_LEVELS = np.arange(256, dtype=np.float32)
_LOG_INTENSITY = (np.log(np.maximum(_LEVELS, _DARK)) * np.minimum(_LEVELS / _DARK, 1)).astype(np.float32)
_BRIGHTNESS_PER_EVENT = 64


class EventCamera:
    """Each pixel fires an event whenever its log intensity has moved by ``threshold`` since its last one."""

    def __init__(self, first_frame: np.ndarray, threshold: float = 0.2) -> None:
        self._levels = _LOG_INTENSITY / np.float32(threshold)
        self._remembered = cv2.LUT(first_frame, self._levels)

    def see(self, frame: np.ndarray) -> np.ndarray:
        """Count each pixel's events up to this grey uint8 frame: positive if it brightened, negative if it dimmed."""
        counts = np.trunc(cv2.LUT(frame, self._levels) - self._remembered)
        self._remembered += counts
        return counts


def draw_events(counts: np.ndarray) -> np.ndarray:
    """Draw event counts as an RGB image on black: red where pixels brightened, blue where they dimmed."""
    image = np.zeros((*counts.shape, 3), np.uint8)
    image[..., 0] = (counts * _BRIGHTNESS_PER_EVENT).clip(0, 255)
    image[..., 2] = (counts * -_BRIGHTNESS_PER_EVENT).clip(0, 255)
    return image
