"""Masks: which grey level is the background, which levels are the person, and whether anybody is there."""

from typing import NamedTuple

import cv2
import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import FRAME_SIZE, Stream
from mmgait_hf.sensors.align import BLANK_SUM, align_figure

BLANK = "blank frames"
INVERTED = "inverted masks turned to white on black"
GREY_BACKGROUND = "masks whose grey background was made black"

SAMPLED_FRAMES = 5
WHITE = 192
WHITE_SHARE = 0.6
"""A figure that is at least this white is no photo cut out on black."""
HAZE = 32
"""How far from black or white a background may be that is not one exact level."""
JPEG_NOISE = 8
"""The grey level that compression can give a black background."""
BORDER_SHARE = 0.75
"""What covers more of a frame's border than this is the background."""
LEAST_AREA = 0.01
MAX_LABELS = 32
SHADOW = 127
"""The level that OpenCV's background subtractors give to shadows."""
LEAST_HEIGHT = 0.75
"""The share of a crop's rows that its figure spans. A frame with less shows a scene, scaled to a crop's size."""

_LEVELS = np.arange(256)
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class MaskCoding(NamedTuple):
    """How a tool wrote its masks."""

    levels: np.ndarray
    """What each grey level becomes, for a white figure on black."""
    changes: list[str]
    is_speckled: bool = False

    def decode(self, frame: np.ndarray) -> np.ndarray:
        figure = frame if self.levels is _LEVELS else cv2.LUT(frame, self.levels.astype(np.uint8))
        return cv2.medianBlur(figure, 5) if self.is_speckled else figure


