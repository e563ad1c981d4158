"""Point clouds as front-view colour images, by LidarGait's convention.

That convention is a scatter plot of azimuth against elevation. The constants here are the geometry of the plot.
"""

import cv2
import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE
from mmgait_hf.ops.jit import jit
from mmgait_hf.sensors.align import BLANK_SUM, centre_square

_COLUMNS_PER_DEGREE = 0.77 / 0.19188
_ROWS_PER_DEGREE = 0.77 / 0.2
_TOP_DEGREES = 15
_PLOT_WIDTH, _PLOT_HEIGHT = 1444, 154
_DOT_RADIUS = 0.684
_PHASES = 32
_MARGIN = 4


def _jet() -> np.ndarray:
    ramps: list[tuple[list[float], list[float]]] = [
        ([0.35, 0.66, 0.89, 1], [0, 1, 1, 0.5]),
        ([0.125, 0.375, 0.64, 0.91], [0, 1, 1, 0]),
        ([0, 0.11, 0.34, 0.65], [0.5, 1, 1, 0]),
    ]
    return 255 * np.stack([np.interp(np.linspace(0, 1, 256), *ramp) for ramp in ramps], axis=1)


def _dot_coverage() -> np.ndarray:
    """How much of each of 3x3 pixels a dot covers, for every position of the dot inside the middle one."""
    samples = (np.arange(3 * _PHASES) + 0.5) / _PHASES
    centres = samples[_PHASES : 2 * _PHASES, None]
    # Add up the dot's horizontal chords, each cut to the pixel's column.
    half_chords = np.sqrt((_DOT_RADIUS**2 - (samples - centres) ** 2).clip(0)).reshape(_PHASES, 1, 3, 1, _PHASES)
    centres_in_column = (centres - np.arange(3))[:, None, :, None]
    return ((centres_in_column + half_chords).clip(0, 1) - (centres_in_column - half_chords).clip(0, 1)).mean(-1)


_JET, _COVERAGE = _jet(), _dot_coverage()


def project_cloud(points: np.ndarray, size: int = FRAME_SIZE) -> np.ndarray:
    """Draw one person's (N, 3) points, in the sensor's frame with z up, as a (size, size, 3) RGB image: near is red."""
    if points.ndim != 2 or points.shape[1] < 3:
        raise MMGaitError(f"A point cloud must have shape (points, 3): x, y and z. Got {points.shape}.")
    x, y, z = points[:, :3].T.astype(np.float64, order="C")
    finite = np.isfinite(x + y + z)
    x, y, z = x[finite], y[finite], z[finite]
    if x.size == 0:
        return np.zeros((size, size, 3), np.uint8)
    distance, azimuth = np.sqrt(x * x + y * y), np.degrees(np.arctan2(y, -x)) + 180
    if np.ptp(azimuth) > 180:  # the person stands on the seam of the panorama
        azimuth = (azimuth + 180) % 360
    columns = azimuth * _COLUMNS_PER_DEGREE
    rows = (_TOP_DEGREES - np.degrees(np.arctan2(z, distance))) * _ROWS_PER_DEGREE
    nearness = (distance.max() - distance) / (np.ptp(distance) or 1)

    # Only the patch of the panorama that holds the person is drawn.
    left, top = int(columns.min()) - _MARGIN, min(int(rows.min()) - _MARGIN, 0)
    bottom = max(int(rows.max()) + _MARGIN, _PLOT_HEIGHT)
    patch = np.zeros((bottom - top, int(columns.max()) + _MARGIN - left, 3), np.uint8)
    _draw_dots(patch, columns - left, rows - top, nearness, _JET, _COVERAGE)
    _, first, _, height = cv2.boundingRect(patch.reshape(len(patch), -1))
    if sum(cv2.sumElems(patch)) > BLANK_SUM:
        patch = patch[first : first + max(height - 1, 1)]
    return centre_square(_scale_patch(patch, left, size))


def _scale_patch(patch: np.ndarray, left: int, size: int) -> np.ndarray:
    """Scale the patch to height ``size``, on the pixel grid that scaling the whole panorama would have."""
    height, width = patch.shape[:2]
    step_x, step_y = _PLOT_WIDTH / int(size * (_PLOT_WIDTH / height)), height / size
    start_x = (np.floor(left / step_x) + 0.5) * step_x - 0.5 - left
    sampling = np.array([[step_x, 0, start_x], [0, step_y, step_y / 2 - 0.5]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        patch, sampling, (int(width / step_x) + 2, size), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


@jit()
def _draw_dots(
    image: np.ndarray, xs: np.ndarray, ys: np.ndarray, values: np.ndarray, colours: np.ndarray, coverage: np.ndarray
) -> None:
    for dot in range(len(xs)):
        column, row, colour = int(xs[dot]), int(ys[dot]), min(int(values[dot] * 256), 255)
        phase_x, phase_y = int((xs[dot] - column) * _PHASES), int((ys[dot] - row) * _PHASES)
        for down in range(3):
            for across in range(3):
                alpha = coverage[phase_y, phase_x, down, across]
                if alpha > 0:
                    for channel in range(3):
                        pixel = (row + down - 1, column + across - 1, channel)
                        image[pixel] = image[pixel] + alpha * (colours[colour, channel] - image[pixel]) + 0.5
