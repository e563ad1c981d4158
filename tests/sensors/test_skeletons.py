import json

import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS, Walk
from mmgait_hf.sensors.plausibility.poses import check_poses
from mmgait_hf.sensors.pose_geometry import PoseAxes, convert_axes, detect_axes, detect_joint_order, find_body
from mmgait_hf.sensors.skeletons import SKELETONS, convert_joints, joint_matrix, load_skeleton
from mmgait_hf.simulation import Simulator
from pose_walks import ORDERS, pixels, walker

POSE2D, POSE3D = STREAMS["pose2d"], STREAMS["pose3d"]


@pytest.mark.parametrize("target", ["coco17", "h36m17"])
@pytest.mark.parametrize("source", SKELETONS)
def test_a_skeleton_keeps_the_joints_it_has_and_derives_the_rest_nearby(source, target):
    converted, true = convert_joints(walker(source), source, target), walker(target)
    shared = [name in ORDERS[source] for name in ORDERS[target]]
    np.testing.assert_array_equal(converted[:, shared], true[:, shared])
    assert np.linalg.norm(converted - true, axis=-1).max() < 0.15
    np.testing.assert_allclose(joint_matrix(source, target) @ walker(source), converted, atol=1e-5)


def test_a_missing_joint_spreads_only_to_the_joints_that_derive_from_it():
    for missing, dimensions in ((np.nan, None), (0, 2)):
        poses = pixels()
        poses[:, 5], poses[:, 11, 2] = missing, 0.25
        converted = convert_joints(poses, "coco17", "h36m17", dimensions)
        assert np.flatnonzero(~(converted[0, :, 0] > 0)).tolist() == [7, 8, 11]
    assert converted[0, 0, 2] == 0.25


def test_a_file_names_the_joints_in_any_spelling(tmp_path):
    names = ["Root", "RHip", "RKnee", "RFoot", "hip_left", "KneeLeft", "l-foot", "Torso", "Thorax", "Neck", "HeadTop"]
    names += [f"{side} {part}" for side in ("LEFT", "Right") for part in ("shoulder", "elbow", "wrist")]
    files = {"a.txt": "\r\n".join(names), "a.csv": "\ufeff" + ",".join(names), "a.json": json.dumps({"joints": names})}
    for name, text in files.items():
        (tmp_path / name).write_bytes(text.encode())
        np.testing.assert_array_equal(joint_matrix(load_skeleton(tmp_path / name), "h36m17"), np.eye(17))
    for wrong, message in ((names[:-1], "lacks right_wrist"), ([*names, "hip_l"], "left_hip twice"), (3, "not a list")):
        (tmp_path / "a.json").write_text(json.dumps(wrong))
        with pytest.raises(MMGaitError, match=message):
            load_skeleton(tmp_path / "a.json")
    with pytest.raises(MMGaitError, match="Did you mean 'kinect20'"):
        load_skeleton("kinekt20")


@pytest.mark.parametrize("seed", range(10))
def test_the_skeleton_shows_through_noise_and_missing_joints(seed):
    rng = np.random.default_rng(seed)
    for name in SKELETONS:
        poses = walker(name, seed=seed)
        poses += rng.normal(0, 0.03, poses.shape)
        poses[rng.random(poses.shape[:2]) < 0.15] = (0, np.nan)[seed % 2]
        assert find_body(poses, SKELETONS).skeleton.name == find_body(poses[..., :2], SKELETONS).skeleton.name == name
    for order in ("coco17", "h36m17"):
        forms = (pixels(order, seed=seed) * (1, 1, 1000), walker(order, seed=seed)[..., [0, 2, 1]])
        assert list(map(detect_joint_order, forms)) == [order, order]


def test_random_numbers_have_no_order_and_pass_as_they_are():
    rng = np.random.default_rng(0)
    for frames in (1, 2, 30) * 20:
        for poses in (rng.normal(size=(frames, 17, 3)), rng.uniform(0, 100, (frames, 17, 3))):
            assert detect_joint_order(poses) is detect_axes(poses) is None
            assert check_poses(POSE2D, poses)[0] is check_poses(POSE3D, poses)[0] is poses


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_axes_are_detected_and_only_ever_rotated(up):
    axes = PoseAxes(up, "mm")
    turned = convert_axes(walker("h36m17"), PoseAxes(), axes)
    assert detect_axes(turned) == axes
    assert detect_axes(turned / 4000) == PoseAxes(up, None)
    assert np.linalg.det(convert_axes(np.eye(3), axes, PoseAxes(units="mm"))) == pytest.approx(1)
    assert check_poses(POSE3D, turned)[0] is turned


def test_simulated_poses_are_left_alone():
    for view in ("000", "090", "216"):
        walk = Simulator(frames=14, missing_rate=0).record(Walk("1", "BG-01", view), ["pose2d", "pose3d"])
        for name, poses in walk.items():
            assert detect_joint_order(poses) == {"pose2d": "coco17", "pose3d": "h36m17"}[name]
            checked, changes = check_poses(STREAMS[name], poses)
            np.testing.assert_array_equal(checked, poses)
            assert not changes


@pytest.mark.parametrize("seed", range(10))
def test_any_form_of_2d_poses_gives_the_same_or_a_refusal(seed):
    poses = pixels(seed=seed)
    poses[..., 2], poses[3, 9] = 1, 0
    is_seen = poses[..., 2:] > 0
    same = [poses[:, None], poses[None], poses[..., [1, 0, 2]], poses * (1, 1, 100), poses * (1, 1, 2)]
    same += [poses * (1, 1, 0), np.where(is_seen, poses, np.nan), np.insert(poses, 4, np.nan, 0)]
    same += [np.insert(poses, 4, poses[4] * (1, 1, 0), 0), np.insert(poses * (1, 1, 100), 4, 0, 0)[..., [1, 0, 2]]]
    for number, form in enumerate(same):
        checked, changes = check_poses(POSE2D, form)
        np.testing.assert_array_equal(checked, poses)
        assert bool(changes) == (number > 1)
    refused = {
        "fractions": poses / (1920, 1080, 1),
        "upside down": (poses * (1, -1, 1) + (0, 1080, 0)) * is_seen,
        "sideways": ((poses * (1, -1, 1) + (0, 1080, 0)) * is_seen)[..., [1, 0, 2]],
        "logits": poses * (1, 1, 4.5),
        "pose3d": walker(seed=seed),
        "in pixels": walker(seed=seed)[..., :2],
        r"\(14, 2, 17, 3\)": np.stack([poses, poses], 1),
        "none holds a pose": poses * 0,
    }
    for message, form in refused.items():
        with pytest.raises(MMGaitError, match=message):
            check_poses(POSE2D, form)
    with pytest.raises(MMGaitError, match="pose2d"):
        check_poses(POSE3D, poses)


def test_a_missing_3d_joint_moves_with_the_body():
    true = walker("h36m17", rate=30)
    poses = true.copy()
    poses[:5, 0], poses[6, 3], poses[-4:, 10, 1], poses[8] = np.nan, np.inf, np.nan, np.nan
    checked, changes = check_poses(POSE3D, poses)
    np.testing.assert_allclose(checked, np.delete(true, 8, 0), atol=0.02)
    assert len(changes) == 2
