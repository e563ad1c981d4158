import numpy as np

from mmgait_hf.sensors.align import Box
from mmgait_hf.sensors.depth import crop_depth
from mmgait_hf.sensors.events import EventCamera, draw_events

BOX = Box(0, 0, 32, 64)


def person_at(distance):
    metres = np.full((64, 32), distance + 3, np.float32)
    metres[:, 8:24] = distance
    metres[50:, 8:12] -= 0.35
    metres[50:, 20:24] += 0.35
    metres[5, 16] = 0
    return metres


def test_depth_shows_relief_whatever_the_distance():
    crop = crop_depth(person_at(3), BOX)
    np.testing.assert_allclose(crop, crop_depth(person_at(8), BOX), atol=4)
    assert (crop[55, 25].argmax(), crop[55, 38].argmax()) == (0, 2)
    assert not crop[:, :24].any(), "the wall is black"
    assert not crop[5, 32].any(), "so is a pixel with no measurement"


def test_a_frame_with_no_depth_is_black():
    assert not crop_depth(np.zeros((64, 32), np.float32), BOX).any()


def test_events_count_steps_of_log_intensity():
    camera = EventCamera(np.array([[100, 100, 100, 50]], np.uint8), threshold=0.2)
    counts = camera.see(np.array([[200, 50, 110, 100]], np.uint8))
    assert counts.tolist() == [[3, -3, 0, 3]]
    assert draw_events(counts)[0, :3].tolist() == [[192, 0, 0], [0, 0, 192], [0, 0, 0]]


def test_slow_changes_add_up_to_an_event():
    camera = EventCamera(np.full((1, 1), 100, np.uint8), threshold=0.2)
    assert [camera.see(np.full((1, 1), level, np.uint8)).item() for level in (110, 120, 130, 140)] == [0, 0, 1, 0]
