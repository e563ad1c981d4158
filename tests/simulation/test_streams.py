import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import IMAGE_STREAMS, STREAMS, Walk
from mmgait_hf.simulation import Simulator, cameras, simulator
from mmgait_hf.simulation.person import draw_person

SIMULATOR = Simulator(frames=12, missing_rate=0)
WALK = Walk("0001", "BG-01", "090")
PEOPLE = 32


@pytest.fixture(scope="module")
def streams():
    return SIMULATOR.record(WALK)


def check_formats(streams):
    assert list(streams) == list(STREAMS)
    for name, recording in streams.items():
        stream = STREAMS[name]
        assert len(recording) > 0
        for frame in recording:
            assert frame.shape == tuple(size or len(frame) for size in stream.frame_shape)
            assert frame.dtype == (np.uint8 if name in IMAGE_STREAMS else np.float32)
            assert np.isfinite(frame).all()
        assert any(frame.any() for frame in recording), name


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sensors": "varied"},
        {"sensors": "varied", "frames": 50, "frame_rate": 5, "distance": (15, 15), "mask_noise": 4},
        {"frames": 4, "frame_rate": 60, "distance": (3, 3), "sensor_height": (5, 5), "mask_noise": 4},
        {"frames": 50, "frame_rate": 5, "distance": (15, 15), "sensor_height": (0.3, 0.3), "mask_noise": 0},
    ],
)
@pytest.mark.parametrize("view", ["000", "108"])
def test_every_stream_has_the_format_of_the_release(settings, view):
    check_formats(Simulator(missing_rate=0, **settings).record(WALK._replace(view=view)))


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_depends_on_the_seed_but_not_on_the_other_streams(streams, name):
    np.testing.assert_equal(SIMULATOR.record(WALK, [name]), {name: streams[name]})
    assert not np.array_equal(Simulator(1, frames=12, missing_rate=0).record(WALK, [name])[name][0], streams[name][0])


def test_only_the_sensors_asked_for_are_rendered(monkeypatch):
    renders, look = [], cameras.look
    monkeypatch.setattr(cameras, "look", lambda *args: renders.append(1) or look(*args))
    SIMULATOR.record(WALK, ["pose3d", "pose2d", "heatmap", "lidar_pcd"])
    assert not renders
    SIMULATOR.record(WALK, ["rgb", "rgb_sils", "depth", "event", "heatmap"])
    assert len(renders) == 1


def test_clouds_are_in_metres_with_z_up_and_agree_with_the_cameras(streams):
    lidar, radar = streams["lidar_pcd"], streams["radar_pcd"]
    assert 1.4 < np.ptp(lidar[0][:, 2]) < 2
    assert -8 < lidar[0][:, 0].mean() < -4
    assert len(lidar[0]) > 3 * len(radar[0])
    for clouds in (lidar, radar):
        assert clouds[-1][:, 1].mean() - clouds[0][:, 1].mean() > 0.5
    assert streams["pose2d"][-1, 0, 0] > streams["pose2d"][0, 0, 0] + 50


@pytest.mark.parametrize(
    ("name", "downward", "left", "right"),
    [
        ("pose2d", [1, 0, 5, 7, 11, 13, 15], np.s_[1::2], np.s_[2::2]),
        ("pose3d", [10, 9, 8, 7, 0, 2, 3], [4, 5, 6, 11, 12, 13], [1, 2, 3, 14, 15, 16]),
    ],
    ids=["coco17", "h36m17"],
)
def test_poses_have_their_joint_order_with_x_right_and_y_down(name, downward, left, right):
    facing_the_camera = SIMULATOR.record(WALK._replace(view="000"), [name])[name].mean(0)
    assert (np.diff(facing_the_camera[downward, 1]) > 0).all()
    assert (facing_the_camera[left, 0] > facing_the_camera[right, 0]).all()


def test_depth_shows_a_grey_person_on_a_floor_that_brightens_into_black():
    frame = Simulator(distance=(4.5, 4.5), sensor_height=(1.2, 1.2)).record(WALK, ["depth"])["depth"][10, 0]
    shown = frame[:, frame.any(0)]
    assert 100 < np.median(frame[15:28, 30:34]) < 135
    assert np.median(shown[:8, [0, -1]]) == 0
    assert 80 < np.median(shown[-2:]) < 135
    assert shown[32:48].max() > 220


def test_lengths_differ_and_streams_go_missing_now_and_then():
    walks = [Walk(str(subject), "NM-01", "000") for subject in range(300)]
    assert 5 <= sum(Simulator(frames=4).scene(walk).stage.missing is not None for walk in walks) <= 27
    recorded = [Simulator(frames=16, missing_rate=1).record(walk) for walk in walks[:4]]
    assert {len(streams) for streams in recorded} == {len(STREAMS) - 1}
    lengths = np.array([[len(recording) for recording in streams.values()] for streams in recorded])
    assert np.ptp(lengths, axis=1).max() > 1 and abs(lengths.mean() - 16) < 3


def rank1(describe, modalities):
    """How often the nearest first walk is the same person's as the second."""
    gallery, probes = (
        np.array([describe(SIMULATOR.record(Walk(str(n), condition, "072"), modalities)) for n in range(PEOPLE)])
        for condition in ("NM-01", "NM-02")
    )
    nearest = ((probes[:, None] - gallery) ** 2).sum(-1).argmin(1)
    return (nearest == np.arange(PEOPLE)).mean()


def average_images(streams):
    return np.concatenate([recording.mean(0).ravel() for recording in streams.values()])


def test_the_gait_energy_image_is_good_but_not_perfect():
    assert 0.4 < rank1(average_images, ["rgb_sils"]) < 1


@pytest.mark.parametrize(
    ("describe", "modalities"),
    [
        (average_images, ["rgb", "ir"]),
        (average_images, ["rgb_sils", "depth", "event", "lidar_depth", "radar_depth"]),
        (lambda streams: [len(recording) for recording in streams.values()], ["pose3d", "ir", "radar_pcd"]),
        (lambda streams: np.concatenate(streams["lidar_pcd"]).mean(0), ["lidar_pcd"]),
    ],
    ids=["room and light", "viewpoint and noise", "length", "place"],
)
def test_identical_people_cannot_be_told_apart(monkeypatch, describe, modalities):
    monkeypatch.setattr(simulator, "draw_person", lambda seed, _, *rest: draw_person(seed, "clone", *rest))
    assert rank1(describe, modalities) <= 4 / PEOPLE


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Simulator(frames=0), "frames must be between 4 and 300, got 0"),
        (lambda: Simulator(frames=101), "at most 100"),
        (lambda: Simulator(distance=(1, 5)), "distance must be between"),
        (lambda: Simulator(mask_noise=float("nan")), "mask_noise"),
        (lambda: SIMULATOR.record(WALK, ["lidar_dept"]), "Did you mean 'lidar_depth'"),
        (lambda: Simulator(sensors="varid"), "Did you mean 'varied'"),
        (lambda: SIMULATOR.clip(WALK, frames=2), "frames must be between 4 and 300, got 2"),
        (lambda: SIMULATOR.clip(WALK, pose3d_frames=-1), "frames must be between 4 and 300, got -1"),
        (lambda: SIMULATOR.record(WALK, []), "No stream"),
        (lambda: SIMULATOR.record(Walk("1", "NM-01", "side")), "whole degrees"),
        (lambda: SIMULATOR.record(Walk("1", "run", "000")), "NM, BG or CL"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(MMGaitError, match=message):
        mistake()
