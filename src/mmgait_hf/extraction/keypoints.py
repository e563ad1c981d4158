"""Any keypoint file or folder, as one array of poses with their frames' times."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmgait_hf.data.frame_names import usual_step
from mmgait_hf.data.listing import check_size
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.headings import column_name
from mmgait_hf.extraction.keypoint_frames import (
    CONFIDENCE_NAMES,
    TIME_NAMES,
    USUAL_PEOPLE,
    Frame,
    KeypointFile,
    Person,
    first_of,
)
from mmgait_hf.extraction.keypoint_json import POSE_NAMES, json_role, read_json, read_json_frame
from mmgait_hf.extraction.keypoint_text import TEXT_SUFFIXES, read_text, read_text_frame, text_role, unflatten
from mmgait_hf.extraction.numpy_files import NUMPY_SUFFIXES, array_shapes, load_array
from mmgait_hf.extraction.options import PoseOptions
from mmgait_hf.extraction.point_times import Clock, group_rows
from mmgait_hf.extraction.sources import Role, Source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import Timeline, time_files, time_names
from mmgait_hf.sensors.skeletons import SKELETONS, Skeleton, joint_name, load_skeleton, skeleton_of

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
    restarts: int
    """How often the frame numbers start again."""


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
            paths = [Path(file.address) for file in source.files]
            content = KeypointFile([_read_frame(path, dimensions, counts) for path in paths])
            is_named = any(frame.time is None for frame in content.frames)
        else:
            content, is_named = _read_recording(source, dimensions, counts, tally), False
        if is_named:
            timeline = time_files(source.files, options, tally)
            start = _start(timeline, options) if paths[0].suffix == ".txt" else 0  # YOLO skips empty pictures
            frames, seconds, restarts = [content.frames[i].people for i in timeline.order], timeline.seconds + start, 0
        else:
            frames, seconds, restarts = _in_order(content, options, tally)
        if (most := max(map(len, frames), default=0)) > MAX_PEOPLE:
            raise MMGaitError(f"has {most:,} people in one frame, over the limit of {MAX_PEOPLE}")
        people = [person for frame in frames for person in frame]
        poses, named = _stack(people, counts, skeleton is None)
    places = np.repeat(np.arange(len(frames)), np.array(list(map(len, frames)), int))
    tracks = [person.track for person in people]
    return Keypoints(seconds, places, poses, tracks, named or skeleton, content.picture_size, restarts)


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except MMGaitError as error:
        raise MMGaitError(f"{name}{error}") from error
    except OSError as error:
        raise MMGaitError(f"{name}cannot be read ({error.strerror or error})") from error
    except (ValueError, StopIteration, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise MMGaitError(f"{name}is not {EXPECTED} ({str(error)[:100]})") from error


def _read_frame(path: Path, dimensions: int, counts: Sequence[int]) -> Frame:
    with _parsing(f"has the frame {path.name}, which "):
        if path.suffix.lower() in NUMPY_SUFFIXES:
            poses = np.array(_load_poses(path, None, dimensions)[0], np.float64)
            is_one = poses.ndim < 3 and poses.shape[1:] <= (_FEWEST_FRAMES,)
            return Frame([Person(pose) for pose in ([poses] if is_one else poses) if pose.size])
        if path.suffix.lower() == ".json":
            return read_json_frame(path, dimensions)
        return read_text_frame(path, dimensions, counts)


def _read_recording(source: Source, dimensions: int, counts: Sequence[int], tally: Tally) -> KeypointFile:
    suffix = source.path.suffix.lower()
    if suffix not in NUMPY_SUFFIXES:
        return read_json(source.path, dimensions) if suffix == ".json" else read_text(source.path, dimensions, counts)
    array, times = _load_poses(source.path, source.key, dimensions)
    if array.ndim == 5 and array.shape[1] == 1:  # MoveNet's results, each a batch of one picture
        array = array[:, 0]
    if array.ndim == 4 and len(array) < _FEWEST_FRAMES <= array.shape[1] and times is None:
        tally.assumed["arrays to hold (people, frames, joints, values)"] = str(array.shape)
        array = array.swapaxes(0, 1)
    if array.ndim > 4 or (array.ndim == 4 and array.shape[1] > MAX_PEOPLE) or (len(array) and not array.size):
        raise MMGaitError(f"has shape {array.shape}. Expected {EXPECTED}, with at most {MAX_PEOPLE} people")
    people = array if array.ndim == 4 else array[:, None]
    timed = zip(people, [None] * len(people) if times is None else times.tolist(), strict=True)
    return KeypointFile([Frame(list(map(Person, poses)), time=time) for poses, time in timed])


def _load_poses(path: Path, key: str | None, dimensions: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The poses of a NumPy file, and their times. An ``.npz`` may hold times and confidences as arrays of their own."""
    is_archive = key is None and path.suffix.lower() == ".npz"
    keys = {column_name(each): each for each in array_shapes(path)} if is_archive else {}

    def load(names: Sequence[str]) -> np.ndarray | None:
        found = first_of(keys, names)
        return None if found is None else load_array(path, MAX_KEYPOINT_BYTES, found)

    if len(keys) < 2 or (poses := load((*POSE_NAMES[dimensions], "poses", "keypoint"))) is None:
        return np.asarray(load_array(path, MAX_KEYPOINT_BYTES, key)), None
    if (scores := load(CONFIDENCE_NAMES[::-1])) is not None and scores.shape == poses.shape[:-1]:
        poses = np.concatenate([poses, scores[..., None]], -1)
    return poses, load(TIME_NAMES)


def _array_role(path: Path) -> Role:
    """One frame is (joints, values). A recording has more axes, or a row of all joints' values for each frame."""
    try:
        shapes = array_shapes(path).values() if path.suffix.lower() == ".npz" else [load_array(path).shape]
    except MMGaitError:
        return "frame"
    if not (several := [shape for shape in shapes if len(shape) > 2 or shape[1:] > (_FEWEST_FRAMES,)]):
        return "frame"
    return "either" if all(len(shape) < 4 and shape[0] <= USUAL_PEOPLE for shape in several) else "recording"


def _in_order(content: KeypointFile, options: PoseOptions, tally: Tally) -> tuple[list[list[Person]], np.ndarray, int]:
    """The people of each frame, its seconds, and the restarts. Entries with one label or time make one frame."""
    if content.fps and not options.fps:
        options = PoseOptions.model_validate({"fps": content.fps})
    entries = content.frames
    labels, times = [entry.label for entry in entries], np.array([entry.time for entry in entries], np.float64)
    is_timed = np.isfinite(times).any()
    if any(isinstance(label, str) for label in labels) and not is_timed:
        named: dict[str, list[Person]] = {}
        for entry in entries:
            named.setdefault(str(entry.label), []).extend(entry.people)
        timeline, frames = time_names(list(named), options, tally), list(named.values())
        return [frames[place] for place in timeline.order], timeline.seconds + _start(timeline, options), 0
    start = 0.0
    if any(isinstance(label, int) for label in labels):
        numbers = np.array([label if isinstance(label, int) else None for label in labels], np.float64)
        start = 0 if is_timed else _seconds_before(np.nanmin(numbers), options)
    elif is_timed:
        numbers = np.where(np.isnan(times), np.nan, np.unique(times, return_inverse=True)[1])
    else:
        numbers = np.arange(len(entries), dtype=np.float64)
    rows, seconds, restarts = group_rows(numbers, [Clock(times, content.time_unit)] * int(is_timed), "", options, tally)
    return [[person for row in each for person in entries[row].people] for each in rows], seconds + start, restarts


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
