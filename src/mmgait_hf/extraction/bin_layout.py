"""A ``.bin`` scan is bare floats. Its sizes and its values show how many make a point."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmgait_hf.data.listing import File
from mmgait_hf.errors import MMGaitError

_WIDTHS = range(3, 17)
_SAMPLE_BYTES = 1 << 20
_BINS = 16
_LEAST_INFORMATION = 0.02
"""Nats. With less, the columns cannot be told apart."""


class Layout(NamedTuple):
    dtype: np.dtype
    width: int

    def read(self, path: Path) -> np.ndarray:
        if (size := path.stat().st_size) % (self.width * self.dtype.itemsize):
            raise MMGaitError(f"has {size:,} bytes, which are not whole points of {self.width} {self.dtype} values")
        return np.fromfile(path, self.dtype).reshape(-1, self.width)


def find_layout(files: Sequence[File], width: int | None = None, xyz: Sequence[int] = (0, 1, 2)) -> Layout:
    """The layout that all of a recording's scans share. ``width`` and the places ``xyz`` come from --columns."""
    sizes = np.array([file.size for file in files if file.size])
    if not len(sizes):
        raise MMGaitError("has only empty .bin files")
    sample = max(files, key=lambda file: file.size)
    with Path(sample.address).open("rb") as file:
        content = file.read(_SAMPLE_BYTES)
    for dtype in map(np.dtype, ("<f4", "<f8")):
        values = np.frombuffer(content, dtype, len(content) // dtype.itemsize)
        # A scan that was cut short does not outvote the others.
        widths = [
            each for each in ([width] if width else _WIDTHS) if (sizes % (each * dtype.itemsize) == 0).mean() >= 0.8
        ]
        found = _true_width(values, widths) if widths and not width else next(iter(widths), None)
        if found and _are_coordinates(_rows(values, found)[:, xyz]) and (width or not _is_packed(content, found)):
            return Layout(dtype, found)
    wanted = f"the {width} floats of --columns" if width else "3 to 16 floats"
    raise MMGaitError(
        f"has .bin files such as {sample.base_name}, of {sample.size:,} bytes, that cannot be read as points of "
        f"{wanted}. Name each float of a point with --columns, such as x,y,z,intensity,ring, or save the scans as PCD"
    )


def _true_width(values: np.ndarray, widths: list[int]) -> int | None:
    """In rows of the true width, or a multiple of it, a value tells most about its column."""
    if len(widths) == 1:
        return widths[0]
    known = np.where(np.isfinite(values), values, 0)
    bins = np.quantile(known, np.linspace(0, 1, _BINS + 1)[1:-1], method="lower").searchsorted(known)
    shares = {width: _histograms(_rows(bins, width)) for width in widths if len(values) >= _BINS * width}
    information = {width: _entropy(each.mean(0)) - _entropy(each).mean() for width, each in shares.items()}
    best = max(information, key=information.__getitem__, default=None)
    if best is None or information[best] < _LEAST_INFORMATION:
        return None
    for width in (width for width in shares if best % width == 0):
        # If a row holds several points, their x are alike, and so are their y.
        points = shares[best].reshape(-1, width, _BINS)[:, :2]
        if np.abs(points - points[0]).sum(-1).mean(-1).max() < 0.8:
            return width
    return best


def _are_coordinates(points: np.ndarray) -> bool:
    """Bytes that were cut in the wrong places give absurd exponents."""
    sizes = np.abs(points[np.isfinite(points).all(1) & (points != 0).any(1)])
    is_sane = (sizes == 0) | ((sizes > 1e-20) & (sizes < 1e7))
    return (
        bool(len(sizes))
        and bool(is_sane.all(1).mean() > 0.97)
        and len(np.unique(sizes[:, 0])) > min(len(sizes) // 4, 8)
    )


def _is_packed(content: bytes, width: int) -> bool:
    """Whether a row of floats is really two or four points of an odd size, such as 14 bytes."""
    sizes = (size for size in (2 * width, width) if size % 4 and size > 12)
    shifted = (np.frombuffer(content, "<f4", (len(content) - size) // 4, size) for size in sizes)
    return any(_are_coordinates(_rows(values, width)[:, :3]) for values in shifted)


def _rows(values: np.ndarray, width: int) -> np.ndarray:
    return values[: len(values) // width * width].reshape(-1, width)


def _histograms(rows: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(column, minlength=_BINS) for column in rows.T]) / len(rows)


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(-1)
