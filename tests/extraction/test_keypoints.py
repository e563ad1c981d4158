import json

import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract, extract_clip
from mmgait_hf.sensors.heatmap import draw_heatmaps
from mmgait_hf.sensors.skeletons import SKELETONS
from pose_walks import ORDERS, pixels, walker

PICTURE = (1920, 1080)
KINECT_NAMES = ["SpineBase", "SpineMid", "Neck", "Head"]
KINECT_NAMES += [part + side for side in ("Left", "Right") for part in ("Shoulder", "Elbow", "Wrist", "Hand")]
KINECT_NAMES += [part + side for side in ("Left", "Right") for part in ("Hip", "Knee", "Ankle", "Foot")]
KINECT_NAMES += ["SpineShoulder", "HandTipLeft", "ThumbLeft", "HandTipRight", "ThumbRight"]


def save(folder, content):
    """Write one file, or a dictionary of files, and return what to extract."""
    folder.mkdir(exist_ok=True)
    files = content if isinstance(content, dict) and all("." in name for name in content) else {"": content}
    for name, value in files.items():
        if isinstance(value, np.ndarray):
            np.save(folder / (name or "walk.npy"), value)
        elif isinstance(value, str):
            (folder / (name or "walk.csv")).write_text(value)
        else:
            (folder / (name or "walk.json")).write_text(json.dumps(value, default=np.ndarray.tolist))
    return folder


def read(folder, content, sensor="pose2d", **options):
    clip = extract_clip(save(folder, content), sensor, **options)
    [track] = clip.tracks
    return track.streams[sensor], str(clip)


