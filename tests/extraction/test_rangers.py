import numpy as np
import pytest
from numpy.lib.recfunctions import unstructured_to_structured

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract_clip
from mmgait_hf.extraction.options import CloudOptions
from mmgait_hf.extraction.scans import read_scans
from mmgait_hf.extraction.sources import only_source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.modalities import STREAMS, Walk
from mmgait_hf.sensors.plausibility import check
from mmgait_hf.sensors.projection import project_cloud
from mmgait_hf.sensors.space import METRES, to_z_up
from mmgait_hf.simulation import Simulator
from mmgait_hf.simulation.ranging import scan_lidar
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


@pytest.mark.parametrize("first", [0, 1], ids=["with frame numbers", "without"])
def test_a_table_for_each_scan_gives_the_points_of_one_table(tmp_path, echoes, first):
    rows, header = echoes(40), ",".join(HEADER.split(",")[first:])
    (tmp_path / "whole.csv").write_text(table(rows))
    (tmp_path / "scans").mkdir()
    for frame in range(40):
        (tmp_path / "scans" / f"{frame}.csv").write_text(table(rows[rows[:, 0] == frame, first:], header))
    [found], [expected] = clouds(tmp_path / "scans", "radar"), clouds(tmp_path / "whole.csv", "radar")
    np.testing.assert_array_equal(found, expected)


def test_the_frame_id_of_ros_is_no_frame_number(tmp_path, echoes):
    (tmp_path / "plain.csv").write_text(table(echoes(40)))
    timed = table(echoes(40) * (0.1, 1, 1, 1, 1), "frame_id,stamp,x,y,z,doppler")
    (tmp_path / "ros.csv").write_text(timed.replace("\n", "\nbase_link,"))
    [found], [expected] = clouds(tmp_path / "ros.csv", "radar"), clouds(tmp_path / "plain.csv", "radar")
    np.testing.assert_array_equal(found, expected)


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


def test_an_upside_down_lidar_is_refused_with_the_axis_that_reads_it(tmp_path, narrow_room):
    folder = save_scans(tmp_path / "hanging", (points * (1, -1, -1) for points in narrow_room))
    with pytest.raises(MMGaitError, match=r"floor lies above the walker\. Give --up -z"):
        clouds(folder, "lidar")
    [expected] = clouds(save_scans(tmp_path / "upright", narrow_room), "lidar")
    np.testing.assert_array_equal(*clouds(folder, "lidar", up="-z"), expected)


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
        ("time (s),x,y,z\n" + "".join(f"{time},1,2,3\n" * 4 for time in (100, 200, 300)), "100 seconds apart"),
        ("time,x,y,z\n" + "".join(f"{time},1,2,3\n" * 4 for time in range(30)), "fits no unit.*time_ms"),
        ("frame,time,x,y,z\n" + "".join(f"{time},{time},1,2,3\n" for time in range(30)), "no sensor's rate.*--fps"),
        ("time,x,y,z\nnoon,1,2,3", "'noon' as time in line 2"),
        ("frame,x,y,z\n1,1\x002,2,3", "as x in line 2"),
        ("frame,x,y,z\n1,1,5,2,5,3,5", "7 cells under 4 headings in line 2.*decimal commas"),
        ("frame,x (m),y (m),z (cm)\n1,1,2,3", "z in cm and x in m.*Convert"),
        ("frame,x (px),y (px),z (px)\n1,1,2,3", "x in px.*Convert"),
    ],
)
def test_unclear_tables_are_errors(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(MMGaitError, match=message):
        extract_clip(tmp_path / "a.csv", "radar")


def test_no_track_crosses_a_restart_of_the_frame_numbers(tmp_path, echoes):
    (tmp_path / "a.csv").write_text(table(np.vstack([echoes(), echoes()])))
    assert [track.person for track in extract_clip(tmp_path / "a.csv", "radar", split=False).tracks] == [1, 2]


@pytest.fixture(scope="module")
def walker():
    """A person alone, who crosses the view."""
    return scan_lidar(Simulator(frames=20).scene(Walk("0002", "NM-01", "072"))).clouds()


def frames_of(path, sensor, **options):
    return [
        points for track in extract_clip(path, sensor, **options).tracks for points in track.streams[f"{sensor}_pcd"]
    ]


def assert_same_frames(found, expected, atol=1e-5):
    assert list(map(len, found)) == list(map(len, expected))
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=atol)


