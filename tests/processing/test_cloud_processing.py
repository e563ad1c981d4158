"""Resampling, normalising and augmenting point clouds."""

import numpy as np
import pytest
import torch

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS
from mmgait_hf.processing.augment_clouds import CloudAugmentation
from mmgait_hf.processing.clouds import CloudProcessor

LIDAR = STREAMS["lidar_pcd"]
EMPTY = np.empty((0, 3), np.float32)
processor = CloudProcessor(num_points=64)


def person(points, seed=0):
    return np.random.default_rng(seed).uniform((4, 1, -1), (4.4, 1.5, 0.7), (points, 3)).astype(np.float32)


def prepared(*frames):
    return processor(lidar_pcd=[list(frames)])["lidar_pcd"].numpy()


def generators(count):
    return [np.random.default_rng(seed) for seed in range(count)]


@pytest.mark.parametrize("rng", [None, *generators(1)], ids=["evaluation", "training"])
def test_a_cloud_of_the_right_size_keeps_its_points(rng):
    cloud = person(64)
    (points,) = processor.prepare(LIDAR, [cloud], rng)
    centred = cloud - cloud.mean(0)
    np.testing.assert_allclose(points[:, :3], centred / np.linalg.norm(centred, axis=1).max(), atol=1e-5)
    np.testing.assert_allclose(points[:, 3], cloud[:, 2] - cloud[:, 2].min(), atol=1e-6)
    assert np.array_equal(cloud, person(64))


@pytest.mark.parametrize("count", [5, 63, 65, 1000])
def test_evaluation_ignores_scan_order_and_wastes_no_point(count):
    cloud = person(count)
    cloud[:, 2] = cloud[:, 2].round(1)  # scan lines
    first, reversed_ = prepared(cloud, cloud[::-1])
    assert np.array_equal(first, reversed_)
    assert len(np.unique(first, axis=0)) == min(count, 64)


def test_resampling_covers_the_body():
    assert np.histogram(prepared(person(5000))[0, :, 3], 4, (0, 1.7))[0].min() >= 8


def test_training_draws_follow_the_generator():
    first, again, other = (processor.prepare(LIDAR, [person(200)], np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_empty_frames_repeat_the_others_and_one_point_is_the_origin():
    assert np.array_equal(prepared(EMPTY, person(30), EMPTY), prepared(person(30)).repeat(3, 0))
    assert not prepared(person(1), person(1).repeat(7, 0)).any()


def test_neither_a_walk_that_is_empty_so_far_nor_an_empty_training_clip_stops_a_run():
    short = CloudProcessor(max_frames=2, num_points=64)
    assert np.array_equal(short(lidar_pcd=[[EMPTY, EMPTY, person(9)]])["lidar_pcd"], prepared(person(9)))
    assert np.array_equal(processor.prepare(LIDAR, [EMPTY, EMPTY], *generators(1)), np.zeros((2, 64, 4)))


@pytest.mark.parametrize("factor", [1e-3, 1 / 0.3048, 10, 1 / 0.0254, 100, 1000])
def test_other_units_are_refused(factor):
    with pytest.raises(MMGaitError, match=r"lidar_pcd: .* in metres"):
        prepared(person(100) * factor)


def test_a_far_stray_point_is_dropped():
    assert np.array_equal(prepared(np.vstack([person(63), [90, 0, 0]])), prepared(person(63)))


def test_stored_clouds_are_packed_as_they_are():
    cloud = np.vstack([person(63), np.float32([90, 0, 0])])
    points = processor.pack_stored({"lidar_pcd": [[cloud]]})["lidar_pcd"][0]
    assert (points[:, :3].norm(dim=1) > 0.1).sum() == 1


def test_scaling_is_by_frame_and_spares_the_height():
    packed = processor.pack(LIDAR, [[person(64)] * 50, [person(64)] * 3])
    scaled = CloudAugmentation(scale=1).apply(packed, LIDAR, processor, generators(2)).values
    factors = scaled[..., :3].norm(dim=2).amax(1)
    torch.testing.assert_close(scaled[..., :3], packed.values[..., :3] * factors[:, None, None])
    assert 0.8 <= factors.min() < 0.85 and 1.2 < factors.max() <= 1.25
    assert torch.equal(scaled[..., 3], packed.values[..., 3])


def test_streams_with_shared_draws_are_mirrored_alike():
    def signs(points):
        rngs = generators(20)
        packed = processor.pack(LIDAR, [[person(points)] * 2] * 20, rngs)
        mirrored = CloudAugmentation(flip=0.5).apply(packed, LIDAR, processor, rngs)
        assert torch.equal(mirrored.values[..., [0, 2, 3]], packed.values[..., [0, 2, 3]])
        return (mirrored.stacked() / packed.stacked())[..., 1].mean((1, 2)).tolist()

    assert signs(64) == signs(10)
    assert set(signs(64)) == {-1, 1}
