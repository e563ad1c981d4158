"""The default method, with its real weights."""

import os
from itertools import groupby

import cv2
import numpy as np
import pytest

import painted_people
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract, extract_clip
from mmgait_hf.modalities import STREAMS
from mmgait_hf.sensors.align import align_silhouette
from mmgait_hf.sensors.blazepose import BlazePose
from mmgait_hf.sensors.pose_geometry import detect_joint_order
from painted_people import Walker, room

pytestmark = pytest.mark.usefixtures("pose_weights")

GREEN = {"shirt": (40, 140, 60), "trousers": (200, 190, 160)}


@pytest.fixture
def watch(film, tmp_path):
    return lambda frames, **options: extract_clip(film.encode(tmp_path / "clip.mkv", frames), **options)


def agreement(track, walker, scene=None):
    """Each silhouette's best overlap with any true one."""
    scene = room() if scene is None else scene
    truth = np.array([align_silhouette(walker.paint(scene.copy(), tick)) for tick in range(4, 15)])[:, None] > 127
    found = track.streams["rgb_sils"] > 127
    return ((truth & found).sum((2, 3)) / (truth | found).sum((2, 3))).max(0)


def test_a_video_gives_six_streams_that_match_the_truth(watch):
    walker = Walker()
    [track] = watch(painted_people.film([walker])).tracks
    names = ("rgb", "rgb_sils", "event", "pose2d", "heatmap", "pose3d")
    shapes = {name: (26 - (name == "event"), *STREAMS[name].frame_shape) for name in names}
    assert {name: frames.shape for name, frames in track.streams.items()} == shapes
    assert track.quality > 0.9
    assert np.median(agreement(track, walker)) > 0.75

    true = np.array([[walker.joints(t)[name].mean(0) for name in ("shoulders", "hips", "ankles")] for t in range(26)])
    found = track.streams["pose2d"][:, [[5, 6], [11, 12], [15, 16]], :2].mean(2)
    assert np.median(np.linalg.norm(found - true, axis=-1), axis=0).max() < 0.05 * walker.height

    poses = track.streams["pose3d"]
    assert detect_joint_order(poses, 3) == "h36m17"
    assert not poses[:, 0].any()
    assert 1.2 < np.median(poses[:, [3, 6], 1].max(1) - poses[:, 10, 1]) < 1.9
    thighs = np.linalg.norm(poses[:, [2, 5]] - poses[:, [1, 4]], axis=-1)
    assert 0.3 < thighs.min() <= thighs.max() < min(thighs.min() + 1e-3, 0.5)


def test_a_hand_held_camera_that_follows_the_walker(watch):
    walker, rng = Walker(x=150), np.random.default_rng(0)
    frames = painted_people.film([walker], scene=room(660, 300))
    corners = [(round(12.35 * tick) + rng.integers(16), rng.integers(16)) for tick in range(26)]
    [track] = watch([frame[y : y + 270, x : x + 300] for frame, (x, y) in zip(frames, corners, strict=True)]).tracks
    assert track.num_frames >= 24
    assert np.median(agreement(track, walker)) > 0.75


def test_a_small_walker_in_a_large_frame(watch):
    walker, scene = Walker(x=1300, floor=900, height=120), room(1920, 1080)
    [track] = watch(painted_people.film([walker], 16, scene), modalities="rgb_sils").tracks
    assert track.num_frames >= 15
    assert np.median(agreement(track, walker, scene)) > 0.7


def test_a_shadow_stays_out_of_the_mask(watch):
    walker, frames = Walker(), []
    for tick in range(20):
        frame = room()
        frame[np.roll(walker.paint(room(), tick), 30, axis=1) > 0] //= 2
        walker.paint(frame, tick)
        frames.append(frame)
    assert np.median(agreement(watch(frames).tracks[0], walker)) > 0.7


def test_somebody_who_stops_stays_one_person_without_the_standing_frames(watch):
    clip = watch(painted_people.film([Walker(pause=(11, 41))], 54), modalities="rgb_sils")
    [track] = clip.tracks
    assert (track.start, track.end) == (0, 5.4)
    assert 22 <= track.num_frames <= 36
    assert "frames of standing still" in str(clip)


