"""Preparing, describing and augmenting poses, and drawing GaitGraph's batches."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from mmgait_hf.data.sampler import BatchSampler, Sampling
from mmgait_hf.modalities import Walk, get_stream
from mmgait_hf.processing.augment_poses import PoseAugmentation
from mmgait_hf.processing.pose_features import bends
from mmgait_hf.processing.poses import PoseProcessor
from mmgait_hf.processing.skeleton import OTHER_SIDE

POSE2D = get_stream("pose2d")


def random_walks(walks=4, frames=6):
    return np.random.default_rng(0).uniform(1, 100, (walks, frames, 17, 3)).astype(np.float32)


def augment(walks, clips=1, **settings):
    processor, rngs = PoseProcessor(clips=clips), [np.random.default_rng(row) for row in range(len(walks))]
    packed = PoseAugmentation(**settings).apply(processor.pack(POSE2D, walks, rngs), POSE2D, processor, rngs)
    return packed.stacked().numpy()


def test_preparation_leaves_the_callers_walk_alone():
    walk = random_walks()[0]
    walk[2, 9] = 0
    before = walk.copy()
    PoseProcessor(fill_gaps=True, body_height=225)(pose2d=walk)
    assert np.array_equal(walk, before)


def test_standardised_poses_forget_place_and_size():
    walk, processor = random_walks()[0], PoseProcessor(body_height=225)
    near, far = (processor(pose2d=poses)["pose2d"] for poses in (walk, walk * (0.5, 0.5, 1) + (30, 7, 0)))
    torch.testing.assert_close(near, far, atol=1e-3, rtol=0)
    assert np.ptp(near[..., 1].numpy(), axis=1) == pytest.approx(225)


def test_gaps_and_the_middle_are_for_evaluation_only():
    walk, processor = random_walks(frames=7)[0], PoseProcessor(fill_gaps=True, middle_frames=3)
    walk[2, 9] = 0
    evaluated = processor.prepare(POSE2D, walk, None)
    assert evaluated[0, 9] == pytest.approx(walk[2].mean(0) * (1, 1, 0))
    assert np.array_equal(evaluated[1:], walk[3:5])
    assert np.array_equal(processor.prepare(POSE2D, walk, np.random.default_rng(0)), walk)


def test_bends_of_straight_folded_and_empty_limbs():
    points = torch.ones(5, 17, 2)
    # The left elbow, between its shoulder and wrist.
    points[:4, 5] = torch.tensor([0.0, 0.0])
    points[:4, 9] = torch.tensor([[2.0, 2.0], [2.0, 0.0], [0.0, 0.0], [1.0, 1.0]])
    points[4] = 0
    assert bends(points)[:, 7 - 5, 0].tolist() == pytest.approx([0, np.pi / 2, np.pi, np.pi, 0], abs=1e-6)


def test_no_augmentation_changes_nothing():
    assert np.array_equal(augment(random_walks()), random_walks())


def test_sides_swap_frame_by_frame():
    walks = random_walks(frames=250)
    result = augment(walks, swap_sides=0.1)
    swapped = (result != walks).any((2, 3))
    assert np.array_equal(result[swapped], walks[swapped][:, OTHER_SIDE])
    assert swapped.mean(1) == pytest.approx(0.1, abs=0.06)


def test_mirror_reflects_about_each_frames_mean():
    walks = random_walks()
    result = augment(walks, mirror=1)
    assert np.allclose((result + walks)[..., 0] / 2, walks[..., 0].mean(2, keepdims=True), atol=1e-4)
    assert np.array_equal(result[..., 1:], walks[..., 1:])


def test_each_clip_is_reversed_on_its_own():
    walks = random_walks()
    assert np.array_equal(augment(walks, clips=2, reverse=1), walks[:, [2, 1, 0, 5, 4, 3]])


def test_joint_noise_is_constant_over_a_clip_and_point_noise_is_not():
    still = np.zeros((40, 6, 17, 3), np.float32)
    offsets = augment(still, clips=2, joint_noise=0.3)
    assert (offsets[:, 0] == offsets[:, 2]).all()
    assert (offsets[:, 0, :, :2] != offsets[:, 3, :, :2]).all()
    assert offsets.std((0, 1, 2)) == pytest.approx([0.3, 0.3, 0], rel=0.1)
    assert np.diff(augment(still, point_noise=0.1), axis=1).std((0, 1, 2)) == pytest.approx(0.1 * 2**0.5, rel=0.1)


def test_clips_are_consecutive_frames_of_one_window():
    sampling = Sampling(frames=5, ordered=True, slack=0, clips=2, clip_window=12)
    draws = np.array([sampling.choose_frames(1000, np.random.default_rng(seed)) for seed in range(200)])
    assert (np.diff(draws.reshape(-1, 5)) == 1).all()
    assert set(draws[:, 5] - draws[:, 0]) == set(range(-7, 8))
    assert np.ptp(draws) > 900
    assert set(sampling.choose_frames(3, np.random.default_rng(0))) == {0, 1, 2}


def test_a_varying_number_of_people_always_fills_the_batch():
    walks = [Walk(str(person), "NM-01", str(view)) for person in range(20) for view in range(8)]
    store = SimpleNamespace(walks=walks, streams=["pose2d"], has=lambda *_: True, length=lambda *_: 1)
    store.source = store.digest = store.conventions = None
    store.read = lambda _, walk: np.array([walks.index(walk)])
    sampler = BatchSampler(store, Sampling(people=7, walks=2, frames=1, vary_people=True), seed=0)
    commonest = set()
    for step in range(60):
        samples = sampler.draw(step)
        drawn = [sample.clips["pose2d"].item() for sample in samples]
        assert len(set(drawn)) == len(drawn) == 14
        assert [sample.label for sample in samples] == [index // 8 for index in drawn]
        commonest.add(max(Counter(sample.label for sample in samples).values()))
    assert commonest >= {2, 3, 4, 7}
