"""A picture of what the simulator makes."""

import io
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mmgait_hf.errors import MMGaitError
from mmgait_hf.files import needing_room, write_unless_taken
from mmgait_hf.modalities import H36M_CHAINS, STREAMS, Recording, Stream, Walk
from mmgait_hf.sensors.conventions import detect_conventions
from mmgait_hf.sensors.heatmap import LIMBS
from mmgait_hf.simulation.simulator import Simulator

_TILE, _CAPTION = 96, 22
_WALKS = [Walk("0001", "NM-01", "072"), Walk("0002", "BG-01", "252"), Walk("0003", "CL-01", "324")]
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}

Row = tuple[list[str], list[np.ndarray]]


def contact_sheet(path: Path, simulator: Simulator | None = None, *, overwrite: bool = False) -> None:
    """Save a PNG or JPEG of three walks in all streams, one stride, and a line of different people."""
    if path.suffix.lower() not in _FORMATS:
        raise MMGaitError(f"The contact sheet {path} must end in one of {', '.join(_FORMATS)}.")
    simulator = replace(simulator or Simulator(), missing_rate=0, frames=20, frame_rate=10)
    count = len(STREAMS)
    rows: list[Row] = []
    for walk in _WALKS:
        tiles = [draw_tile(STREAMS[name], recording) for name, recording in simulator.record(walk).items()]
        rows.append(([] if rows else list(STREAMS), tiles))
    stride = simulator.record(Walk("0018", "NM-01", "090"), ["rgb"])["rgb"]
    rows.append((["One simulated walk at 10 Hz"], [draw_tile(STREAMS["rgb"], stride[i : i + 1]) for i in range(count)]))
    walks = [Walk(f"{5 + i:04d}", "NM-01", f"{36 * i % 360:03d}") for i in range(count)]
    people = [simulator.record(walk, ["rgb", "rgb_sils"]) for walk in walks]
    for name, captions in (("rgb", ["Other simulated people, 36 degrees apart"]), ("rgb_sils", [])):
        rows.append((captions, [draw_tile(STREAMS[name], person[name]) for person in people]))
    picture = io.BytesIO()
    _lay_out(rows).save(picture, _FORMATS[path.suffix.lower()], quality=92, subsampling=0, optimize=True)
    with needing_room(path, "It is unchanged"):
        if not write_unless_taken(path, picture.getvalue(), overwrite):
            raise MMGaitError(f"{path} exists, and is not this contact sheet. Name another file, or pass --overwrite.")


def _lay_out(rows: list[Row]) -> Image.Image:
    strips = []
    for captions, tiles in rows:
        if captions:
            band = Image.new("RGB", (_TILE * len(tiles), _CAPTION), (32, 32, 32))
            for column, caption in enumerate(captions):
                ImageDraw.Draw(band).text((column * _TILE + 8, 3), caption, font=ImageFont.load_default(13))
            strips.append(np.asarray(band))
        strips.append(np.hstack(tiles))
    return Image.fromarray(np.vstack(strips))


def draw_tile(stream: Stream, recording: Recording, index: int | None = None) -> np.ndarray:
    """One frame of any stream, by default the middle one, as an RGB square."""
    frame = recording[len(recording) // 2 if index is None else index]
    if stream.kind == "image":
        planes = frame.reshape(-1, *frame.shape[-2:])
        image = planes[np.minimum([0, 1, 2], len(planes) - 1)].transpose(1, 2, 0)
        return cv2.resize(image, (_TILE, _TILE), interpolation=cv2.INTER_CUBIC)
    flat = frame[:, :2] if stream.kind == "pose" else frame[:, 1:] * (1, -1)
    middle = (flat.min(0) + flat.max(0)) / 2
    points = np.rint((flat - middle) / np.ptp(flat[:, 1]) * 0.92 * _TILE + _TILE / 2).astype(np.int32)
    tile = np.zeros((_TILE, _TILE, 3), np.uint8)
    if stream.kind == "pose":
        is_h36m = detect_conventions(stream.name, recording).get(stream.name) == "h36m17"
        lines = [points[list(chain)] for chain in (H36M_CHAINS if is_h36m else LIMBS)]
        cv2.polylines(tile, lines, False, (120, 220, 255), 1, cv2.LINE_AA)
    else:
        tile[*points.clip(0, _TILE - 1).T[::-1]] = 255
    return tile