@pytest.mark.parametrize("seed", range(12))
def test_a_walk_is_the_same_in_any_unit_axis_clock_and_file(tmp_path, echoes, seed):
    rng, rows = np.random.default_rng(seed), echoes(45)
    (tmp_path / "plain.csv").write_text(table(rows))
    units, up = list(METRES)[seed % 6], rng.choice(["x", "y", "z", "-x", "-y", "-z"]).item()
    style = rng.choice(["{} ({})", "{} [{}]", "{}_{}"])
    columns = {
        style.format(axis, units): values
        for axis, values in zip("xyz", np.linalg.inv(to_z_up(units, up)).T @ rows[:, 1:4].T, strict=True)
    }
    columns["doppler"] = rows[:, 4]
    clock, ticks = [("time", 1), ("Timestamp", 1e3), ("time_us", 1e6), ("t", 1e9)][seed % 4]
    columns[clock] = (rows[:, 0] / 10 + rng.choice([0, 512.3, 1.7e9])) * ticks
    if rng.random() < 0.5:
        columns["frame_id"] = rows[:, 0] + rng.integers(1000)
    names = rng.permutation(list(columns)).tolist()
    values = np.column_stack([columns[name] for name in names])
    if seed % 3:
        delimiter = rng.choice(list(",;\t|"))
        text = table(values, ",".join(names), delimiter)
        (path := tmp_path / "walk.csv").write_text(text.replace(".", ",") if delimiter == ";" else text)
    else:
        np.save(path := tmp_path / "walk.npy", unstructured_to_structured(values, names=names))

    assert_same_frames(frames_of(path, "radar", units=units, up=up), frames_of(tmp_path / "plain.csv", "radar"))
    for wrong in ({"units": "in" if units == "m" else "m"}, *[{}] * (units != "m")):
        with pytest.raises(MMGaitError, match=f"in {units} by its headings.*Pass --units {units}"):
            extract_clip(path, "radar", up=up, **wrong)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("frame,x,y,z,doppler\n-,cm,cm,cm,m/s", {}),
        ("frame,posX_cm,posY_cm,posZ_cm,doppler", {}),
        ("frame,X in centimetres,Y in centimetres,Z in centimetres,doppler", {}),
        ("n,east (cm),north (cm),up (cm),v", {"columns": "frame,x,y,z,doppler"}),
    ],
)
def test_a_unit_is_found_wherever_the_header_has_it(tmp_path, echoes, header, options):
    (tmp_path / "a.csv").write_text(table(echoes(40) * (1, 100, 100, 100, 1), header))
    with pytest.raises(MMGaitError, match="Pass --units cm"):
        extract_clip(tmp_path / "a.csv", "radar", **options)
    assert len(frames_of(tmp_path / "a.csv", "radar", units="cm", **options)) == 40


