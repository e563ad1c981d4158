import json

import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract_clip
from mmgait_hf.modalities import Walk
from mmgait_hf.sensors.heatmap import draw_heatmaps
from mmgait_hf.simulation import Simulator

SIDED = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
COCO = ["nose", *(side + joint for joint in SIDED for side in "LR")]
ARMS = "nose neck Rshoulder Relbow Rwrist Lshoulder Lelbow Lwrist "
LEGS, FACE = "Rhip Rknee Rankle Lhip Lknee Lankle ", "Reye Leye Rear Lear "
ORDERS = {
    "openpose18": ARMS + LEGS + FACE,
    "openpose25": ARMS + "pelvis " + LEGS + FACE + "Lankle " * 3 + "Rankle " * 3,
    "h36m17": "pelvis " + LEGS + "pelvis neck nose Leye Lshoulder Lelbow Lwrist Rshoulder Relbow Rwrist",
}


@pytest.fixture(scope="module")
def poses():
    return Simulator(frames=14, missing_rate=0).record(Walk("1", "NM-01", "090"), ["pose2d", "pose3d"])


def reorder(coco, skeleton):
    joints = dict(zip(COCO, coco.swapaxes(0, 1), strict=True), neck=coco[:, 5:7].mean(1), pelvis=coco[:, 11:13].mean(1))
    return np.stack([joints[name] for name in ORDERS[skeleton].split()], axis=1)


@pytest.mark.parametrize("skeleton", ["openpose18", "openpose25"])
def test_openpose_people_in_changing_order_become_separate_tracks(tmp_path, poses, skeleton):
    first = poses["pose2d"].copy()
    first[3, 9] = 0
    second = poses["pose2d"][1:] + np.float32([600, 0, 0])
    for index, pose in enumerate(reorder(first, skeleton)):
        people = [pose, *reorder(second, skeleton)[max(index - 1, 0) : index]][:: 1 if index % 2 else -1]
        content = {"version": 1.3, "people": [{"pose_keypoints_2d": person.ravel().tolist()} for person in people]}
        (tmp_path / f"clip_{index}_keypoints.json").write_text(json.dumps(content))
    tracks = extract_clip(tmp_path, "pose2d").tracks
    for track, expected in zip(tracks, (first, second), strict=True):
        np.testing.assert_array_equal(track.streams["pose2d"], expected)
        np.testing.assert_array_equal(track.streams["heatmap"], draw_heatmaps(expected))


def test_coco_results_are_resampled(tmp_path, poses):
    fast = enumerate(poses["pose2d"].repeat(3, axis=0)[:-2])
    results = [{"image_id": f"{index}.jpg", "keypoints": pose.ravel().tolist()} for index, pose in fast]
    (tmp_path / "results.json").write_text(json.dumps(results[::-1]))
    [track] = extract_clip(tmp_path / "results.json", "pose2d", fps=30).tracks
    np.testing.assert_array_equal(track.streams["pose2d"], poses["pose2d"])


def test_human36m_in_millimetres_with_z_up(tmp_path, poses):
    path, stated = tmp_path / "walk.npz", {"skeleton": "h36m17", "units": "mm", "up": "z"}
    np.savez(path, poses=reorder(poses["pose3d"], "h36m17")[..., [0, 2, 1]] * (1000, 1000, -1000))
    [track] = extract_clip(path, "pose3d", **stated).tracks
    np.testing.assert_allclose(track.streams["pose3d"][:, 5:], poses["pose3d"][:, 5:], atol=1e-5)
    mistakes = [({"skeleton": None}, "--skeleton h36m17"), ({"units": "m"}, "m tall.*--units"), ({"up": "y"}, "--up y")]
    for mistake, message in [*mistakes, ({"up": "-z"}, "upside down"), ({"skeleton": "openpose25"}, "17 joints")]:
        with pytest.raises(MMGaitError, match=message):
            extract_clip(path, "pose3d", **stated | mistake)


def test_files_that_hold_no_2d_pose(tmp_path, poses):
    for array, message in (
        (np.zeros((20, 17, 3)), "Nobody"),
        (poses["pose3d"], "pose3d"),
        (np.ones((9, 17, 5)), "shape"),
    ):
        np.save(tmp_path / "walk.npy", array)
        with pytest.raises(MMGaitError, match=message):
            extract_clip(tmp_path / "walk.npy", "pose2d")