def lines(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def fractions(poses):
    return poses.astype(float) / (*PICTURE, 1)


def mediapipe(**walk):
    return np.insert(fractions(pixels("mediapipe33", **walk)), 2, -0.3, axis=-1)


def landmarks(pose, keys=("x", "y", "z", "visibility")):
    return [dict(zip(keys, joint, strict=False)) for joint in pose.tolist()]


def yolo(poses, tail=()):
    rows = ([0, 0.5, 0.5, 0.1, 0.4, *pose.ravel(), *tail] for pose in poses)
    return {f"walk_{number}.txt": lines([row], " ") for number, row in enumerate(rows, 1)}


def mmpose(poses):
    instances = ([{"keypoints": p[:, :-1], "keypoint_scores": p[:, -1], "bbox": [[0, 0, 9, 9]]}] for p in poses)
    return [{"frame_id": number, "instances": people} for number, people in enumerate(instances, 1)]


def wide(poses, headings, first="frame", step=1):
    return lines([[first, *headings], *([number * step, *pose.ravel()] for number, pose in enumerate(poses))])


def long(poses, joints, header):
    rows = ([n, joint, *values] for n, pose in enumerate(poses) for joint, values in zip(joints, pose, strict=True))
    return lines([header.split(), *rows])


def by_picture(poses, name, order):
    headings = [f"{joint}_{value}" for joint in ORDERS["coco17"] for value in ("x", "y", "conf")]
    return lines([["filename", *headings], *order([name.format(n), *pose.ravel()] for n, pose in enumerate(poses))])


FORMS_2D = {
    **{name: lambda name=name, **w: pixels(name, **w) for name in SKELETONS if "Lear" in ORDERS[name]},
    "one person": lambda **w: pixels(**w)[:, None],
    "people first": lambda **w: pixels(**w)[None],
    "rows": lambda **w: pixels(**w).reshape(-1, 51),
    "an array a frame": lambda **w: {f"{n}.npy": pose for n, pose in enumerate(pixels(**w))},
    "a text a frame": lambda **w: {f"{n}.txt": lines(pose, " ") for n, pose in enumerate(pixels(**w))},
    "people a frame": lambda **w: {
        f"{n}.npy": np.pad(pose[None], ((0, n % 8), (0, 0), (0, 0))) for n, pose in enumerate(pixels(**w))
    },
    "a table a frame": lambda **w: {
        f"{n}.csv": long([pose[::-1]], ORDERS["coco17"][::-1], "frame joint x y score")
        for n, pose in enumerate(pixels(**w))
    },
    "a table of nameless joints a frame": lambda **w: {
        f"{n}.csv": lines([["x", "y", "score"], *pose]) for n, pose in enumerate(pixels(**w))
    },
    "two rows a frame": lambda **w: {f"{n}.csv": lines([p.ravel(), [0] * 51]) for n, p in enumerate(pixels(**w))},
    "JSON array": lambda **w: pixels(**w).tolist(),
    "JSON arrays by picture": lambda **w: {"walk.json": {f"{n}.jpg": p for n, p in enumerate(pixels(**w))}},
    "JSON in the order of its pictures' names": lambda **w: sorted(
        ({"img_path": f"walk/{n}.jpg", "keypoints": pose} for n, pose in enumerate(pixels(**w))), key=str
    ),
    "CSV in the order of its pictures' names": lambda **w: by_picture(pixels(**w), "{}.JPG", sorted),
    "CSV that names its video": lambda **w: by_picture(pixels(**w), "walk.mp4", list),
    "MoveNet batches": lambda **w: fractions(pixels(**w))[:, None, None][..., [1, 0, 2]],
    "y first, in percent": lambda **w: pixels(**w)[..., [1, 0, 2]] * (1, 1, 100),
    "y up": lambda **w: pixels(**w) * (1, -1, 1) + (0, PICTURE[1], 0),
    "MoveNet": lambda **w: fractions(pixels(**w))[:, None, :, [1, 0, 2]],
    "YOLO": lambda **w: yolo(fractions(pixels(**w))),
    "YOLO, scored": lambda **w: yolo(fractions(pixels(**w)), [0.9]),
    "YOLO, tracked": lambda **w: yolo(fractions(pixels("halpe26", **w)), [0.9, 7]),
    "Ultralytics JSON": lambda **w: [
        [{"box": {}, "keypoints": dict(zip(("x", "y", "visible"), pose.T, strict=True))}] for pose in pixels(**w)
    ],
    "Gait3D": lambda **w: {
        f"crop_f{500 + n:05}.txt": lines([[99, 199, *p.ravel()]]) for n, p in enumerate(pixels(**w))
    },
    "AlphaPose": lambda **w: [
        {"image_id": f"{n}.jpg", "keypoints": pose.ravel(), "score": 2.9, "box": [], "idx": [0.0]}
        for n, pose in reversed(list(enumerate(pixels("halpe26", **w))))
    ],
    "AlphaPose, CMU form": lambda **w: {
        "walk.json": {f"{n}.jpg": {"bodies": [{"joints": p.ravel()}]} for n, p in enumerate(pixels("openpose18", **w))}
    },
    "COCO dataset": lambda **w: {
        "images": [{"id": 99 - n, "file_name": f"{n}.jpg"} for n in range(len(pixels(**w)))],
        "annotations": [{"image_id": 99 - n, "keypoints": pose.ravel()} for n, pose in enumerate(pixels(**w))],
    },
    "OpenPose": lambda **w: {
        f"a_{n:012}_keypoints.json": {"people": [{"person_id": [-1], "pose_keypoints_2d": pose.ravel()}]}
        for n, pose in enumerate(pixels("openpose25", **w))
    },
    "MMPose": lambda **w: mmpose(pixels("wholebody133", **w)),
    "MMPose demo": lambda **w: {"meta_info": {"dataset_name": "coco"}, "instance_info": mmpose(pixels(**w))},
    "MMPose pictures": lambda **w: {f"{f['frame_id']}.json": f["instances"] for f in mmpose(pixels(**w))},
    "MediaPipe array": mediapipe,
    "MediaPipe lists": lambda **w: list(map(landmarks, mediapipe(**w))),
    "MediaPipe frames": lambda **w: {f"{n}.json": {"landmark": landmarks(p)} for n, p in enumerate(mediapipe(**w))},
    "MediaPipe tasks": lambda **w: [{"poseLandmarks": [landmarks(pose)]} for pose in mediapipe(**w)],
    "MediaPipe by name": lambda **w: [
        {"frame": n, "landmarks": dict(zip(SKELETONS["mediapipe33"].joints, landmarks(pose), strict=True))}
        for n, pose in enumerate(mediapipe(**w))
    ],
    "CSV by number": lambda **w: wide(mediapipe(**w), [f"{value}{n}" for n in range(1, 34) for value in "xyzv"]),
    "CSV by name": lambda **w: wide(
        pixels(**w)[:, ::-1], [f"{joint}_{value}" for joint in ORDERS["coco17"][::-1] for value in ("x", "y", "conf")]
    ),
    "CSV, a row a joint": lambda **w: long(mediapipe(**w), np.arange(33.0), "frame landmark_id x y z visibility"),
    "CSV from pandas": lambda **w: wide(pixels(**w), range(51), first=""),
    "CSV without a header": lambda **w: lines(pose.ravel() for pose in pixels(**w)),
}


@pytest.mark.parametrize("form", FORMS_2D)
def test_every_2d_format_gives_the_same_stream(tmp_path, form):
    for seed, rate in ((1, 10), (2, 30)):
        content = FORMS_2D[form](seed=seed, rate=rate, frames=13 * rate // 10 + 1)
        poses, _ = read(tmp_path / str(seed), content, picture_size=PICTURE, fps=rate, modalities="pose2d")
        np.testing.assert_allclose(poses, pixels(seed=seed), atol=1e-3)


def test_a_short_walk_among_others_is_no_frame(tmp_path):
    walks = {f"{seed}.npy": pixels(seed=seed)[: 3 if seed < 2 else None] for seed in range(12)}
    summary = extract(save(tmp_path / "raw", walks), tmp_path / "out", "pose2d", modalities="pose2d", workers=1)
    assert [entry.walk.subject for entry in summary.entries] == list(map(str, range(2, 12)))
    assert "1.npy: Nobody was found" in str(summary)


def kinect_table(**walk):
    poses = walker("kinect25", **walk) * (1, -1, -1)
    return wide(poses, [name + axis for name in KINECT_NAMES for axis in "XYZ"], "Timestamp (ms)", 100)


def ntu(**walk):
    rows = [[40]]
    for pose in walker("kinect25", rate=30, frames=40, **walk) * (1, -1, -1):
        rows += [[1], [72057594037931101, *[0] * 9], [25], *([*joint, *[1] * 8, 2] for joint in pose)]
    return {"walk.skeleton": lines(rows, " ")}


FORMS_3D = {
    **{name: lambda name=name, **w: walker(name, **w) for name in SKELETONS},
    "millimetres, z up": lambda **w: walker("h36m17", **w)[..., [0, 2, 1]] * (1000, 1000, -1000),
    "from the pelvis": lambda **w: walker("h36m17", **w) - walker("h36m17", **w)[:, :1],
    "NTU's two people": lambda **w: np.stack([walker("kinect25", **w) * (1, -1, -1), np.zeros((14, 25, 3))], 1),
    "MMPose": lambda **w: mmpose(np.insert(walker("h36m17", **w), 3, 1, -1)),
    "MediaPipe array": lambda **w: np.insert(walker("mediapipe33", **w), 3, 0.9, -1),
    "MediaPipe tasks": lambda **w: [
        {"timestamp_ms": 100 * n, "pose_landmarks": [landmarks(flat)], "pose_world_landmarks": [landmarks(pose)]}
        for n, (flat, pose) in enumerate(zip(mediapipe(**w), walker("mediapipe33", **w), strict=True))
    ],
    "Azure Kinect": lambda **w: {
        "frames": [
            {"frame_id": n, "timestamp_usec": n * 100_000, "bodies": [{"body_id": 1, "joint_positions": pose * 1000}]}
            for n, pose in enumerate(walker("kinect32", **w))
        ]
    },
    "Kinect table": kinect_table,
    "Kinect, no header": lambda **w: lines(
        ([name, *joint] for pose in walker("kinect25", **w) for name, joint in zip(KINECT_NAMES, pose, strict=True)),
        ";",
    ),
    "Kinect, NTU's file": ntu,
    "Kinect, a row a joint": lambda **w: long(walker("kinect25", **w) * (1, -1, -1), KINECT_NAMES, "Frame Joint X Y Z"),
}


@pytest.mark.parametrize("form", FORMS_3D)
def test_every_3d_format_gives_the_same_stream(tmp_path, form):
    joints = [*range(7), *range(11, 17)] + [7, 8, 10] * ("kinect" in form.lower())
    for seed in (1, 2):
        poses, summary = read(tmp_path, FORMS_3D[form](seed=seed), "pose3d")
        true = walker("h36m17", seed=seed)
        np.testing.assert_allclose(poses[:, joints], (true - true[:, :1])[:, joints], atol=1e-5)
        assert "mirror" not in summary


def test_people_in_changing_order_become_separate_tracks(tmp_path):
    first, second = pixels("openpose25"), pixels("openpose25")[1:] + np.float32([600, 0, 0])
    frames = {}
    for index, pose in enumerate(first):
        people = [pose, *second[max(index - 1, 0) : index]][:: 1 if index % 2 else -1]
        frames[f"clip_{index}_keypoints.json"] = {"people": [{"pose_keypoints_2d": each.ravel()} for each in people]}
    tracks = extract_clip(save(tmp_path, frames), "pose2d").tracks
    for track, expected in zip(tracks, (pixels(), pixels()[1:] + np.float32([600, 0, 0])), strict=True):
        np.testing.assert_array_equal(track.streams["pose2d"], expected)
        np.testing.assert_array_equal(track.streams["heatmap"], draw_heatmaps(expected))


def test_3d_people_who_change_places_in_the_file_are_never_mixed(tmp_path):
    people = np.stack([walker("h36m17", seed=1), walker("h36m17", seed=2) + np.float32([4, 0, 0])], 1)
    centred = people - people[:, :, :1]

    def swapped(poses):
        return np.concatenate([poses[:7], poses[7:, ::-1]])

    named = [[{"track_id": n, "keypoints": pose} for n, pose in enumerate(frame)] for frame in centred]
    named = [frame[:: 1 if n < 7 else -1] for n, frame in enumerate(named)]
    for number, content in enumerate((swapped(people), centred, named)):
        tracks = extract_clip(save(tmp_path / str(number), content), "pose3d").tracks
        np.testing.assert_allclose(np.stack([track.streams["pose3d"] for track in tracks], 1), centred, atol=1e-5)
    with pytest.raises(MMGaitError, match=r"change places in its list at 0\.7 s"):
        read(tmp_path / "mixed", swapped(centred), "pose3d")


def test_lost_frames_and_joints_are_counted_and_no_frame_stands_in(tmp_path):
    poses = pixels(frames=30)
    poses[3, 9], poses[8:12, :, 2] = np.nan, 0
    stream, summary = read(tmp_path, poses)
    np.testing.assert_array_equal(stream, np.nan_to_num(np.delete(poses, np.s_[8:12], 0)))
    for text in ("Skipped 4 frames without a pose", "Changed 1 joints that were not detected", "at 10 Hz"):
        assert text in summary


def test_missing_3d_joints_are_filled_in_or_derived(tmp_path):
    poses = walker("openpose25")
    poses[:, [15, 16]], poses[4:6, 8], poses[7, 2] = 0, 0, np.nan
    stream, summary = read(tmp_path, poses, "pose3d")
    true = walker("h36m17")
    np.testing.assert_allclose(stream, true - true[:, :1], atol=0.1)
    assert "filled in" in summary


def test_a_file_can_state_its_rate_its_picture_and_its_confidences(tmp_path):
    frames = [{"landmarks": landmarks(pose)} for pose in mediapipe(rate=30, frames=40)]
    poses, summary = read(tmp_path / "json", {"fps": 30, "width": 1920, "height": 1080, "frames": frames})
    np.testing.assert_allclose(poses, pixels(), atol=1e-3)
    assert "Assumed" not in summary
    fast = pixels(rate=20, frames=27)
    np.savez(tmp_path / "walk.npz", keypoints=fast[..., :2], scores=fast[..., 2], timestamps=np.arange(27) / 20)
    np.testing.assert_array_equal(extract_clip(tmp_path / "walk.npz", "pose2d").tracks[0].streams["pose2d"], pixels())


def test_somebody_who_appears_late_keeps_their_time(tmp_path):
    results = [{"image_id": f"{number}.jpg", "keypoints": pose.ravel()} for number, pose in enumerate(pixels(), 50)]
    assert "5.0 to 6.4 s" in read(tmp_path, results)[1]


def test_notes_beside_the_keypoints_are_no_recordings(tmp_path):
    notes = {"README.txt": "Each joint has x, y, and 1 score.", "joints.json": {"joints": ORDERS["coco17"]}}
    notes |= {"joints.txt": "\n".join(ORDERS["coco17"]), "split.json": {"TRAIN_SET": ["001"]}}
    np.testing.assert_array_equal(read(tmp_path, notes | {"walk.npy": pixels()})[0], pixels())


def test_a_skeleton_from_a_file(tmp_path):
    order = np.random.default_rng(0).permutation(17)
    (tmp_path / "joints.txt").write_text("\n".join(np.array(ORDERS["coco17"])[order]))
    poses, _ = read(tmp_path / "walk", pixels()[:, order], skeleton=tmp_path / "joints.txt")
    np.testing.assert_array_equal(poses, pixels())
    with pytest.raises(MMGaitError, match="no standing body as coco17 or h36m17"):
        read(tmp_path / "walk", pixels()[:, order])


def test_what_is_stated_must_agree_with_the_body(tmp_path):
    poses, stated = walker("kinect25") * (1000, -1000, -1000), {"skeleton": "kinect25", "units": "mm", "up": "y"}
    stream, summary = read(tmp_path, poses, "pose3d")
    np.testing.assert_array_equal(stream, read(tmp_path, poses, "pose3d", **stated)[0])
    assert all(text in summary for text in ("from y up", "from mm", "skeleton kinect25"))
    for mistake, message in (
        ({"skeleton": "openpose25"}, "Give --skeleton kinect25"),
        ({"skeleton": "kinect20"}, "has 25 joints, but kinect20 has 20"),
        ({"units": "m"}, "m tall.*--units"),
        ({"up": "z"}, "give --up y"),
        ({"up": "-y"}, "upside down"),
    ):
        with pytest.raises(MMGaitError, match=message):
            read(tmp_path, poses, "pose3d", **stated | mistake)
    assert "mirror" in read(tmp_path, poses * (1, 1, -1), "pose3d")[1]


@pytest.mark.parametrize(
    ("content", "sensor", "message"),
    [
        (np.zeros((20, 17, 3)), "pose2d", "Nobody.*20 frames without a pose"),
        (np.ones((9, 17, 5)), "pose2d", "shape"),
        (np.ones((9, 19, 3)), "pose2d", "19 joints"),
        (walker(), "pose2d", "pose3d"),
        (pixels() * (np.arange(17) < 11)[:, None], "pose2d", "whole body"),
        (pixels() / (3, 3, 1), "pose3d", "pose2d"),
        (mediapipe(), "pose2d", "--picture-size"),
        (mediapipe() * (1, 1, 0, 1), "pose3d", "world landmarks"),
        (yolo(fractions(pixels())), "pose2d", "--picture-size"),
        (FORMS_2D["y up"](), "pose2d", "upside down"),
        (walker() / 4, "pose3d", "m tall"),
        ({**FORMS_2D["OpenPose"](), "a_000000000003_keypoints.json": '{"people": ['}, "pose2d", "a_0+3_keypoints"),
    ],
)
def test_unclear_files_are_refused_with_the_cause(tmp_path, content, sensor, message):
    with pytest.raises(MMGaitError, match=message):
        read(tmp_path, content, sensor)
