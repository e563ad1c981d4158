"""Point cloud files."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from mmgait_hf.data.listing import File, check_size
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.bin_layout import Layout, find_layout
from mmgait_hf.extraction.dates import read_moment
from mmgait_hf.extraction.headings import XYZ, Heading, find_column, read_headings
from mmgait_hf.extraction.numpy_files import NUMPY_SUFFIXES, is_sequence, load_array
from mmgait_hf.extraction.options import CloudOptions
from mmgait_hf.extraction.point_times import Clock, group_rows, join_clocks, time_columns
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.tables import TABLE_SUFFIXES, Table
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import timed_files
from mmgait_hf.modalities import FRAME_RATE
from mmgait_hf.sensors.extras import SetupError, require
from mmgait_hf.sensors.space import METRES

Scan = Callable[[], np.ndarray]
"""Reads one frame's (points, 3) as the file has them."""

MAX_SCAN_BYTES = 256 << 20

_LONGEST_SCAN = 0.25
"""Seconds."""


def scan_role(path: Path, options: CloudOptions) -> Role:
    suffix = path.suffix.lower()
    if suffix in NUMPY_SUFFIXES:
        return "recording" if is_sequence(path) or _has_many_frames(path, options) else "frame"
    if suffix in TABLE_SUFFIXES:
        return "either" if _is_one_scan(path, options) else "recording"
    return "frame" if suffix in (".pcd", ".ply", ".bin") else None


def read_scans(
    source: Source, sensor: str, options: CloudOptions, tally: Tally
) -> tuple[list[tuple[float, Scan]], int]:
    """Each frame with its seconds since the first, and how often the file's clock restarted."""
    path = source.path
    if source.key is not None or (not source.is_folder and path.suffix.lower() in NUMPY_SUFFIXES and is_sequence(path)):
        rate = tally.rate(options)
        return [(index / rate, partial(_array_points, frame, options)) for index, frame in enumerate(source.array())], 0
    if source.is_folder or scan_role(path, options) == "frame":
        files = timed_files(source.files, options, tally)
        layout = _bin_layout([file for _, file in files], options)
        return [(seconds, partial(_read_scan, Path(file.address), layout, options)) for seconds, file in files], 0
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    rows, headings = _read_table(path, options) if is_table else _named(source.array(), options)
    _check_units(headings, options)
    numbers = rows[:, find_column(headings, "frame")].astype(float) if _has(headings, "frame") else None
    frames = group_rows(numbers, _clocks(rows, headings), sensor, options, tally)
    scans = (partial(_points, rows, headings, chosen) for chosen in frames.rows)
    return list(zip(frames.seconds.tolist(), scans, strict=True)), frames.restarts


def _open_table(path: Path, options: CloudOptions) -> Table:
    """Beside a time, a ``frame_id`` such as ``base_link`` is ROS's name for the axes, and no frame's number."""
    table = Table(path, XYZ, options.columns)
    if time_columns(table.headings) and _has(table.headings, "frame"):
        place = find_column(table.headings, "frame")
        if any(cell.lstrip("/")[:1].isalpha() for _, (cell,) in islice(table.rows([place]), 1)):
            table.headings[place] = Heading("axes")
    return table


def _is_one_scan(path: Path, options: CloudOptions) -> bool:
    """Whether all rows have one frame number, or else one time, or have neither."""
    try:
        table = _open_table(path, options)
        places: list[str | int] = ["frame"] if _has(table.headings, "frame") else [*time_columns(table.headings)]
        return not places or len(list(islice(groupby(cells for _, cells in table.rows(places)), 2))) < 2
    except (MMGaitError, OSError):  # reading it will say why
        return False


def _places(headings: Sequence[Heading], *optional: str) -> list[int]:
    """Of x, y and z, and of those other columns that exist."""
    return [find_column(headings, name) for name in (*XYZ, *optional) if name in XYZ or _has(headings, name)]


def _read_table(path: Path, options: CloudOptions) -> tuple[np.ndarray, list[Heading]]:
    """The columns that matter, in the file's order."""
    try:
        table = _open_table(path, options)
        times, is_numbered = time_columns(table.headings), _has(table.headings, "frame")
        if not times and not is_numbered:
            raise MMGaitError("has no column named frame or time")
        places = sorted([*times, *_places(table.headings, "frame", "doppler")])
    except MMGaitError as error:
        raise MMGaitError(f"{error}. If its headings differ, name its columns in order with --columns") from error
    headings = list(table.headings)

    @lru_cache(64)
    def time_of_day(place: int, text: str) -> float:
        if place not in times:
            raise ValueError(text)
        try:
            if (moment := read_moment(text)).has_seconds:
                headings[place] = Heading("time", "s")
                return moment.seconds
        except ValueError:
            pass
        return math.nan if is_numbered or len(times) > 1 else float(text)

    rows = table.numbers(places, time_of_day)
    return rows, [headings[place] for place in places]


