"""Any keypoint file or folder, as one array of poses with their frames' times."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmgait_hf.data.listing import check_size
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.keypoint_frames import CONFIDENCE_NAMES, TIME_NAMES, Frame, KeypointFile, Person
from mmgait_hf.extraction.keypoint_json import POSE_NAMES, json_role, read_json, read_json_frame
from mmgait_hf.extraction.keypoint_text import TEXT_SUFFIXES, read_text, read_text_frame, text_role, unflatten
from mmgait_hf.extraction.numpy_files import NUMPY_SUFFIXES, array_shapes, load_array
from mmgait_hf.extraction.options import PoseOptions
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.tables import column_name
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import Timeline, time_files, time_names, time_unit, usual_step
from mmgait_hf.sensors.skeletons import SKELETONS, Skeleton, joint_name, load_skeleton, skeleton_of
from mmgait_hf.sensors.space import Units

MAX_KEYPOINT_BYTES = 256 << 20
MAX_PEOPLE = 200
"""In one frame. Matching them to the tracks takes time that grows with the cube of their number."""
MAX_JOINTS = 1000
EXPECTED = (
    "a NumPy or JSON array of (frames, joints, values) or (frames, people, joints, values), a CSV table of joints, "
    "or the keypoint files of OpenPose, AlphaPose, MMPose, MediaPipe, YOLO or Gait3D"
)
_FEWEST_FRAMES = 5
"""An array's first axis that is shorter than this counts people."""


@dataclass(frozen=True)
class Keypoints:
    """One recording, in the file's own joints, axes and unit."""

    seconds: np.ndarray
    """Of each frame, in order. A frame may have no pose."""
    frames: np.ndarray
    """Of each pose, as a place in ``seconds``."""
    poses: np.ndarray
    """(poses, joints, values)."""
    tracks: list[str | None]
    """Of each pose, if the file tells people apart."""
    skeleton: Skeleton | None
    """If the user or the file names the joints."""
    picture_size: tuple[int, int] | None
    units: Units | None


def keypoint_role(path: Path) -> Role:
    suffix = path.suffix.lower()
    if suffix in NUMPY_SUFFIXES:
        return _array_role(path)
    try:
        return json_role(path) if suffix == ".json" else text_role(path) if suffix in TEXT_SUFFIXES else None
    except OSError:
        return "recording"  # reading it says what is wrong


def read_keypoints(source: Source, options: PoseOptions, dimensions: int, tally: Tally) -> Keypoints:
    check_size(max(file.size for file in source.files), MAX_KEYPOINT_BYTES)
    skeleton = load_skeleton(options.skeleton) if options.skeleton else None
    counts = [len(each.joints) for each in ([skeleton] if skeleton else SKELETONS.values())]
    with _parsing(""):
        if source.key is None and (source.is_folder or keypoint_role(source.path) == "frame"):
            content, timeline = KeypointFile(), time_files(source.files, options, tally)
            paths = [Path(source.files[place].address) for place in timeline.order]
            content.frames = [_read_frame(path, dimensions, counts) for path in paths]
            # YOLO writes no file until somebody appears.
            start = _start(timeline, options) if paths[0].suffix.lower() == ".txt" else 0
            frames, seconds = content.frames, timeline.seconds + start
        else:
            content = _read_recording(source, dimensions, counts, tally)
            if content.fps and not options.fps:
                options = PoseOptions(fps=content.fps)
            frames, seconds = _in_order(content.frames, options, tally)
        if (most := max((len(frame.people) for frame in frames), default=0)) > MAX_PEOPLE:
            raise MMGaitError(f"has {most:,} people in one frame, over the limit of {MAX_PEOPLE}")
        people = [person for frame in frames for person in frame.people]
        poses, named = _stack(people, counts, skeleton is None)
    places = np.repeat(np.arange(len(frames)), [len(frame.people) for frame in frames]).astype(int)
    tracks = [person.track for person in people]
    return Keypoints(seconds, places, poses, tracks, named or skeleton, content.picture_size, content.units)


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except MMGaitError as error:
        raise MMGaitError(f"{name}{error}") from error
    except OSError as error:
        raise MMGaitError(f"{name}cannot be read ({error.strerror or error})") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise MMGaitError(f"{name}is not {EXPECTED} ({str(error)[:100]})") from error


def _read_frame(path: Path, dimensions: int, counts: Sequence[int]) -> Frame:
    with _parsing(f"has the frame {path.name}, which "):
        if path.suffix.lower() in NUMPY_SUFFIXES:
            pose = np.array(load_array(path), np.float64)
            return Frame([Person(pose)] if pose.size else [])
        return read_json_frame(path, dimensions) if path.suffix.lower() == ".json" else read_text_frame(path, counts)


def _read_recording(source: Source, dimensions: int, counts: Sequence[int], tally: Tally) -> KeypointFile:
    suffix = source.path.suffix.lower()
    if suffix not in NUMPY_SUFFIXES:
        return read_json(source.path, dimensions) if suffix == ".json" else read_text(source.path, dimensions, counts)
    array, times = _load_poses(source, dimensions)
    if array.ndim == 4 and len(array) < _FEWEST_FRAMES <= array.shape[1] and times is None:
        tally.assumed["arrays to hold (people, frames, joints, values)"] = str(array.shape)
        array = array.swapaxes(0, 1)
    if array.ndim > 4 or (array.ndim == 4 and array.shape[1] > MAX_PEOPLE) or (len(array) and not array.size):
        raise MMGaitError(f"has shape {array.shape}. Expected {EXPECTED}, with at most {MAX_PEOPLE} people")
    people = array if array.ndim == 4 else array[:, None]
    timed = zip(people, [None] * len(people) if times is None else times.tolist(), strict=True)
    return KeypointFile([Frame(list(map(Person, poses)), time=time) for poses, time in timed])