@pytest.mark.parametrize(("suffix", "ticks", "packet"), [(".csv", 1, 1), (".npy", 1e9, 1), (".npy", 1e6, 4)])
def test_points_with_times_of_their_own_are_grouped_into_scans(tmp_path, walker, suffix, ticks, packet):
    times = [frame + np.arange(len(points)) // packet * packet / len(points) for frame, points in enumerate(walker)]
    rows = np.column_stack([np.concatenate(walker), (2500 + np.concatenate(times) / 10) * ticks])
    (tmp_path / "a.csv").write_text(table(rows, "X,Y,Z,Time"))
    np.save(tmp_path / "a.npy", unstructured_to_structured(rows, names=["x", "y", "z", "timestamp"]))
    clip = extract_clip(tmp_path / f"a{suffix}", "lidar")
    assert_same_frames(clip.tracks[0].streams["lidar_pcd"], frames_of(save_scans(tmp_path / "scans", walker), "lidar"))
    assert "to have 10 scans a second" in str(clip)


def test_scans_whose_points_have_times_stay_single_scans(tmp_path, walker):
    for index, points in enumerate(walker):
        rows = np.column_stack([points, np.linspace(0, 1e8, len(points))])
        np.save(tmp_path / f"{index}.npy", unstructured_to_structured(rows, names=["x", "y", "z", "t"]))
    assert len(frames_of(tmp_path, "lidar")) == len(walker)


def test_scans_are_timed_by_their_names_or_the_assumed_rate_is_said(tmp_path, walker):
    numbered = extract_clip(save_scans(tmp_path / "numbered", walker), "lidar")
    assert "to be at 10 Hz" in str(numbered)
    (tmp_path / "timed").mkdir()
    for index, points in enumerate(np.repeat(np.array(walker, object), 2)):
        np.save(tmp_path / "timed" / f"{1700000009.5 + index / 20:.2f}.npy", points)
    timed = extract_clip(tmp_path / "timed", "lidar")
    assert "Assumed" not in str(timed)
    assert_same_frames(timed.tracks[0].streams["lidar_pcd"], numbered.tracks[0].streams["lidar_pcd"])


@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
@pytest.mark.parametrize("width", [3, 4, 5, 6, 7, 8, 9, 12])
@pytest.mark.parametrize(
    "counts", [[2400] * 6, range(2400, 2472, 12), range(2401, 2407)], ids=["same", "twelves", "any"]
)
def test_the_floats_of_a_bin_point_are_counted(tmp_path, narrow_room, dtype, width, counts):
    rng, expected = np.random.default_rng(width), []
    for index, count in enumerate(counts):
        expected.append(narrow_room[index][np.sort(rng.choice(len(narrow_room[index]), count, replace=False))])
        others = [rng.integers(100, size=count), np.arange(count) % 32, np.linspace(0, 0.1, count), np.zeros(count)]
        others += list(rng.uniform(-1, 1, (5, count)))
        np.column_stack([expected[-1], *others[: width - 3]]).astype(dtype).tofile(tmp_path / f"{index}.bin")
    assert_same_frames(read_bin_scans(tmp_path), expected, atol=0)


def read_bin_scans(folder, **options):
    source = only_source(folder, lambda path: "frame", "")
    return [scan() for _, scan in read_scans(source, "lidar", CloudOptions(**options), Tally())[0]]


def test_bin_scans_that_are_not_floats_are_refused_and_a_cut_one_is_counted(tmp_path, walker):
    packed = np.dtype([("xyz", "<f4", 3), ("intensity", "u1"), ("tag", "u1")])
    (tmp_path / "packed").mkdir()
    for index, points in enumerate(walker):
        np.array([(point, 7, 1) for point in points[:240]], packed).tofile(tmp_path / "packed" / f"{index}.bin")
    with pytest.raises(MMGaitError, match=r"cannot be read as points.*--columns"):
        extract_clip(tmp_path / "packed", "lidar")
    last = save_scans(tmp_path / "cut", walker, ".BIN") / f"{len(walker) - 1}.BIN"
    last.write_bytes(last.read_bytes()[:-6])
    clip = extract_clip(last.parent, "lidar")
    assert clip.tracks[0].num_frames == len(walker) - 1 and "Skipped 1 unreadable scans" in str(clip)
    with pytest.raises(MMGaitError, match="the 5 floats of --columns"):
        extract_clip(last.parent, "lidar", columns="x,y,z,intensity,ring")


@pytest.mark.parametrize("level", [0, 1.5])
def test_a_radar_without_elevation_is_told_so(tmp_path, echoes, level):
    rows = echoes(40)
    rows[:, 3] = level
    (tmp_path / "a.csv").write_text(table(rows))
    with pytest.raises(MMGaitError, match=f"no elevation: every z is {level}\\.") as refusal:
        extract_clip(tmp_path / "a.csv", "radar")
    assert "--u" not in str(refusal.value)


def test_a_radar_is_refused_by_its_own_heights(tmp_path, echoes):
    (tmp_path / "a.csv").write_text(table(echoes(40) * (1, 1, 1, 0.1, 1)))
    with pytest.raises(MMGaitError, match=r"0\.1\d m tall, but a body is 0\.3 to 3\.5 m"):
        extract_clip(tmp_path / "a.csv", "radar")


def test_a_dense_track_is_plausible_and_drawn_from_its_own_points(tmp_path, walker):
    [track] = extract_clip(save_scans(tmp_path / "scans", walker), "lidar").tracks
    assert check(STREAMS["lidar_pcd"], track.streams["lidar_pcd"])[1] == []
    drawn = [project_cloud(points).transpose(2, 0, 1) for points in track.streams["lidar_pcd"]]
    np.testing.assert_array_equal(track.streams["lidar_depth"], drawn)


def test_a_sparse_track_is_drawn_solid_and_keeps_its_points(tmp_path, walker):
    sparse = [p[np.rint(np.degrees(np.arctan2(p[:, 2], np.hypot(*p.T[:2]))) / 0.35) % 3 == 0] for p in walker]
    [found], [dense] = (
        extract_clip(save_scans(tmp_path / name, scans), "lidar").tracks
        for name, scans in (("a", sparse), ("b", walker))
    )
    assert (found.streams["lidar_depth"].max(1) > 40).sum() > 0.85 * (dense.streams["lidar_depth"].max(1) > 40).sum()
    assert set(map(bytes, np.concatenate(found.streams["lidar_pcd"]))) <= set(map(bytes, np.concatenate(sparse)))


def test_somebody_on_a_treadmill_is_named_and_kept_on_request(tmp_path, walker):
    post = np.mgrid[-5:-4.7:8j, 2:2.3:8j, -1:0.7:30j].reshape(3, -1).T.astype(np.float32)
    in_place = [points - np.float32([*(points.mean(0) - walker[0].mean(0))[:2], 0]) for points in walker]
    folder = save_scans(tmp_path / "scans", (np.vstack([points, post]) for points in in_place))
    with pytest.raises(MMGaitError, match="--keep-standing"):
        extract_clip(folder, "lidar")
    [found] = clouds(folder, "lidar", keep_standing=True)
    assert 0.95 < len(found) / sum(map(len, walker)) <= 1