def check_masks(stream: Stream, masks: np.ndarray, keep_length: bool = False) -> tuple[np.ndarray, list[str]]:
    """(T, H, W) uint8 masks as a white figure on black in every frame. Soft edges are kept.

    Frames without a figure are dropped. With ``keep_length``, the one before each stands in for it.
    """
    varied = np.flatnonzero(masks.min((1, 2)) < masks.max((1, 2)))
    coding = detect_coding(masks[varied[:: -(-len(varied) // SAMPLED_FRAMES)]] if len(varied) else masks[:1])
    changes = list(coding.changes)
    if changes:
        masks = np.stack([coding.decode(mask) for mask in masks])
    shows_figure = ~is_blank(masks) & (_borders(masks).mean(1) <= 255 * BORDER_SHARE)
    if not shows_figure.any():
        raise MMGaitError(f"got {len(masks)} blank masks, without a figure in any of them")
    if not shows_figure.all():
        kept = np.flatnonzero(shows_figure)
        masks = masks[kept[(shows_figure.cumsum() - 1).clip(0)] if keep_length else kept]
        changes.append(f"{BLANK} replaced by the frame before" if keep_length else f"{BLANK} dropped")
    return _standing(masks, changes), changes


def _standing(masks: np.ndarray, changes: list[str]) -> np.ndarray:
    """The figure must be upright. In frames of the models' size, which nothing else aligns, it must fill the height."""
    boxes = np.array([cv2.boundingRect(mask) for mask in masks[:: -(-len(masks) // SAMPLED_FRAMES)]])
    width, height = np.median(boxes[:, 2:], axis=0) / masks.shape[:0:-1]
    if height < LEAST_HEIGHT and width == 1:
        raise MMGaitError(f"got shape {masks.shape}, in which the figure lies from side to side. Reorder the axes")
    if height >= LEAST_HEIGHT or masks.shape[1:] != (FRAME_SIZE, FRAME_SIZE):
        return masks
    changes.append("masks whose figure does not fill the height, aligned on the person")
    return np.stack([mask if (aligned := align_figure(mask)) is None else aligned for mask in masks])


def is_blank(masks: np.ndarray) -> np.ndarray:
    """For each white-on-black mask, whether it has too few white pixels for a person."""
    height, width = masks.shape[-2:]
    return masks.sum((-2, -1), np.uint64) <= min(BLANK_SUM, 255 * LEAST_AREA * height * width)


def detect_coding(masks: np.ndarray, is_lossy: bool = False) -> MaskCoding:
    """From one or a few (T, H, W) uint8 frames that were written alike."""
    pixels = masks.reshape(-1, masks.shape[-1])
    if not cv2.countNonZero(cv2.inRange(pixels, 1, 254)) and _borders(masks).mean(1).max() < 127 and not is_lossy:
        return MaskCoding(_LEVELS, [])
    # Random pixels, which benchmarks and tests of shapes feed to models, have no background to go by.
    is_noise = _is_noise(pixels)
    background, haze = (0, 0) if is_noise else _background(masks)
    levels, changes = np.abs(_LEVELS - background), []
    levels[levels <= haze] = 0
    if 2 * background > int(pixels.min()) + int(pixels.max()):
        changes.append(INVERTED)
    elif background or (haze and not is_lossy):
        changes.append(GREY_BACKGROUND)
    figure = cv2.LUT(pixels, levels.astype(np.uint8))
    top = int(figure.max())
    if not top or (is_noise and top > 1):
        return MaskCoding(levels, changes)
    is_white = np.count_nonzero(figure >= WHITE) >= WHITE_SHARE * max(int(np.count_nonzero(figure > HAZE)), 1)
    if is_lossy:
        return MaskCoding(255 * (levels > (127 if is_white else JPEG_NOISE)), changes, is_speckled=not is_white)
    if _is_labelled(figure, top) or (not is_white and _is_cut_out(figure, top)):
        if _has_shadows(figure.reshape(masks.shape)):
            return MaskCoding(255 * (levels > SHADOW), [*changes, f"shadows of grey level {SHADOW} made black"])
        return MaskCoding(255 * (levels > 0), [*changes, "labelled or textured figures made white"])
    if top < WHITE or changes:
        levels = np.rint(levels * (255 / top)).clip(0, 255)
    return MaskCoding(levels, changes + [f"0/{top} mask scaled to 0/255"] * (top < WHITE))


def _borders(masks: np.ndarray) -> np.ndarray:
    return np.concatenate([masks[:, 0], masks[:, -1], masks[:, :, 0], masks[:, :, -1]], axis=1)


def _background(masks: np.ndarray) -> tuple[int, int]:
    """Its level in the typical frame, and how far it strays from that."""
    borders = np.sort(_borders(masks))
    levels = borders[:, round(borders.shape[1] * (1 - BORDER_SHARE))]
    typical = np.argsort(levels)[(len(levels) - 1) // 2]
    level = int(levels[typical])
    offsets = np.abs(borders[typical].astype(int) - level)
    is_near = offsets <= HAZE // 2
    is_hazy = is_near.mean() >= BORDER_SHARE and not HAZE < level < 255 - HAZE
    if (offsets == 0).mean() >= 0.5 or not (level or is_hazy):
        return level, 0
    if is_hazy:
        return level, min(int(offsets[is_near].max()) + 1, int(np.ptp(masks)) // 8)
    raise MMGaitError("got a picture without a plain background, which is not a mask")


def _is_noise(pixels: np.ndarray) -> bool:
    """Whether neighbours in a row differ about as much as any two pixels do."""
    if pixels.shape[1] < 2:
        return False
    steps = cv2.norm(pixels[:, 1:], pixels[:, :-1], cv2.NORM_L2SQR) / pixels[:, 1:].size
    return bool(steps > 1.4 * cv2.meanStdDev(pixels)[1].item() ** 2)


def _is_labelled(figure: np.ndarray, top: int) -> bool:
    """Body parts are flat areas of several levels. In a soft mask only the brightest is flat."""
    is_soft = np.count_nonzero(np.bincount(figure.ravel())) > MAX_LABELS
    is_flat = cv2.erode(figure, _NEIGHBOURS) == cv2.dilate(figure, _NEIGHBOURS)
    flat = figure[is_flat & (figure > is_soft * top // HAZE)]  # the faint tail of a soft edge can be flat too
    return bool(np.count_nonzero(flat < 0.9 * top) > 0.03 * np.count_nonzero(figure))


def _has_shadows(figures: np.ndarray) -> bool:
    """Whether the only grey is that of shadows. Were it the label of a body's half, the white would be short."""
    is_white, is_figure = figures == 255, figures > 0
    has_one_grey = (figures[is_figure & ~is_white] == SHADOW).all()
    return bool(has_one_grey and is_white.any(2).sum() > LEAST_HEIGHT * is_figure.any(2).sum())


def _is_cut_out(figure: np.ndarray, top: int) -> bool:
    """A photo cut out on black starts at full brightness, where a soft mask fades in from black to its top level."""
    is_figure = figure > 0
    rim = is_figure & (cv2.erode(figure, _NEIGHBOURS) == 0)
    is_textured = np.count_nonzero(figure >= top * WHITE / 255) < WHITE_SHARE * np.count_nonzero(is_figure)
    return bool(is_textured and rim.any() and figure[rim].mean() > 0.5 * figure[is_figure].mean())
