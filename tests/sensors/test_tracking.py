from collections import Counter

import numpy as np
import pytest

from mmgait_hf.sensors.clock import resample, spread
from mmgait_hf.sensors.space import to_z_up
from mmgait_hf.sensors.tracking import LONGEST_TRAIL, Sighting, follow


def trails(scores):
    steps = ((tick, [Sighting(np.array([tick, 0, tick + 9, 20]), dict, score)]) for tick, score in enumerate(scores))
    return [(trail.person, len(trail.ticks)) for trail in follow(steps, Counter())]


def test_faint_boxes_continue_a_track_but_start_none():
    assert trails([0.3] * 5 + [0.9] * 5 + [0.3] * 30) == [(1, 35)]


def test_a_long_track_comes_in_pieces():
    assert trails([1] * (LONGEST_TRAIL + 7)) == [(1, LONGEST_TRAIL), (1, 7)]


@pytest.mark.parametrize("rate", [3, 9.7, 10, 24, 29.97])
def test_each_tick_gets_its_nearest_frame(rate):
    times = np.arange(50) / rate
    ticks, frames = zip(*resample(zip(times, range(50), strict=True), start=100.013), strict=True)
    assert ticks == tuple(range(1000, 1000 + len(ticks)))
    assert ticks[-1] == round(1000.13 + 10 * times[-1])
    np.testing.assert_array_equal(frames, np.abs(np.array(ticks)[:, None] / 10 - times - 100.013).argmin(1))


def test_an_outage_stays_empty():
    assert list(resample([(0, "a"), (0.1, "b"), (3, "c")])) == [(0, "a"), (1, "b"), (30, "c")]


def test_samples_cover_the_whole_recording():
    assert spread(range(100), 10) == list(range(0, 100, 16))


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_the_up_axis_is_turned_to_z_without_mirroring(up):
    axis = np.eye(3)["xyz".index(up[-1])] * (-1 if "-" in up else 1)
    np.testing.assert_array_equal(axis @ to_z_up("m", up), [0, 0, 1])
    assert np.linalg.det(to_z_up("m", up)) == 1