@pytest.mark.parametrize("other", [Walker(x=400, direction=-1, **GREEN), Walker(x=185, floor=235, **GREEN)])
def test_two_people_stay_apart_as_they_cross_or_walk_together(watch, other):
    tracks = watch(painted_people.film([other, Walker()], 22 if other.direction > 0 else 28)).tracks
    shirts = [track.streams["rgb"][:, :2, 18:26, 28:36].mean((2, 3)).argmax(1) for track in tracks]
    assert sorted([colour for colour, _ in groupby(each)] for each in shirts) == [[0], [1]]
    assert min(map(len, shirts)) >= 15


@pytest.mark.parametrize("hide", ["legs below the frame", "head above the frame", "legs behind a wall"])
def test_a_partial_body_gives_no_walk(watch, hide):
    frames = np.array(painted_people.film([Walker()], 18))
    frames[:, 165:] = (110, 70, 40) if "wall" in hide else frames[:, 165:]
    rows = slice(170) if "below" in hide else slice(86, None) if "above" in hide else slice(None)
    with pytest.raises(MMGaitError, match="Nobody was found walking"):
        watch(frames[:, rows])


def test_the_best_track_comes_first(watch):
    brief, long = painted_people.film([Walker(**GREEN)], 12), painted_people.film([Walker()], 22)
    clip = watch([*brief, *[room()] * 3, *long], modalities="rgb_sils")
    assert [(track.person, track.start) for track in clip.tracks] == [(2, 1.5), (1, 0)]


@pytest.mark.parametrize("can_fork", [True, False])
def test_a_tree_gives_the_same_with_several_workers(film, tmp_path, stored, monkeypatch, can_fork):
    (tmp_path / "raw").mkdir()
    for name, walker in (("a", Walker()), ("b", Walker(**GREEN))):
        film.encode(tmp_path / f"raw/{name}.mkv", painted_people.film([walker], 12))
    [alone] = extract_clip(tmp_path / "raw/b.mkv").tracks
    if not can_fork:
        monkeypatch.delattr(os, "sched_getaffinity")
    assert "quality" in str(extract(tmp_path / "raw", tmp_path / "out", workers=2))
    np.testing.assert_array_equal(stored(tmp_path / "out/b/unknown/unknown/pose3d.pkl"), alone.streams["pose3d"])


def test_options_of_background_subtraction_choose_it(watch):
    frames = painted_people.film([Walker()])
    assert list(watch(frames, threshold=15).tracks[0].streams) == ["rgb", "rgb_sils", "event"]
    with pytest.raises(MMGaitError, match="--threshold belongs to --method background"):
        watch(frames, threshold=15, method="network")


def test_infrared_can_use_the_network(watch):
    frames = [
        cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, 2) for frame in painted_people.film([Walker()], 14)
    ]
    [track] = watch(frames, sensor="ir", method="network").tracks
    assert list(track.streams) == ["ir", "ir_sils"]


@pytest.mark.parametrize("fault", ["trousers", "shirt", "shadow", "companion"])
def test_background_subtraction_writes_no_fragment(watch, fault):
    """Clothes in the colour of the scene leave a trunk or a pair of legs."""
    frames = painted_people.film([Walker(x=105, **GREEN), Walker()] if fault == "companion" else [Walker()])
    for tick, frame in enumerate(frames):
        rows = {"trousers": slice(135, None), "shirt": slice(135)}.get(fault, slice(0))
        frame[rows] = room()[rows]
        if fault == "shadow":
            frame[80:170, round(75 + 12.35 * tick) :][:, :90] = 40
    with pytest.raises(MMGaitError, match="1 tracks that do not show one whole body"):
        watch(frames, method="background")


def test_a_long_video_is_refused_before_the_network_runs(film, tmp_path, monkeypatch):
    monkeypatch.delattr(BlazePose, "detect")
    with pytest.raises(MMGaitError, match="longer than the limit of 2 seconds"):
        extract_clip(film.save(tmp_path / "long.mp4", film.frames(40)), max_seconds=2)
