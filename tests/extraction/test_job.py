import numpy as np
import pytest
from typer.testing import CliRunner

from mmgait_cli import app
from mmgait_hf.data.prepare import prepare
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract, extract_clip
from mmgait_hf.modalities import Walk
from mmgait_hf.processing.processor import GaitProcessor

COLUMNS = "frame,x,y,z,doppler"
IN_TURN = [(0, 25, 7, (160, 30, 30)), (50, 25, 7, (30, 30, 160))]


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.pkl"))


def test_a_tree_of_two_sensors_becomes_a_dataset(film, echoes, camera, tmp_path):
    raw, out = tmp_path / "raw", tmp_path / "out"
    for seed, name in enumerate(("007", "008")):
        film.save(raw / name / "NM-01/090/camera.mp4", film.frames(20, rate=10 + seed))
        np.save(raw / name / "NM-01/090/radar.npy", echoes(40, seed))
        masks = [film.mask(25 + 6 * time, time) for time in np.arange(20) * 10 / (10 + seed)]
        np.save(raw / name / "NM-01/090/depth.npy", np.where(masks, 3.0, 5.0))
    film.save(raw / "009/NM-01/090/camera.mp4", film.frames(20, people=()))
    depth = f"{raw}/{{subject}}/{{condition}}/{{view}}/depth.npy"
    arguments = [
        "extract",
        str(raw),
        str(out),
        "--depth",
        depth,
        "--previews",
        str(tmp_path / "look"),
        "--workers",
        "2",
        *(f"--{name}={value}" for name, value in camera.items()),
    ]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert "2 walks of 2 subjects" in result.output
    assert "Skipped 1 recordings:\n  009/NM-01/090/camera.mp4" in result.output
    assert (tmp_path / "look/rgb/007_NM-01_090.png").is_file()
    extract(raw, out, "radar", only="radar.*", columns=COLUMNS, workers=1)
    summary = prepare(out, tmp_path / "dataset", train_subjects=1, workers=1)
    assert set(summary.manifest.contents) == {"rgb", "rgb_sils", "event", "depth", "radar_pcd", "radar_depth"}
    assert summary.manifest.people == {"train": 1, "test": 1}
    assert not summary.notes


def test_the_processor_takes_a_track(film, camera, tmp_path):
    [track] = extract_clip(film.save(tmp_path / "clip.mp4", film.frames(20)), modalities="rgb_sils", **camera).tracks
    assert "rgb_sils" in GaitProcessor(["rgb_sils"])(**track.streams)


def test_tracks_are_other_people_unless_stated(film, camera, tmp_path):
    video, out = film.save(tmp_path / "ann.mp4", film.frames(78, IN_TURN)), tmp_path / "out"
    assert "--one-person" in str(extract(video, out, **camera, modalities="rgb"))
    separate = [f"ann-track0{number}/unknown/unknown/rgb.pkl" for number in (1, 2)]
    assert files(out) == separate

    written = (out / separate[0]).stat().st_mtime_ns
    extract(video, out, **camera, modalities="rgb")
    with pytest.raises(MMGaitError, match="--overwrite"):
        extract(video, out, **camera, modalities="rgb", one_person=True)
    assert (out / separate[0]).stat().st_mtime_ns == written

    extract(video, out, **camera, modalities="rgb", one_person=True, overwrite=True)
    assert files(out) == ["ann/001/unknown/rgb.pkl", "ann/002/unknown/rgb.pkl"]


def test_other_files_are_not_replaced(film, camera, tmp_path):
    mine = tmp_path / "out/ann/unknown/unknown/rgb.pkl"
    mine.parent.mkdir(parents=True)
    mine.write_bytes(b"mine")
    with pytest.raises(MMGaitError, match="would replace"):
        extract(film.save(tmp_path / "ann.mp4", film.frames(20)), tmp_path / "out", **camera)
    assert mine.read_bytes() == b"mine"
    assert len(files(tmp_path / "out")) == 1


