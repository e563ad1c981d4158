from dataclasses import replace

import cv2
import numpy as np
import pytest

from mmgait_hf.modalities import STREAMS, Walk
from mmgait_hf.sensors.plausibility import check
from mmgait_hf.sensors.projection import project_cloud
from mmgait_hf.sensors.scan_lines import fill_scan_lines, scan_pattern
from mmgait_hf.simulation import Simulator, cameras, kinect, masks, poses
from mmgait_hf.simulation.noise import drift
from mmgait_hf.simulation.person import Material

LAB, VARIED = Simulator(frames=12, missing_rate=0), Simulator(frames=12, missing_rate=0, sensors="varied")
WALKS = [Walk(str(n), "NM-01", "090") for n in range(40)]


def clips(simulator, name, walks=WALKS):
    return [simulator.clip(walk, [name])[name] for walk in walks]


@pytest.mark.parametrize("sensors", ["lab", "varied"])
def test_clips_have_their_length_and_pass_the_checks_unchanged(sensors):
    simulator = Simulator(sensors=sensors, distance=(3, 15), sensor_height=(0.5, 4), missing_rate=1)
    for n in range(24):
        streams = simulator.clip(Walk(str(n), ("NM-01", "BG-01", "CL-01")[n % 3], str(45 * n % 360)), frames=6)
        assert list(streams) == list(STREAMS)
        for name, recording in streams.items():
            assert len(recording) == 6
            assert check(STREAMS[name], recording)[1] == []


def test_a_varied_stream_depends_only_on_its_name_and_shows_the_same_walk_as_the_lab():
    for walk in WALKS[:3]:
        together = VARIED.clip(walk)
        np.testing.assert_equal({name: VARIED.clip(walk, [name])[name] for name in STREAMS}, together)
        np.testing.assert_equal(VARIED.scene(walk).motion.origins, LAB.scene(walk).motion.origins)


def test_the_other_streams_show_the_middle_of_longer_3d_poses():
    streams = LAB.clip(WALKS[0], ["pose2d", "pose3d"], frames=12, pose3d_frames=42)
    assert (len(streams["pose2d"]), len(streams["pose3d"])) == (12, 42)
    flat, solid = streams["pose2d"][..., 0], streams["pose3d"][15:27, :, 0]
    assert np.corrcoef(flat[:, 15] - flat[:, 16], solid[:, 6] - solid[:, 3])[0, 1] > 0.8


def test_drift_keeps_its_size_and_forgets_in_the_stated_time():
    noise = drift((6, 20_000), 5, np.random.default_rng(0))
    np.testing.assert_allclose(noise.std(1), 1, atol=0.02)
    assert np.corrcoef(noise[0], noise[5])[0, 1] == pytest.approx(1 / np.e, abs=0.02)


@pytest.fixture(scope="module")
def sight():
    return cameras.ColourCamera(LAB.scene(WALKS[0])).sight


def test_a_network_gives_slightly_fat_masks_without_holes_in_the_trunk(sight):
    shapes = (sight.materials > 0) * np.uint8(255)
    predicted = np.array([masks.predict(shapes, 1, np.random.default_rng(seed)) for seed in range(20)])
    assert 1.005 < predicted.mean() / shapes.mean() < 1.1
    inner = np.array([cv2.erode(shape, np.ones((9, 9), np.uint8)) for shape in shapes]) > 0
    assert predicted[:, inner].mean() > 254


def test_background_subtraction_loses_one_garment_through_a_whole_walk_and_adds_shadows(sight):
    shapes = (sight.materials > 0) * np.uint8(255)
    subtracted = (
        np.array([masks.subtract_background(sight, shapes, 1, np.random.default_rng(n)) for n in range(40)]) > 0
    )
    is_bottom = sight.materials == Material.BOTTOM
    kept = (subtracted & is_bottom).sum((2, 3)) / is_bottom.sum((1, 2))
    assert (kept.max(1) < 0.9).any() and (kept.min(1) > 0.9).mean() > 0.3
    far_off = np.array([cv2.dilate(shape, np.ones((7, 7), np.uint8)) for shape in shapes]) == 0
    assert 0.15 < subtracted[:, far_off].any(1).mean() < 0.7


def test_varied_masks_are_worse_than_the_labs():
    def error(simulator):
        exact = clips(replace(simulator, mask_noise=0), "rgb_sils", WALKS[:16])
        return np.abs(np.subtract(clips(simulator, "rgb_sils", WALKS[:16]), exact, dtype=float)).mean()

    assert 0 < 1.5 * error(LAB) < error(VARIED)


