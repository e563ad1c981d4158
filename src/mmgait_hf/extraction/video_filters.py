"""A decoded frame as a player shows it. An FFmpeg filter graph does the turning, the scaling and the colours."""

import os
from threading import Lock
from typing import Any

import numpy as np

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.sensors.extras import require

LONGEST_SIDE = 1920
"""Larger frames are shrunk first: the streams are 64 pixels high."""
THREADS = min(os.cpu_count() or 1, 4)
"""They belong to one open video, so a forked worker inherits none that it needs."""

_HDR_TRANSFERS = {16, 18}
"""PQ and HLG, as H.273 numbers them."""
_WIDE_PRIMARIES = {9, 11, 12}
"""BT.2020 and P3."""
_SDR_TRANSFERS = {1, 4, 5, 6, 7, 13, 14, 15}
_UNSUPPORTED_MATRICES = {8, 10, 11, 12, 13, 14, 15, 16, 17}
"""YCgCo, ICtCp and the like, which swscale cannot convert."""
_TURNS: dict[tuple[int, ...], list[tuple[str, str]]] = {
    (-1, 0, 0, 1): [("hflip", "")],
    (1, 0, 0, -1): [("vflip", "")],
    (-1, 0, 0, -1): [("hflip", ""), ("vflip", "")],
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
}
"""The filters that do what a display matrix asks for."""


class Converter:
    """For the frames of one track, whose size and format may change.

    ``aspect`` is a pixel's width over its height. With ``is_deep``, frames become grey and keep all their bits.
    """

    def __init__(self, first: Any, aspect: float, is_deep: bool, is_depth: bool, tally: Tally) -> None:
        self._turns, self._aspect, self._tally = _turns(first), aspect, tally
        self._is_deep, self._is_depth = is_deep, is_depth
        self._graph: tuple[object, Any] | None = None
        self._lock = Lock()

    def __call__(self, frame: Any) -> np.ndarray:
        colours = frame.colorspace, frame.color_range, frame.color_trc, frame.color_primaries
        layout = frame.width, frame.height, frame.format.name, frame.interlaced_frame, colours
        with self._lock:
            if self._graph is None or self._graph[0] != layout:
                self._graph = layout, self._build_graph(frame)
            self._graph[1].vpush(frame)
            return np.ascontiguousarray(self._graph[1].vpull().to_ndarray())

    def _build_graph(self, frame: Any) -> Any:
        if frame.colorspace in _UNSUPPORTED_MATRICES:
            raise MMGaitError(
                f"has the colour matrix {int(frame.colorspace)} of H.273, which is rare. Save it in BT.709"
            )
        source = (
            f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1:pixel_aspect=1"
            f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
        )
        steps, scaling = [("buffer", source)], self._scaling(frame)
        if frame.interlaced_frame:  # one field is one instant, and unlike a deinterlacer needs no neighbouring frames
            steps.append(("field", "top"))
            self._tally.changed["interlaced videos, by taking one field of each frame"] = 1
        is_wide = frame.color_primaries in _WIDE_PRIMARIES and frame.color_trc in _SDR_TRANSFERS
        maps_colours = not self._is_deep and (is_wide or frame.color_trc in _HDR_TRANSFERS)
        if maps_colours:
            scaling += ":out_transfer=bt709:out_primaries=bt709"
            self._tally.changed["videos in HDR or wide-gamut colour, by converting them to BT.709"] = 1
        else:  # swscale refuses some curves, even when it has nothing to do with them
            steps.append(("setparams", "color_trc=unknown:color_primaries=unknown"))
        layout = "rgb24" if not self._is_deep else frame.format.name if is_grey(frame.format) else "gray16le"
        steps += [*self._turns, ("scale", scaling), ("format", layout), ("buffersink", "")]
        graph = require("av", "video").filter.Graph()
        graph.threads = THREADS if maps_colours else 1
        graph.link_nodes(*(graph.add(name, settings or None) for name, settings in steps)).configure()
        return graph

    def _scaling(self, frame: Any) -> str:
        width, height = frame.width * max(self._aspect, 1), frame.height / min(self._aspect, 1)
        if self._turns and self._turns[0][0] == "transpose":
            width, height = height, width
        shrink = min(LONGEST_SIDE / max(width, height), 1)
        # A mean of two distances is a point in the air.
        method = "neighbor" if self._is_depth else "lanczos" if shrink == 1 != self._aspect else "area"
        return f"w={max(round(width * shrink), 1)}:h={max(round(height * shrink), 1)}:flags={method}"


def is_grey(layout: Any) -> bool:
    return layout is not None and layout.name.startswith("gray")


def _turns(frame: Any) -> list[tuple[str, str]]:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return []
    corner = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    is_turned = np.abs(corner[1:3]).sum() > np.abs(corner[::3]).sum()
    nearest = np.sign(corner) * ((0, 1, 1, 0) if is_turned else (1, 0, 0, 1))
    return _TURNS.get(tuple(nearest.astype(int).tolist()), [])