@pytest.mark.parametrize("clock", ["{:.1f}", "9:05:{:04.1f}", "2026-05-01T09:05:{:04.1f}+02:00"])
def test_sensors_with_their_own_starts_are_cut_into_the_same_walks(film, echoes, stored, camera, tmp_path, clock):
    film.save(tmp_path / "camera.mp4", film.frames(160, IN_TURN, rate=20), rate=20)
    np.save(tmp_path / "radar.npy", echoes(100))
    at, out = clock.format, tmp_path / "out"
    (tmp_path / "starts.csv").write_text(f"recording,start\ncamera.mp4,{at(12)}\nradar.npy,{at(10.5)}")
    rows = [f"01;NM;090;{at(12.5)};{at(14.5)}", f"02;NM;090;{at(17.2)};{at(19)}", f"03;NM;090;{at(40)};{at(45)}"]
    (tmp_path / "walks.csv").write_text("\n".join(["\ufeffSubject;Condition;View;Start;End", *rows]), "utf-8")
    tables = {"walks": tmp_path / "walks.csv", "starts": tmp_path / "starts.csv"}
    video = extract(tmp_path, out, **tables, **camera)
    radar = extract(tmp_path / "radar.npy", out, "radar", columns=COLUMNS, **tables)
    assert [(e.walk, e.start, e.end) for e in video.entries] == [
        (Walk("01", "NM", "090"), 0.5, 2.5),
        (Walk("02", "NM", "090"), 5.2, 7),
    ]
    assert "nobody was recorded:\n  03/NM/090" in str(radar)
    for subject, frames, first_y in (("01", 20, 4.0), ("02", 18, 3.3)):
        points = stored(out / subject / "NM/090/radar4d.pkl")
        assert len(points) == len(stored(out / subject / "NM/090/rgb_sils.pkl")) == frames
        assert points[0][:, 1].mean() == pytest.approx(first_y, abs=0.05)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b,c,0,5\nd,b,c,4,9", "must not overlap"),
        ("a,b,c,0,5\na,b,c,6,9", "listed twice"),
        ("a,b,c,5,0", "does not end after"),
        ("a,b,c,10:00:00,10:00:05", "different clocks"),
        ("a,b,c,1/2/2026 10:00,5", "line 2 has the time"),
        ("../a,b,c,0,5", "must be a name"),
        ("a,b,c,50,55", "covers no walk"),
    ],
)
def test_unclear_walks_are_errors(echoes, tmp_path, rows, message):
    np.save(tmp_path / "radar.npy", echoes(20))
    (tmp_path / "walks.csv").write_text(f"subject,condition,view,start,end\n{rows}")
    with pytest.raises(MMGaitError, match=message):
        extract(tmp_path / "radar.npy", tmp_path / "out", "radar", columns=COLUMNS, walks=tmp_path / "walks.csv")


def test_unclear_trees_are_errors(tmp_path):
    for name in ("ann/a.mp4", "ann/a.mov", "bob/day/a.mp4"):
        (tmp_path / "raw" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "raw" / name).touch()
    for options, message in (
        ({}, "--pattern"),
        ({"only": "ann/*"}, "both the walk"),
        ({"sensor": "lidar"}, "no recording"),
    ):
        with pytest.raises(MMGaitError, match=message):
            extract(tmp_path / "raw", tmp_path / "out", **options)


def test_a_picture_beside_a_video_is_no_recording(tmp_path, film, camera):
    film.save(tmp_path / "raw/ann/NM-01/camera.mp4", film.frames(14))
    film.folder(tmp_path / "raw/ann/NM-01", [("empty room.png", film.room)])
    summary = extract(tmp_path / "raw", tmp_path / "out", **camera)
    assert [entry.frames["rgb_sils"] for entry in summary.entries] == [14]
    assert "ann/NM-01/empty room.png" in str(summary)
