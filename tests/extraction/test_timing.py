from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from mmgait_hf.data.frame_names import frame_order
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract, extract_clip
from mmgait_hf.extraction.options import Options
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.extraction.timing import time_names
from mmgait_hf.sensors.clock import resample

EPOCH = 1_700_000_058


def moment(seconds):
    return datetime(2026, 5, 1, 23, 59, 58) + timedelta(seconds=seconds)


CLOCKS = {
    "tum": lambda n, t: f"{EPOCH + t:.6f}.png",
    "python's str": lambda n, t: f"{round(EPOCH + t, 4)}.png",
    "realsense": lambda n, t: f"walk2_Color_{1000 * (EPOCH + t):.14f}.png",
    "realsense with a comma": lambda n, t: f"_Depth_{1000 * (EPOCH + t):.3f}.png".replace(".", ",", 1),
    "milliseconds": lambda n, t: f"cam0_{round(1000 * (EPOCH + t))}.JPG",
    "euroc": lambda n, t: f"{EPOCH * 10**9 + round(t * 1e9)}.png",
    "nuscenes": lambda n, t: f"n015-2018-07-24-11-22-45+0800__LIDAR_TOP__{round(1e6 * (EPOCH + t))}.pcd.bin",
    "sec_nsec": lambda n, t: f"{EPOCH + int(t)}_{round(t % 1 * 1e9):09d}.pcd",
    "unpadded sec.nsec": lambda n, t: f"{EPOCH + int(t)}.{round(t % 1 * 1e9)}.pcd",
    "simulated sec_nsec": lambda n, t: f"{8 + int(t)}_{round(t % 1 * 1e9)}.pcd",
    "counter and time": lambda n, t: f"{n:06d}_{EPOCH + t:.3f}.png",
    "date": lambda n, t: f"{moment(t):%Y-%m-%d-%H-%M-%S-%f}.png",
    "compact date": lambda n, t: f"IMG_{moment(t):%Y%m%d_%H%M%S%f}"[:-3] + ".png",
    "iso date": lambda n, t: f"{moment(t):%Y-%m-%dT%H:%M:%S.%f}Z.png",
    "time of day": lambda n, t: f"{moment(t):%H.%M.%S.%f}.png",
}
GUESSED = {
    "seconds": lambda n, t: f"{round(t, 4):g}.png",
    "seconds beside a counter": lambda n, t: f"{n}_{t:.4f}.png",
    "milliseconds": lambda n, t: f"{round(1000 * t)}.png",
    "milliseconds of uptime": lambda n, t: f"_Color_{83_000 + 1000 * t:.8f}.png",
    "microseconds": lambda n, t: f"depth_{round(1e6 * (t + 40))}.png",
}
COUNTERS = [
    "{}.png",
    "frame{:04d}.jpg",
    "{:010d}.bin",
    "001-nm-01-090-{:03d}.png",
    "input1_{:012d}_keypoints.json",
    "take1.{:02d}.png",
    "01_01_{:02d}.png",
    "20260501_140312_{:03d}.png",
    "1700000000_{}.png",
    "2020-01-01-12-00-00_Velodyne-VLP-16 (Frame {:04d}).pcd",
]


def timed(names, **options):
    tally = Tally()
    timeline = time_names(names, Options(**options), tally)
    return timeline.order, timeline.seconds, " ".join(note.reason for note in tally.notes(""))


def recorded(seed, rate, jitter=0.0):
    """The numbers and seconds of frames of which a tenth were dropped, shuffled."""
    rng = np.random.default_rng(seed)
    numbers = rng.permutation(np.flatnonzero(rng.random(4 * rate) > 0.1))
    return numbers.tolist(), (0.02 + (numbers + rng.uniform(-jitter, jitter, len(numbers))) / rate).round(4).tolist()


@pytest.mark.parametrize(
    ("name_of", "is_said"),
    [*((f, False) for f in CLOCKS.values()), *((f, True) for f in GUESSED.values())],
    ids=[*CLOCKS, *GUESSED],
)
def test_times_in_any_notation_are_the_same_times(name_of, is_said):
    for seed, rate in enumerate((10, 15, 25, 30, 60)):
        numbers, seconds = recorded(seed, rate, jitter=0.05)
        names = list(map(name_of, numbers, seconds))
        order, found, notes = timed(names)
        assert order == np.argsort(seconds).tolist()
        np.testing.assert_allclose(found, np.sort(seconds) - min(seconds), atol=1.1e-3)
        assert bool(notes) == is_said


@pytest.mark.parametrize("template", COUNTERS)
def test_frame_numbers_keep_their_gaps_and_say_the_rate(template):
    for seed in range(3):
        numbers, _ = recorded(seed, 20)
        names = list(map(template.format, numbers))
        order, seconds, notes = timed(names)
        assert order == np.argsort(numbers).tolist() == frame_order(names)
        np.testing.assert_allclose(seconds, (np.sort(numbers) - min(numbers)) / 10)
        assert "10 Hz" in notes
        _, stated, notes = timed(names, fps=20)
        assert not notes
        np.testing.assert_allclose(stated, seconds / 2)


def test_frames_named_by_their_second_and_a_counter():
    _, seconds, _ = timed([f"20260501_1403{10 + n // 25}_{n % 25:02d}.png" for n in range(15, 110)])
    np.testing.assert_allclose(seconds, np.arange(95) / 25, atol=1e-5)