def estimates(estimate, people=20, view="090"):
    """(people, 2 walks, frames, 17, 3), and each person's true leg length."""
    scenes = [Simulator(frames=40).scene(Walk(str(n), f"NM-{walk}", view)) for n in range(people) for walk in (1, 2)]
    joints = [estimate(scene, scene.viewpoint("colour"), scene.rng("test"))[:28] for scene in scenes]
    legs = [[scene.motion.point(f"left {bone}")[0] for bone in ("thigh", "shank", "foot")] for scene in scenes[::2]]
    return np.reshape(joints, (people, 2, -1, 17, 3)), np.linalg.norm(np.diff(legs, axis=1), axis=-1).sum(1)


def bone_lengths(joints):
    return np.linalg.norm(joints - joints[..., poses.PARENTS, :], axis=-1)


def test_a_kinect_has_its_own_skeleton_whose_noisy_bones_keep_the_persons_size():
    joints, true_legs = estimates(kinect.track)
    lengths = bone_lengths(joints)
    assert 0.06 < lengths[..., 7].mean() < 0.1 and 0.35 < lengths[..., 8].mean() < 0.46
    assert (joints[..., [1, 4], 1].mean((2, 3)) > 0.02).all()
    assert 0.015 < lengths[..., 2].std(-1).mean() < 0.05
    legs = np.median(lengths[..., 2] + lengths[..., 3], axis=-1)
    assert np.corrcoef(legs.mean(1), true_legs)[0, 1] > 0.6
    assert np.std(legs[:, 0] - legs[:, 1]) < 0.6 * legs.std()


def test_a_kinect_turns_a_trunk_towards_itself_and_sees_walkers_turn_back():
    joints = estimates(kinect.track)[0].reshape(-1, 28, 17, 3)
    across = joints[:, :, 11] - joints[:, :, 14]
    headings = np.degrees(np.arctan(across[..., 2] / across[..., 0]))
    assert 35 < np.median(np.abs(headings)) < 60
    assert 0.1 < (headings[:, 0] * headings[:, -1] < 0).mean() < 0.6


def test_one_camera_gives_everybody_one_size_fixed_bones_and_a_lean():
    joints, true_legs = estimates(poses.estimate_3d_without_size)
    lengths = bone_lengths(joints)
    assert lengths.std(2).max() < 1e-5
    sizes = lengths[:, :, 0].sum(-1)
    assert sizes.std() / sizes.mean() < 0.3 * true_legs.std() / true_legs.mean()
    assert -0.1 < joints[..., 8, 2].mean() < -0.03


def test_2d_poses_come_at_any_scale_and_the_far_side_is_unsure_or_missing():
    lab, varied = np.array(clips(LAB, "pose2d")), np.array(clips(VARIED, "pose2d"))
    heights = np.median(varied[..., 15:, 1].max(-1) - varied[..., 6, 1], axis=1)
    assert heights.min() < 80 and heights.max() > 300
    far_elbow, near_elbow = varied[..., 7, 2], varied[..., 8, 2]
    assert far_elbow.mean() < 0.4 and near_elbow.mean() > 0.8
    is_missing = varied[..., 2] == 0
    assert 0 < is_missing.mean() < 0.1 and not varied[is_missing].any() and lab.all()


def test_a_joint_that_is_never_detected_does_not_shrink_the_heatmap():
    heatmaps = np.array(clips(VARIED, "heatmap"))[:, :, 0]
    assert ((heatmaps > 60).any(3).sum(-1).mean(1) > 50).all()


def test_radars_range_from_a_few_coarse_echoes_to_ninety():
    lab, varied = ([np.mean(list(map(len, clip))) for clip in clips(each, "radar_pcd")] for each in (LAB, VARIED))
    assert 80 < np.mean(lab) < 105
    assert min(varied) < 20 and max(varied) > 55


def test_sparse_scan_lines_are_drawn_as_extraction_draws_them():
    overlaps = []
    for walk in WALKS[:16]:
        streams = VARIED.clip(walk, ["lidar_pcd", "lidar_depth"], frames=4)
        if (pattern := scan_pattern(streams["lidar_pcd"])) is not None:
            drawn = streams["lidar_depth"][0].max(0) > 40
            filled = project_cloud(fill_scan_lines(streams["lidar_pcd"][0], pattern)).max(-1) > 40
            overlaps.append((drawn & filled).sum() / (drawn | filled).sum())
    assert 4 < len(overlaps) < 16
    assert np.mean(overlaps) > 0.8


def test_varied_video_is_often_grey_and_softer_than_the_labs():
    lab, varied = (np.array(clips(each, "rgb", WALKS[:20])).astype(int) for each in (LAB, VARIED))
    assert np.ptp(lab, axis=2).any((1, 2, 3)).all()
    assert 0.15 < 1 - np.ptp(varied, axis=2).any((1, 2, 3)).mean() < 0.7
    lab_edges, varied_edges = (np.percentile(np.abs(np.diff(each, axis=3)), 99.5) for each in (lab, varied))
    assert varied_edges < 0.7 * lab_edges
