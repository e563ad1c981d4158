import numpy as np
import pytest

from mmgait_hf.sensors.pose_tracks import find_swapped_legs, fix_bone_lengths, swap_legs
from painted_people import Walker


@pytest.mark.parametrize("seed", range(5))
def test_legs_that_were_taken_for_each_other_are_put_back(seed):
    rng, ticks = np.random.default_rng(seed), np.arange(40)
    true = np.zeros((40, 33, 2))
    for name, left in {"shoulders": 11, "hips": 23, "knees": 25, "ankles": 27}.items():
        true[:, left : left + 2] = [Walker().joints(tick)[name] + rng.normal(0, 1, (2, 2)) for tick in ticks]
    is_wide = np.abs(true[:, 27, 0] - true[:, 28, 0]) > 40
    seen = swap_legs(true, is_wide & (rng.random(40) < 0.25))
    assert (seen != true).any()
    np.testing.assert_array_equal(swap_legs(seen, find_swapped_legs(seen, ticks))[is_wide], true[is_wide])
    assert not find_swapped_legs(true, ticks)[is_wide].any()


def test_bones_get_one_length_and_keep_their_directions():
    poses = np.random.default_rng(0).normal(size=(9, 17, 3))
    before, after = (each[:, [3, 6]] - each[:, [2, 5]] for each in (poses, fix_bone_lengths(poses)))
    lengths = np.linalg.norm(before, axis=-1, keepdims=True)
    np.testing.assert_allclose(after, before / lengths * np.median(lengths))