def _clocks(rows: np.ndarray, headings: Sequence[Heading]) -> list[Clock]:
    columns = time_columns(headings)
    return join_clocks({place: Clock(rows[:, place].astype(float), unit) for place, unit in columns.items()})


def _has_many_frames(path: Path, options: CloudOptions) -> bool:
    """Whether an array's rows are a whole recording. The points of a single scan can have times too."""
    try:
        array = load_array(path)
        if not (array.dtype.names or options.columns) or not array.size or not array.ndim:
            return False
        rows, headings = _named(array[:: -(-len(array) // 1000)], options)
    except MMGaitError:
        return False
    if _has(headings, "frame"):
        return True
    for values, unit in _clocks(rows, headings):
        span = np.ptp(known) if len(known := values[np.isfinite(values)]) else 0
        if span * (unit or 1) > _LONGEST_SCAN:
            could_be_one = not unit and any(0.1 < span * each / _LONGEST_SCAN <= 1 for each in (1e-3, 1e-6, 1e-9))
            return not (
                could_be_one and len(list(islice(path.parent.glob(f"*{path.suffix}"), FRAME_RATE))) == FRAME_RATE
            )
    return False


def _bin_layout(files: Sequence[File], options: CloudOptions) -> Layout | None:
    files = [file for file in files if file.base_name.lower().endswith(".bin") and file.size <= MAX_SCAN_BYTES]
    if not files or not options.columns:
        return find_layout(files) if files else None
    headings = read_headings(options.columns)
    return find_layout(files, len(headings), [find_column(headings, axis) for axis in XYZ])


def _read_scan(path: Path, layout: Layout | None, options: CloudOptions) -> np.ndarray:
    suffix = path.suffix.lower()
    try:
        check_size(path.stat().st_size, MAX_SCAN_BYTES)
        if suffix in TABLE_SUFFIXES:
            table = _open_table(path, options)
            _check_units(table.headings, options)
            places = _places(table.headings, "doppler")
            return _points(table.numbers(places), [table.headings[place] for place in places])
        if suffix == ".pcd":
            array = require("pypcd4", "clouds").PointCloud.from_path(path).pc_data
        elif suffix == ".ply":
            array = require("plyfile", "clouds").PlyData.read(path)["vertex"].data
        elif suffix == ".bin" and layout:
            array = layout.read(path)
        else:
            array = load_array(path)
        return _array_points(np.atleast_1d(array), options)
    except SetupError:
        raise
    except Exception as error:  # each parser has its own ways to fail
        raise MMGaitError(f"{path.name}: {str(error)[:200] or 'is damaged'}") from error


def _named(array: np.ndarray, options: CloudOptions) -> tuple[np.ndarray, list[Heading]]:
    """An array as rows, with the headings of its columns."""
    if not array.dtype.names:
        names = options.columns or XYZ
        if array.ndim != 2 or array.shape[1] < len(names):
            raise MMGaitError(f"has points of shape {array.shape}, but needs rows of {', '.join(names)}")
        return array, read_headings(names)
    fields = {name: array[name].ravel() for name in array.dtype.names if array[name].ndim == array.ndim}
    columns = {}
    for name, values in fields.items():
        if values.dtype.kind in "mM" and len(values):
            columns[f"{name} (s)"] = (values - values[0]) / np.timedelta64(1, "s")
        elif values.dtype.kind in "uif":
            columns[name] = values
    if not columns:
        raise MMGaitError("has no fields that hold numbers")
    return np.column_stack(list(columns.values())), read_headings(list(columns))


def _array_points(array: np.ndarray, options: CloudOptions) -> np.ndarray:
    rows, headings = _named(array, options)
    _check_units(headings, options)
    return _points(rows, headings)


def _points(rows: np.ndarray, headings: Sequence[Heading], chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Sensors write NaN or zeros for a ray without an echo. What has no Doppler shift stands still."""
    rows = rows[chosen]
    points = rows[:, [find_column(headings, axis) for axis in XYZ]].astype(np.float32)
    kept = np.isfinite(points).all(1) & points.any(1)
    if _has(headings, "doppler") and (is_moving := rows[:, find_column(headings, "doppler")] != 0).any():
        kept &= is_moving
    return points[kept]


def _check_units(headings: Sequence[Heading], options: CloudOptions) -> None:
    """A heading's unit must be that of --units, which is metres unless it is given."""
    units = {axis: headings[find_column(headings, axis)].unit for axis in XYZ}
    stated = {unit: axis for axis, unit in reversed(units.items()) if unit}
    if stated.keys() <= {options.units}:
        return
    found = "has " + " and ".join(f"{axis} in {unit}" for unit, axis in stated.items()) + " by its headings"
    if len(stated) > 1 or not stated.keys() <= METRES.keys():
        raise MMGaitError(f"{found}. Convert x, y and z to one of {', '.join(METRES)}")
    given = f", but --units is {options.units}" * ("units" in options.model_fields_set)
    raise MMGaitError(f"{found}{given}. Pass --units {next(iter(stated))}")


def _has(headings: Sequence[Heading], name: str) -> bool:
    return any(heading.name == name for heading in headings)