def _load_poses(source: Source, dimensions: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The poses of a NumPy file, and their times. An ``.npz`` may hold times and confidences as arrays of their own."""
    is_archive = source.key is None and source.path.suffix.lower() == ".npz"
    keys = {column_name(key): key for key in array_shapes(source.path)} if is_archive else {}

    def load(names: Sequence[str]) -> np.ndarray | None:
        key = next((keys[name] for name in names if name in keys), None)
        return None if key is None else load_array(source.path, MAX_KEYPOINT_BYTES, key)

    if len(keys) < 2 or (poses := load((*POSE_NAMES[dimensions], "poses"))) is None:
        return np.asarray(source.array(MAX_KEYPOINT_BYTES)), None
    if (scores := load(CONFIDENCE_NAMES[::-1])) is not None and scores.shape == poses.shape[:-1]:
        poses = np.concatenate([poses, scores[..., None]], -1)
    return poses, load(TIME_NAMES)


def _array_role(path: Path) -> Role:
    """One frame is (joints, values). A recording has more axes, or a row of all joints' values for each frame."""
    try:
        shapes = array_shapes(path).values() if path.suffix.lower() == ".npz" else [load_array(path).shape]
    except MMGaitError:
        return "frame"
    return "recording" if any(len(shape) > 2 or shape[1:] > (_FEWEST_FRAMES,) for shape in shapes) else "frame"


def _in_order(frames: list[Frame], options: PoseOptions, tally: Tally) -> tuple[list[Frame], np.ndarray]:
    """The frames of one file and their seconds. Entries with the same label or time are people of one frame."""
    is_timed = bool(frames) and all(frame.time is not None for frame in frames)
    if is_timed or (frames and all(frame.label is not None for frame in frames)):
        merged: dict[object, Frame] = {}
        for frame in frames:
            key = frame.time if frame.label is None else frame.label
            merged.setdefault(key, frame._replace(people=[])).people.extend(frame.people)
        frames = list(merged.values())
    labels = [frame.label for frame in frames]
    if is_timed and len(frames) > 1:
        seconds = _seconds(np.array([frame.time for frame in frames]), options, tally)
    elif any(isinstance(label, str) for label in labels):
        timeline = time_names(list(map(str, labels)), options, tally)
        return [frames[place] for place in timeline.order], timeline.seconds + _start(timeline, options)
    else:
        numbers = np.arange(len(frames)) if None in labels else np.array(labels, np.float64)
        first = numbers.min(initial=np.inf) if len(numbers) and numbers.dtype.kind == "f" else 0
        seconds = (numbers - first) / tally.rate(options) + _seconds_before(first, options)
    order = np.argsort(seconds, kind="stable")
    return [frames[place] for place in order], seconds[order]


def _seconds(times: np.ndarray, options: PoseOptions, tally: Tally) -> np.ndarray:
    if not np.isfinite(times).all() or len(np.unique(times)) < len(times) or not (unit := time_unit(times)):
        if options.fps:
            tally.changed["frames whose own times were replaced by --fps"] = len(times)
            return np.arange(len(times)) / options.fps
        raise MMGaitError(
            f"has times from {times[0]:.12g} to {times[-1]:.12g}, which repeat, or give no camera's rate in any unit. "
            "Correct them, or state the rate with --fps"
        )
    if unit[1] != 1:
        tally.assumed[f"recordings to have their times in {unit[0]}"] = f"{1 / (usual_step(times) * unit[1]):.3g} Hz"
    return ((times - times.min()) * unit[1]).round(6)


def _start(timeline: Timeline, options: PoseOptions) -> float:
    is_counted = timeline.clock == "number" and usual_step(timeline.stamps) == 1
    return _seconds_before(timeline.stamps[0], options) if is_counted else 0


def _seconds_before(first_number: float, options: PoseOptions) -> float:
    """Frames count from 0 or 1. Whole tenths of a second keep the first frame among those that resampling picks."""
    return round(first_number / options.rate, 1) if first_number > 1 else 0


def _stack(people: Sequence[Person], counts: Sequence[int], needs_names: bool) -> tuple[np.ndarray, Skeleton | None]:
    """All poses as one array, and their skeleton if the file names the joints."""
    if not people:
        return np.empty((0, counts[0], 3), np.float32), None
    values = [unflatten(person.values, counts) for person in people]
    names = list(dict.fromkeys(name for joints in dict.fromkeys(person.names for person in people) for name in joints))
    if not names:
        if len(shapes := {each.shape for each in values}) > 1:
            raise MMGaitError(f"has poses of the shapes {' and '.join(map(str, sorted(shapes)[:2]))}, but needs one")
        with np.errstate(over="ignore"):
            return np.array(values, np.float32), None
    skeleton, places = None, dict(zip(names, range(len(names)), strict=True))
    if all(digits := ["".join(filter(str.isdecimal, name)) for name in names]):
        numbers = np.array(digits, int)
        places = dict(zip(names, numbers - (numbers.min() > 0 and numbers.max() in counts), strict=True))
    elif needs_names or any(map(joint_name, names)):
        try:
            skeleton = skeleton_of(names, "in this file")
        except MMGaitError:
            if needs_names:
                raise
    if (count := max(places.values()) + 1) > MAX_JOINTS or count * len(people) > MAX_KEYPOINT_BYTES:
        raise MMGaitError(f"has {len(people):,} poses of {count:,} joints, which is over the limit")
    poses = np.full((len(people), count, values[0].shape[1]), np.nan, np.float32)
    for pose, person, rows in zip(poses, people, values, strict=True):
        pose[[places[name] for name in person.names]] = rows
    return poses, skeleton
