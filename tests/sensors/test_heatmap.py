import cv2
import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.sensors.heatmap import LIMBS, draw_heatmaps


@pytest.fixture
def poses():
    rng = np.random.default_rng(0)
    poses = rng.uniform((300, 100, 0.3), (400, 500, 1), (3, 17, 3))
    poses[:, 11:13, 1] = 300
    return poses


def plain_heatmap(pose, segments):
    """The brightest Gaussian of the distance to each segment, cut off at three deviations."""
    joints = (pose[:, :2] - pose[11:13, :2].mean(0)) * 85 / np.ptp(pose[:, 1]) + 64
    pixels = np.dstack(np.meshgrid(np.arange(128), np.arange(128)))
    glow = np.zeros((128, 128))
    for first, second in segments:
        a, b = joints[first], joints[second]
        along = ((pixels - a) @ (b - a) / max((b - a) @ (b - a), 1)).clip(0, 1)
        squared = ((pixels - a - along[..., None] * (b - a)) ** 2).sum(-1)
        near = ((pixels > np.minimum(a, b) - 25) & (pixels <= np.maximum(a, b) + 24)).all(-1)
        glow = np.maximum(glow, near * np.exp(-squared / 128) * min(pose[first, 2], pose[second, 2]))
    levels = np.floor(glow * 256)
    rows = levels[slice(*np.flatnonzero(levels.any(1))[[0, -1]] + [0, 1])]
    return cv2.resize(rows[:, 64 - len(rows) // 2 : 65 + len(rows) // 2], (64, 64), interpolation=cv2.INTER_AREA)


def test_heatmaps_match_the_plain_formula(poses):
    expected = [[plain_heatmap(pose, LIMBS), plain_heatmap(pose, [(j, j) for j in range(17)])] for pose in poses]
    np.testing.assert_allclose(draw_heatmaps(poses), expected, atol=1.5)


def test_position_and_size_in_the_frame_do_not_matter(poses):
    np.testing.assert_allclose(draw_heatmaps(poses * (3, 3, 1) + (50, 9, 0)), draw_heatmaps(poses).astype(int), atol=1)


@pytest.mark.parametrize("gap", [0, np.nan])
def test_an_undetected_joint_is_taken_from_the_most_similar_frame(poses, gap):
    holed = np.concatenate([poses, poses[:1]])
    holed[-1, 11, :2] = gap
    before = holed.copy()
    maps = draw_heatmaps(holed).astype(int)
    np.testing.assert_allclose(maps[-1], maps[0], atol=1)
    np.testing.assert_array_equal(holed, before)


def test_frames_with_nobody_are_black(poses):
    poses[0] = 0
    poses[1, :, 2] = 0
    assert draw_heatmaps(poses).any(axis=(1, 2, 3)).tolist() == [False, False, True]


def test_other_skeletons_are_refused():
    with pytest.raises(MMGaitError, match=r"\(2, 18, 3\)"):
        draw_heatmaps(np.ones((2, 18, 3)))


def test_a_joint_that_is_never_detected_is_not_drawn(poses):
    poses[:, 3] = 350, 300, 0
    unseen = poses.copy()
    unseen[:, 3] = 0
    np.testing.assert_array_equal(draw_heatmaps(unseen), draw_heatmaps(poses))
