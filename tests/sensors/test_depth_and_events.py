import numpy as np
import pytest

from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.depth import crop_depth
from mmgait_hf.sensors.events import EventCamera, crop_events, draw_events

BOX = Box(0, 0, 32, 64)


def person_at(distance):
    metres = np.full((64, 32), distance + 3, np.float32)
    metres[:, 8:24] = distance
    metres[50:, 8:12] -= 0.35
    metres[50:, 20:24] += 0.35
    metres[5, 16] = 0
    return metres


def test_depth_is_grey_in_proportion_to_distance_and_keeps_the_room():
    crop = crop_depth(person_at(4), BOX)
    assert (crop == crop[..., :1]).all()
    assert crop[[20, 55, 55, 20], [32, 25, 38, 18], 0].tolist() == [102, 93, 111, 178], "torso, legs and wall"
    assert not crop[5, 32].any(), "a pixel with no measurement is black"
    assert not crop[:, :16].any(), "so is the padding"
    assert not crop_depth(person_at(8), BOX)[:, :24].any(), "and a wall beyond 10 m"


@pytest.mark.parametrize("distance", [9.8, 12, 30])
def test_a_distant_person_stays_in_view_with_their_relief(distance):
    np.testing.assert_allclose(crop_depth(person_at(distance), BOX), crop_depth(person_at(9), BOX), atol=1)
    assert crop_depth(person_at(distance), BOX)[:, 26:38].min(axis=2).mean() > 220


def test_a_frame_with_no_depth_is_black():
    assert not crop_depth(np.zeros((64, 32), np.float32), BOX).any()


def test_events_count_steps_of_log_intensity():
    camera = EventCamera(np.array([[100, 100, 100, 50]], np.uint8), threshold=0.2)
    counts = camera.see(np.array([[200, 50, 110, 100]], np.uint8))
    assert counts.tolist() == [[3, -3, 0, 3]]


def test_events_have_five_grey_levels():
    levels = draw_events(np.arange(-3, 4, dtype=np.float32)[None])
    assert levels[0].T.tolist() == [[0, 0, 63, 127, 191, 255, 255]] * 3


def test_an_event_crop_is_padded_with_mid_grey():
    counts = np.full((200, 200), -5, np.float32)
    counts[40:168, 100:164] = 5
    crop = crop_events(counts, Box(100, 40, 64, 128))
    assert (crop[:, 16:48] == 255).all()
    assert (np.delete(crop, np.s_[16:48], axis=1) == 127).all()


def test_slow_changes_add_up_to_an_event():
    camera = EventCamera(np.full((1, 1), 100, np.uint8), threshold=0.2)
    assert [camera.see(np.full((1, 1), level, np.uint8)).item() for level in (110, 120, 130, 140)] == [0, 0, 1, 0]
