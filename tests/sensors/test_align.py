import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.sensors.align import Box, align_silhouette, crop_person


def frame_with(top, bottom, left, right, shape=(240, 352)):
    mask = np.zeros(shape, np.uint8)
    mask[top:bottom, left:right] = 255
    return mask


@pytest.mark.parametrize("left", [0, 100, 320])
def test_the_person_fills_the_height_and_is_centred_even_at_the_border(left):
    aligned = align_silhouette(frame_with(50, 178, left, left + 32))
    np.testing.assert_array_equal(aligned, frame_with(0, 64, 24, 40, (64, 64)))


def test_the_centre_halves_the_area_rather_than_the_box():
    mask = frame_with(0, 64, 100, 110)
    mask[20, 110:125] = 255  # an outstretched arm
    assert np.flatnonzero(align_silhouette(mask)[40]).tolist() == list(range(27, 37))


def test_a_few_specks_are_a_blank_frame():
    assert align_silhouette(frame_with(0, 0, 0, 0)) is None
    assert align_silhouette(frame_with(0, 39, 5, 6)) is None
    assert align_silhouette(frame_with(0, 40, 5, 6)) is not None


def test_other_sizes_and_very_narrow_frames():
    assert align_silhouette(frame_with(10, 200, 50, 90), size=128).shape == (128, 128)
    assert align_silhouette(np.full((500, 2), 255, np.uint8)).any(axis=1).all()


def test_a_crop_keeps_the_aspect_and_is_clipped_to_the_frame():
    frame = np.full((200, 300, 3), (10, 20, 30), np.uint8)
    crop = crop_person(frame, Box(-10, -20, 50, 180))
    assert crop.shape == (64, 64, 3)
    assert (crop[:, 24:40] == (10, 20, 30)).all()
    assert not crop[:, :24].any() and not crop[:, 40:].any()


@pytest.mark.parametrize("box", [Box(400, 0, 10, 10), Box(-30, 0, 10, 10), Box(5, 5, 0, 10)])
def test_a_box_off_the_frame_is_an_error(box):
    with pytest.raises(MMGaitError, match="covers no pixel of a 352x240 frame"):
        crop_person(frame_with(0, 9, 0, 9), box)
