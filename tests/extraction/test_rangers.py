import numpy as np
import pytest
from numpy.lib.recfunctions import unstructured_to_structured

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract_clip
from mmgait_hf.modalities import Walk
from mmgait_hf.simulation import Simulator
from mmgait_hf.simulation.room import scan_room

HEADER = "Frame #,X,Y,Z,Doppler"


def room(view):
    return list(scan_room(Simulator(frames=22).scene(Walk("0001", "BG-01", view))))


@pytest.fixture(scope="module")
def narrow_room():
    return [points[np.abs(points[:, 1]) < 2.5] for points, _ in room("072")]


def save_scans(folder, scans, suffix=".npy"):
    from plyfile import PlyData, PlyElement
    from pypcd4 import PointCloud

    writers = {
        ".npy": np.save,
        ".BIN": lambda path, points: np.pad(points, ((0, 0), (0, 1))).tofile(path),
        ".pcd": lambda path, points: PointCloud.from_xyz_points(points).save(path),
        ".ply": lambda path, points: PlyData(
            [PlyElement.describe(unstructured_to_structured(points, names=list("xyz")), "vertex")]
        ).write(path),
    }
    folder.mkdir()
    for index, points in enumerate(scans):
        writers[suffix](folder / f"{index}{suffix}", points)
    return folder


def clouds(path, sensor, **options):
    return [np.concatenate(track.streams[f"{sensor}_pcd"]) for track in extract_clip(path, sensor, **options).tracks]


def table(rows, header=HEADER, delimiter=","):
    return "\n".join([header.replace(",", delimiter), *(delimiter.join(map(str, row)) for row in rows.tolist())])


@pytest.mark.parametrize("view", ["000", "108"])
def test_the_walker_is_recovered_from_a_furnished_room(tmp_path, view, capfd):
    scans = room(view)
    [found] = clouds(save_scans(tmp_path / "scans", (points for points, _ in scans)), "lidar")
    truth = np.concatenate([points[is_walker] for points, is_walker in scans])
    hits = len(set(map(bytes, found)) & set(map(bytes, truth)))
    assert len(truth) < 0.05 * sum(len(points) for points, _ in scans)
    assert hits / len(found) >= 0.95
    assert hits / len(truth) >= 0.95
    assert not capfd.readouterr().out


def test_every_format_unit_and_axis_gives_the_same_points(tmp_path, narrow_room):
    [expected] = clouds(save_scans(tmp_path / "npy", narrow_room), "lidar")
    for suffix in (".BIN", ".pcd", ".ply"):
        np.testing.assert_array_equal(
            *clouds(save_scans(tmp_path / suffix[1:], narrow_room, suffix), "lidar"), expected
        )
    y_up = save_scans(
        tmp_path / "y", (points[:, [0, 2, 1]] * np.float32([1000, 1000, -1000]) for points in narrow_room)
    )
    np.testing.assert_allclose(*clouds(y_up, "lidar", units="mm", up="y"), expected, atol=1e-5)
    for options in ({"up": "y"}, {"units": "mm"}):
        with pytest.raises(MMGaitError, match=r"m tall.*--units.*--up"):
            extract_clip(y_up, "lidar", **options)
    with pytest.raises(MMGaitError, match="Nobody was found"):
        extract_clip(tmp_path / "npy", "lidar", roi=(0, 5, -5, 5, -3, 3))


def test_radar_is_cleaned_and_split_at_turns(tmp_path, echoes):
    (tmp_path / "a.csv").write_text(table(echoes(160)))
    tracks = extract_clip(tmp_path / "a.csv", "radar").tracks
    assert [(track.person, track.view) for track in tracks] == [(1, "away"), (1, "towards")] * 2
    np.testing.assert_allclose([track.start for track in tracks], [0, 4, 8, 12], atol=0.21)
    assert {len(points) for track in tracks for points in track.streams["radar_pcd"]} == {20}
    assert tracks[0].streams["radar_depth"].shape[1:] == (3, 64, 64)


def test_radar_tables_as_people_save_them(tmp_path, echoes):
    rows = echoes()
    dated = np.column_stack([rows, np.full((len(rows), 3), (2019, 7, 43))])
    timed = np.column_stack([1.7e9 + rows[:, 0] / 10, rows[:, 1:]])
    variants = {
        "clean.csv": (table(rows), {}),
        "german.CSV": ("\ufeff" + table(rows, delimiter=";").replace(".", ",").replace("\n", "\r\n"), {}),
        "dated.csv": (table(dated, HEADER + ",y,,m"), {}),
        "joined.tsv": (
            f"Radar log\n\n{table(rows[:999], delimiter=chr(9))}\n{table(rows[999:], delimiter=chr(9))}",
            {},
        ),
        "timed.csv": (table(timed, "timestamp,x (m),y (m),z (m),velocity"), {}),
        "fast.csv": (table(rows * (2, 1, 1, 1, 1)), {"fps": 20}),
        "bare.csv": (table(rows, ""), {"columns": "frame,x,y,z,doppler"}),
        "renamed.csv": (table(rows, "a,b,c,d,e"), {"columns": "frame,x,y,z,doppler"}),
    }
    np.save(tmp_path / "rows.npy", unstructured_to_structured(rows, names=["frame", "x", "y", "z", "doppler"]))
    expected = np.concatenate(clouds(tmp_path / "rows.npy", "radar"))
    for name, (text, options) in variants.items():
        (tmp_path / name).write_bytes(text.encode())
        np.testing.assert_array_equal(np.concatenate(clouds(tmp_path / name, "radar", **options)), expected, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3", "no header with the columns x, y, z.*--columns"),
        ("x,y,z\n1,2,3", "no column named frame or time.*--columns"),
        ("frame,x,x,y,z\n1,2,3,4,5", "one column named x"),
        ("frame,x,y,z\n1,2,two,3", "line 2"),
        ("frame,x,y,z\n", "no rows"),
        ("time,x,y,z\n100,1,2,3\n200,1,2,3\n300,1,2,3", "100 seconds apart"),
    ],
)
def test_unclear_tables_are_errors(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(MMGaitError, match=message):
        extract_clip(tmp_path / "a.csv", "radar")


def test_no_track_crosses_a_restart_of_the_frame_numbers(tmp_path, echoes):
    (tmp_path / "a.csv").write_text(table(np.vstack([echoes(), echoes()])))
    assert [track.person for track in extract_clip(tmp_path / "a.csv", "radar", split=False).tracks] == [1, 2]