def test_fps_replaces_only_times_that_disagree():
    names = [f"{EPOCH + n / 30:.3f}.png" for n in (0, 1, 2, 3, 6, 7)]
    assert timed(names, fps=30)[1][-1] == pytest.approx(0.233)
    _, seconds, notes = timed(names, fps=10)
    assert seconds.tolist() == [0, 0.1, 0.2, 0.3, 0.6, 0.7]
    assert "replaced by --fps" in notes


def test_prepare_orders_decimals_by_value_and_keeps_every_name():
    assert frame_order(["0.5.png", "0.25.png", "cover.png", "0.75.png", "1.png"]) == [1, 0, 3, 4, 2]


def test_a_stray_file_is_no_frame():
    order, _, notes = timed(["background.png", *(f"{n}.png" for n in range(12))])
    assert order == list(range(1, 13))
    assert "named unlike" in notes


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([f"{kind}_{n}.png" for kind in ("color", "depth") for n in range(9)], "several series"),
        ([f"cam{camera}_{n}.png" for camera in range(2) for n in range(9)], "Give each walk or camera a folder"),
        (["1.png", "1.jpg", "2.png"], "one frame twice"),
    ],
)
def test_names_of_several_recordings_are_refused(names, message):
    with pytest.raises(MMGaitError, match=message):
        timed(names)


def test_a_slow_sensor_is_repeated_but_a_dropped_frame_is_not_filled_in():
    assert [frame for _, frame in resample((n / 5, n) for n in range(4))] == [0, 1, 1, 2, 2, 3, 3]
    kept = [0, 2, 3, 4, 7, 8, 9, 13, 14]
    assert list(resample((n / 10, n) for n in kept)) == [(n, n) for n in kept]


def walk(film, rate=10):
    return [film.mask(25 + 60 * n / rate, 10 * n / rate) for n in range(2 * rate)]


def silhouettes(path, **options):
    [track] = (clip := extract_clip(path, "masks", **options)).tracks
    return track.streams["rgb_sils"], str(clip)


def test_a_walk_is_the_same_in_every_form(film, tmp_path):
    expected, _ = silhouettes(film.folder(tmp_path / "plain", ((f"{n}.png", m) for n, m in enumerate(walk(film)))))
    masks = walk(film, 20)
    first, *rest = map(Image.fromarray, masks)
    for suffix in ("gif", "apng", "webp", "tif"):
        first.save(tmp_path / f"walk.{suffix}", save_all=True, append_images=rest, duration=50, lossless=True)
    (tmp_path / "kitti").mkdir()
    (tmp_path / "kitti/timestamps.txt").write_text(
        "".join(f"{moment(n / 20):%Y-%m-%d %H:%M:%S.%f}000\n" for n in range(40))
    )
    forms = {
        "kitti/data": ("{:010d}.png".format, masks, {}, "20 frames"),
        "decimals": (lambda n: f"{n / 20:g}.png", masks, {}, "seconds in their names"),
        "inverted": ("{}.png".format, [255 - mask for mask in masks], {"fps": 20}, "Changed 20 frames: inverted"),
        "ones": ("{}.png".format, [mask // 255 for mask in masks], {"fps": 20}, "Changed 20 frames"),
        "parts": (
            "{}.png".format,
            [m // 255 * (1 + np.arange(120, dtype="u1") // 30)[:, None] for m in masks],
            {"fps": 20},
            "labelled",
        ),
    }
    for name, (name_of, frames, options, said) in forms.items():
        folder = film.folder(tmp_path / name, ((name_of(n), frame) for n, frame in enumerate(frames)))
        found, summary = silhouettes(folder, **options)
        assert np.array_equal(found, expected), name
        assert said in summary
    for suffix, options in {"gif": {}, "apng": {}, "webp": {}, "tif": {"fps": 20}}.items():
        found, summary = silhouettes(tmp_path / f"walk.{suffix}", **options)
        assert np.array_equal(found, expected), suffix
        assert "Assumed" not in summary


def test_an_assumed_rate_is_said_again_on_a_rerun(film, tmp_path):
    folder = film.folder(tmp_path / "ann", ((f"{n}.png", mask) for n, mask in enumerate(walk(film)) if n != 7))
    for _ in range(2):
        summary = str(extract(folder, tmp_path / "out", "masks"))
        assert "Assumed 1 recordings without times to be at 10 Hz" in summary
        assert "Skipped 1 tenths of a second" in summary
        assert "19 rgb_sils" in summary


def test_only_picks_one_series_of_a_folder(film, tmp_path):
    named = [(f"{kind}{n}.png", mask) for kind in ("left", "right") for n, mask in enumerate(walk(film))]
    folder = film.folder(tmp_path / "ann", named)
    with pytest.raises(MMGaitError, match="several series"):
        extract(folder, tmp_path / "out", "masks")
    assert "20 rgb_sils" in str(extract(folder, tmp_path / "out", "masks", only="left*"))


def test_a_frozen_picture_is_no_walk(film, tmp_path):
    with pytest.raises(MMGaitError, match="under 6 different frames"):
        silhouettes(film.folder(tmp_path / "still", ((f"{n}.png", film.mask(99, 2)) for n in range(20))))
