import numpy as np
import pytest

from mmgait_hf.sensors.projection import project_cloud
from mmgait_hf.sensors.scan_lines import fill_scan_lines, scan_pattern


def scan(along, across, slant=0, bearing=180):
    """A trunk on two legs at 5 m, nearer at the top, by beams that are these degrees apart."""
    steps = np.add.outer(np.arange(-15, 15, along), 1j * np.arange(-15, 15, across)).ravel()
    angles = steps * np.exp(1j * np.radians(slant))
    angles = angles[(abs(angles.real) < 3) & (abs(angles.imag) < 10) & ((abs(angles.real) > 1) | (angles.imag > -2))]
    distance = 5 - angles.imag / 50
    plan = distance * np.exp(1j * np.radians(angles.real + bearing))
    return np.column_stack([plan.real, plan.imag, distance * np.tan(np.radians(angles.imag))])


@pytest.mark.parametrize(
    "sensor", [(0.18, 1, 0), (0.18, 1, 20, 0), (0.2, 2, 0, 75), (0.7, 0.7, 0), (0.2, 1, 45), (0.2, 0.7, 90)]
)
def test_sparse_lines_give_the_picture_of_dense_ones(sensor):
    points, dense = scan(*sensor), project_cloud(scan(0.2, 0.35))
    filled = project_cloud(fill_scan_lines(points, scan_pattern([points])))

    def overlap(picture):
        found, expected = picture.max(-1) > 40, dense.max(-1) > 40
        return (found & expected).sum() / (found | expected).sum()

    # The outline is known only to within one line at each side.
    assert overlap(filled) > 0.7 > overlap(project_cloud(points))
    assert (filled[6:30, 27:37].max(-1) > 40).all()
    assert not filled[56:, 31:33].any()  # between the legs
    assert [filled[place].argmax() for place in ((8, 32), (58, 25))] == [0, 2]


def test_dense_lines_are_left_alone_even_with_lost_and_double_echoes():
    points = scan(0.2, 0.35)
    assert scan_pattern([points[np.random.default_rng(0).random(len(points)) < 0.7]]) is None
    assert scan_pattern([points, np.vstack([points, points * 1.01])]) is None


def test_a_single_line_is_not_filled():
    line = scan(0.2, 15)
    assert scan_pattern([line]) is None
    np.testing.assert_array_equal(fill_scan_lines(line, scan_pattern([scan(0.2, 1)])), line)
