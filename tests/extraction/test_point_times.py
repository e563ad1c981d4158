from datetime import datetime, timedelta

import numpy as np
import pytest

from mmgait_hf.extraction.options import CloudOptions
from mmgait_hf.extraction.scans import read_scans
from mmgait_hf.extraction.sources import only_source
from mmgait_hf.extraction.tally import Tally

BEFORE_MIDNIGHT = datetime(2026, 12, 31, 23, 59, 58)


def moment(seconds):
    return BEFORE_MIDNIGHT + timedelta(seconds=seconds)


CLOCKS = {
    "time": lambda t: f"{t + 22.3:.3f}",
    "timestamp": lambda t: f"{1.7e12 + t * 1e3:.0f}",
    "Time Stamp": lambda t: f"{t * 1e6:.0f}",
    "t": lambda t: f"{1_700_000_000 * 10**9 + round(t * 1e9)}",
    "time [µs]": lambda t: f"{t * 1e6:.0f}",
    "time (min)": lambda t: f"{t / 60:.9f}",
    "clock": lambda t: f"{moment(t):%H:%M:%S.%f}",
    "date,time": lambda t: f"{moment(t):%m/%d/%Y,%I:%M:%S.%f %p}",
    "datetime": lambda t: f"{moment(t):%Y-%m-%dT%H:%M:%S.%f}+02:00",
    "y,m,d,h,m,s": lambda t: f"{moment(t):%Y,%m,%d,%H,%M,%S.%f}",
    "hour,minute,second,ms": lambda t: f"{moment(t):%H,%M,%S},{moment(t).microsecond / 1000}",
    "stamp.secs,stamp.nsecs": lambda t: f"{1_700_000_000 + int(t)},{round(t % 1 * 1e9)}",
}


@pytest.fixture
def read(tmp_path):
    """Write four points for each of the cells, whose x is its place, and read the frames' places and times."""

    def read(header, cells, order=slice(None), sensor="radar", **options):
        rows = np.array([f"{place},1,{z},{cell}" for place, cell in enumerate(cells) for z in range(4)])[order]
        (tmp_path / "a.csv").write_text("\n".join([f"x,y,z,{header}", *rows]), "utf-8")
        source, tally = only_source(tmp_path / "a.csv", lambda path: "recording", ""), Tally()
        scans, restarts = read_scans(source, sensor, CloudOptions(**options), tally)
        assert [scan()[:, 0].tolist() for _, scan in scans] == [[place] * 4 for place in range(len(cells))]
        return np.array([seconds for seconds, _ in scans]), restarts, str(tally.notes("a"))

    return read


@pytest.mark.parametrize("is_numbered", [False, True])
@pytest.mark.parametrize("header", CLOCKS)
def test_every_clock_gives_the_same_times(read, header, is_numbered):
    rng = np.random.default_rng(len(header))
    numbers = np.flatnonzero(np.append(True, rng.random(120) > 0.1))
    times = numbers / rng.choice([5, 10, 20, 25])
    cells = [f"{number + 446}," * is_numbered + CLOCKS[header](t) for number, t in zip(numbers, times, strict=True)]
    seconds, restarts, notes = read("frame," * is_numbered + header, cells)
    np.testing.assert_allclose(seconds, times, atol=1e-5)
    assert not restarts and "10 Hz" not in notes


@pytest.mark.parametrize("seed", range(8))
def test_late_and_bunched_stamps_are_spaced_by_the_frame_numbers(read, seed):
    rng = np.random.default_rng(seed)
    rate, bunch, numbers = rng.choice([10, 20]), rng.integers(1, 6), np.arange(150)
    arrivals = (numbers // bunch + 1) * bunch / rate + numbers % bunch / 2000
    arrivals += rng.uniform(0, 0.4 / rate, 150)[numbers // bunch]
    seconds, *_ = read("frame,time", [f"{number},{t:.4f}" for number, t in zip(numbers, arrivals, strict=True)])
    np.testing.assert_allclose(seconds, numbers / rate, atol=1e-5)
    # Without numbers, a bunch that is cut short looks like lost frames. These 120 are whole bunches.
    seconds, *_ = read("time", [f"{t:.4f}" for t in arrivals[:120]])
    np.testing.assert_allclose(seconds, numbers[:120] / rate, atol=0.5 / rate)


def test_whole_seconds_give_the_rate_of_numbered_frames(read):
    seconds, *_ = read("frame,time", [f"{number},{moment((number + 7) / 20):%H:%M:%S}" for number in range(200)])
    np.testing.assert_allclose(seconds, np.arange(200) / 20, atol=1e-5)


@pytest.mark.parametrize("jitter", [0, 0.02])
def test_a_pause_that_the_frame_numbers_hide_is_kept(read, jitter):
    times = np.arange(100) / 10 + 7 * (np.arange(100) >= 60)
    stamps = times + np.random.default_rng(0).uniform(0, jitter, 100)
    seconds, *_ = read("frame,time", [f"{number},{t:.3f}" for number, t in enumerate(stamps)])
    np.testing.assert_allclose(seconds, times, atol=jitter + 1e-5)


@pytest.mark.parametrize("time", ["", "0", "n/a"])
def test_numbered_frames_without_usable_times_have_the_assumed_rate(read, time):
    seconds, _, notes = read("frame,time", [f"{number},{time}" for number in range(30)])
    assert seconds[-1] == 2.9 and "to be at 10 Hz" in notes


@pytest.mark.parametrize("header", ["frame,time", "other,time"])
def test_fps_replaces_times_only_if_it_disagrees_and_that_is_said(read, header):
    cells = [f"{number},{number * 0.051:.3f}" for number in range(41)]
    seconds, _, notes = read(header, cells, fps=20)
    assert seconds[-1] == 2.04 and "replaced" not in notes
    seconds, _, notes = read(header, cells, fps=10)
    assert seconds[-1] == 4 and "replaced by --fps" in notes


@pytest.mark.parametrize("header", ["frame,other", "other,time"])
@pytest.mark.parametrize(
    "order", [np.random.default_rng(0).permutation(240), slice(None, None, -1), np.r_[:40, 44:48, 40:44, 48:240]]
)
def test_rows_out_of_order_are_sorted(read, header, order):
    seconds, restarts, _ = read(header, [f"{number},{number / 10}" for number in range(60)], order)
    np.testing.assert_allclose(seconds, np.arange(60) / 10)
    assert not restarts


def test_a_counter_that_wraps_is_no_restart_and_nor_is_one_after_a_timed_pause(read):
    assert read("frame", [number % 256 for number in range(200, 300)])[1] == 0
    assert read("frame", [number % 50 for number in range(100)])[1] == 1
    assert read("time", [number % 50 / 10 for number in range(100)])[1] == 1
    seconds, restarts, _ = read("frame,time", [f"{n % 50},{n / 10 + 60 * (n >= 50):.1f}" for n in range(100)])
    assert (seconds[50], restarts) == (65, 0)


def test_rows_that_are_stamped_one_by_one_make_a_frame_of_each_burst(tmp_path):
    rows = [f"{frame},1,{z},{1.7e12 + frame * 50 + z * 0.2:.1f}" for frame in range(40) for z in range(9)]
    (tmp_path / "a.csv").write_text("\n".join(["x,y,z,time", *rows]))
    scans, _ = read_scans(
        only_source(tmp_path / "a.csv", lambda path: "recording", ""), "radar", CloudOptions(), Tally()
    )
    assert [(seconds, len(scan())) for seconds, scan in scans] == [(frame / 20, 9) for frame in range(40)]
