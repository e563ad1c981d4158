import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.sensors.projection import project_cloud


@pytest.fixture
def board():
    """0.4 m by 1.6 m, at 5 m, with its top right corner nearer."""
    y, z = np.mgrid[-0.2:0.2:40j, -1:0.6:160j].reshape(2, -1)
    return np.stack([np.where((y > 0) & (z > 0), -4.9, -5), y, z], axis=1)


def test_the_image_is_upright_unmirrored_and_red_where_near(board):
    image = project_cloud(board)
    assert image.shape == (64, 64, 3) and image.dtype == np.uint8
    assert [image[place].argmax() for place in ((10, 36), (10, 28), (50, 36))] == [0, 2, 2]
    assert image.any(axis=(1, 2)).all()
    np.testing.assert_allclose(np.flatnonzero(image[50].max(1) > 40)[[0, -1]], (24, 40), atol=1)


@pytest.mark.parametrize("turn", [[[0, 1, 0], [-1, 0, 0], [0, 0, 1]], np.diag([-1, -1, 1])])
def test_any_bearing_gives_the_same_picture_even_on_the_seam(board, turn):
    assert abs(project_cloud(board @ turn).astype(int) - project_cloud(board)).mean() < 2


def test_invalid_points_and_extra_columns_are_ignored(board):
    messy = np.pad(np.vstack([board, [np.nan, 0, 0], [0, np.inf, 0]]), ((0, 0), (0, 2)))
    np.testing.assert_array_equal(project_cloud(messy), project_cloud(board))


def test_a_few_points_are_not_stretched_to_the_full_height():
    rows = np.flatnonzero(project_cloud(np.array([[-5, 0, 0.0], [-5, 0, -0.5]])).any(axis=(1, 2)))
    assert rows.min() > 20 and rows.max() < 36


def test_an_empty_cloud_is_black_and_a_flat_array_is_refused():
    assert not project_cloud(np.empty((0, 3))).any()
    with pytest.raises(MMGaitError, match=r"\(9,\)"):
        project_cloud(np.ones(9))
