"""Events from video, by the log-intensity threshold model."""

import cv2
import numpy as np

from mmgait_hf.modalities import FRAME_SIZE
from mmgait_hf.sensors.align import Box, crop_person

# Logarithms of dark pixels are all noise, so the response is linear below this grey level, as in a real sensor.
_DARK = 20
_LEVELS = np.arange(256, dtype=np.float32)
_LOG_INTENSITY = (np.log(np.maximum(_LEVELS, _DARK)) * np.minimum(_LEVELS / _DARK, 1)).astype(np.float32)
_FULL_SCALE = 2
"""How many events make a pixel white or black. MMGait's frames have the five grey levels that this gives."""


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
    """Draw event counts as an RGB image on mid-grey: white where pixels brightened, black where they dimmed."""
    grey = (counts.clip(-_FULL_SCALE, _FULL_SCALE) / _FULL_SCALE + 1) * (255 / 2)
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2RGB)


def crop_events(counts: np.ndarray, box: Box, size: int = FRAME_SIZE) -> np.ndarray:
    """Draw the events inside ``box`` as a (size, size, 3) crop. Its padding has no events, and so is mid-grey."""
    inside = box.cut(counts).astype(np.float32).clip(-_FULL_SCALE, _FULL_SCALE)
    return draw_events(crop_person(inside, box._replace(left=0, top=0), size))
