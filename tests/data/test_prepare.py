import json
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from datasets import load_dataset
from numpy.testing import assert_array_equal

from mmgait_hf.data.prepare import prepare
from mmgait_hf.data.recordings import as_recording
from mmgait_hf.data.store import GaitStore
from mmgait_hf.errors import MMGaitError
from mmgait_hf.modalities import STREAMS, Walk

SCRIPTS = Path(__file__).parents[2] / "dataset_scripts"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def rows(folder, stream, **options):
    return list(load_dataset(str(folder), stream, split="test", **options))


def test_all_streams_of_the_release_load_with_plain_datasets(write_tree, sample, out):
    walks = ("0007/NM-01/000", "0220/BG-01/036")
    release = write_tree(
        {
            f"{walk}/{stream.release_name}.pkl": sample(name, seed=seed)
            for seed, walk in enumerate(walks)
            for name, stream in STREAMS.items()
        }
    )
    summary = prepare(release, out, train_subjects=1)
    assert summary.manifest.streams("train") == tuple(STREAMS)
    assert "Nothing was skipped" in str(summary)
    for name, stream in STREAMS.items():
        [row] = rows(out, name, streaming=True)
        assert (row["subject"], row["condition"], row["view"]) == ("0220", "BG-01", "036")
        assert_array_equal(np.concatenate(as_recording(stream, row)), np.concatenate(sample(name, seed=1)))
    for name in ("rgb", "radar_pcd"):
        for form in (None, "numpy", "torch"):
            row = load_dataset(str(out), name, split="train").with_format(form)[0]
            assert_array_equal(as_recording(STREAMS[name], row)[1], sample(name)[1], strict=True)


def test_float64_and_extra_columns_are_kept_exactly(write_tree, sample, out):
    random = np.random.default_rng(0)
    poses, clouds = random.random((6, 17, 3)), [random.random((count, 5)) for count in (2, 0, 1, 2, 2, 2, 2)]
    release = write_tree(
        {
            "1/nm/0/pose3d.pkl": sample("pose3d"),
            "1/nm/0/radar4d.pkl": sample("radar_pcd"),
            "2/nm/0/pose3d.pkl": poses,
            "2/nm/0/radar4d.pkl": clouds,
            "2/nm/0/depth.pkl": list(sample("depth").astype(float)),
        }
    )
    assert prepare(release, out, train_subjects=0).notes == []
    for streaming in (False, True):
        exact = {row["subject"]: row["frames"] for row in rows(out, "pose3d", streaming=streaming)}
        assert exact == {"1": sample("pose3d").tolist(), "2": poses.tolist()}
        [row] = [row for row in rows(out, "radar_pcd", streaming=streaming) if row["subject"] == "2"]
        assert_array_equal(np.column_stack([row["points"], *row["point_extras"]]), np.concatenate(clouds))
    store, walk = GaitStore(out, "test"), Walk("2", "nm", "0")
    assert_array_equal(store.read("depth", walk), sample("depth"), strict=True)
    assert_array_equal(store.read("radar_pcd", walk)[2], clouds[2][:, :3].astype(np.float32), strict=True)


def test_the_summary_names_everything_skipped_or_changed(write_tree, sample, out):
    good = sample("rgb")
    release = write_tree(
        {
            "1/nm/0/rgb.pkl": good,
            "1/nm/1/rgb.pkl": good * 0.9,
            "1/nm/2/rgb.pkl": pickle.dumps(good)[:99],
            "1/nm/3/rgb.pkl": b"",
            "1/nm/4/rgb.pkl": good / 255,
            "1/nm/5/rgb.pkl": good[..., :44, :],
            "1/nm/5/.rgb.pkl": b"hidden",
            "1/nm/5/\x1b[2J.txt": b"",
            "2/nm/0/rgb.pkl": good,
            "partition.json": json.dumps({"TRAIN_SET": ["3"], "TEST_SET": ["1"]}).encode("utf-16"),
        }
    )
    text = str(prepare(release, out))
    for line in (
        "rounded to the nearest of 0..255:\n  1/nm/1/rgb.pkl",
        "1/nm/2/rgb.pkl: is damaged",
        "placeholders of at most 10 bytes:\n  1/nm/3/rgb.pkl",
        "1/nm/4/rgb.pkl: rgb: got floats from 0 to 1",
        "1/nm/5/rgb.pkl: rgb: got 44x64 frames",
        "\\x1b[2J.txt",
        "not in the partition:\n  2",
        "who have no files:\n  3",
    ):
        assert line in text
    assert [row["view"] for row in rows(out, "rgb")] == ["0", "1"]
    assert "rounded" in (out / "README.md").read_text()


def test_float_max_settles_an_unclear_scale(write_tree, sample, out):
    release = write_tree({"1/nm/0/heatmap.pkl": sample("heatmap") / 25.5})
    with pytest.raises(MMGaitError, match=r"(?s)No usable sequence.*--float-max.*<stream>\.pkl"):
        prepare(release, out, train_subjects=0)
    assert not out.exists()
    assert "scaled from 0..10" in str(prepare(release, out, train_subjects=0, float_max=10))
    assert_array_equal(rows(out, "heatmap")[0]["frames"], sample("heatmap"))


def test_streams_are_picked_by_name_even_if_some_are_missing(write_tree, sample, out):
    files = {"1/nm/0/ir.pkl": sample("ir"), "1/nm/0/event.pkl": sample("event"), "1/nm/1/event.pkl": sample("event")}
    prepare(write_tree(files), out, train_subjects=0, modalities=["ir"])
    store = GaitStore(out, "test")
    assert (store.streams, store.walks) == (("ir",), [Walk("1", "nm", "0")])


@pytest.mark.parametrize(("modalities", "name"), [([], "rgb_sils"), (["pose2d"], "pose2d")])
def test_an_opengait_tree_has_one_pickle_a_walk(write_tree, sample, out, modalities, name):
    tree = write_tree({"001/nm-01/090/090.pkl": sample(name)})
    assert prepare(tree, out, train_subjects=0, modalities=modalities).manifest.streams("test") == (name,)


def test_sustech1k_is_converted_by_globs(write_tree, sample, out, monkeypatch):
    files = {
        "00-000-LiDAR-PCDs": sample("lidar_pcd"),
        "01-000-LiDAR-PCDs_depths": sample("lidar_depth"),
        "05-000-Camera-RGB_raw": sample("rgb").transpose(0, 2, 3, 1),
        "06-000-Camera-Sils_aligned": sample("rgb_sils"),
        "14-sync-000-Camera-Sils_aligned": sample("rgb_sils", seed=1),
    }
    tree = write_tree({f"0000/00-nm/000/{name}.pkl": value for name, value in files.items()})
    for modalities in ([], ["rgb_sils=*Sils_aligned.pkl"]):
        with pytest.raises(MMGaitError, match=r"Several pickles .*14-sync.*rgb_sils=GLOB"):
            prepare(tree, out, train_subjects=0, modalities=modalities)
    monkeypatch.setattr(sys, "argv", ["convert", str(tree), str(out), "--train-subjects", "0"])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(str(SCRIPTS / "convert_sustech1k.py"), run_name="__main__")
    store = GaitStore(out, "test")
    assert store.streams == ("rgb", "rgb_sils", "lidar_pcd", "lidar_depth")
    assert store.source.description == "SUSTech1K"
    assert_array_equal(store.read("rgb_sils", store.walks[0]), sample("rgb_sils"))


def test_simulated_data_stays_labelled(write_tree, sample, out):
    declared = b'{"kind": "simulated", "description": "seed 1"}'
    tree = write_tree({"tree/1/nm/0/rgb.pkl": sample("rgb"), "tree/data_source.json": declared})
    assert prepare(tree, out, train_subjects=0, description="<b>MMGait").manifest.source.kind == "simulated"
    assert "simulated (\\<b\\>MMGait); not MMGait" in (out / "README.md").read_text()


@pytest.mark.parametrize("real", ["lab/ann/nm/0", "simulated-not/1/bg/0", "simulated/ann/nm/0"])
def test_real_people_beside_simulated_ones_are_not_labelled_simulated(write_tree, sample, out, real):
    tree = write_tree(
        {
            "simulated/1/nm/0/rgb.pkl": sample("rgb"),
            "simulated/data_source.json": b'{"kind": "simulated", "description": "seed 1"}',
            "simulated/partition.json": b'{"TRAIN_SET": [], "TEST_SET": ["1"]}',
            f"{real}/rgb.pkl": sample("rgb"),
        }
    )
    summary = prepare(tree, out, train_subjects=0)
    assert str(summary.manifest.source) == "recorded (release, which also holds simulated walks)"
    assert [note.where for note in summary.notes if note.action == "changed"] == [real.split("/")[1]]
    if "ann" in real:  # whom the simulator's own partition leaves out
        assert prepare(tree, out, overwrite=True).manifest.source.kind == "simulated"


def test_a_changed_source_is_another_job(write_tree, sample, out):
    tree = write_tree({"1/nm/0/rgb.pkl": sample("rgb")})
    prepare(tree, out, train_subjects=0)
    assert prepare(tree, out, train_subjects=0).was_finished
    write_tree({"1/nm/0/rgb.pkl": sample("rgb", frames=2)})
    with pytest.raises(MMGaitError, match="--overwrite"):
        prepare(tree, out, train_subjects=0)


@pytest.mark.parametrize(
    ("options", "partition", "message"),
    [
        ({}, None, "--partition FILE"),
        ({"train_subjects": 2}, None, "1 people were found"),
        ({"modalities": ["sils"]}, None, "Unknown stream 'sils'"),
        ({"modalities": ["depth"]}, None, r"No file .* depth.*rgb\.pkl"),
        ({"pattern": "{person}/{view}"}, None, "Unknown --pattern field 'person'"),
        ({"pattern": "{subject}/{view}_{condition}"}, None, r"(?s)No walk was found.*01/nm/0/rgb\.pkl.*Expected"),
        ({}, '{"TRAIN_SET": ["01"], "TEST_SET": ["01"]}', "in both"),
        ({}, '{"TRAIN_SET": [1], "TEST_SET": []}', "leading zeros"),
        ({}, '{"TRAIN_SET": ["1"], "TEST_SET": []}', "lists '1', but the source holds '01'"),
        ({}, '{"TRAIN_SET": ["01"]}', "no list TEST_SET"),
        ({}, '{"TRAIN_SET": ["01"], "TEST_SET": [" 01"]}', "in both"),
        ({}, '{"TRAIN_SET": ["01"], "TEST_SET": [], "TRAIN_SET": []}', "TRAIN_SET twice"),
        ({"frame_size": 0}, None, "--frame-size is 0"),
        ({"up": "w"}, None, "Unknown --up 'w'"),
        ({}, "01,02", "not valid JSON"),
    ],
)
def test_mistakes_are_explained_and_leave_nothing(write_tree, sample, out, options, partition, message):
    tree = write_tree({"01/nm/0/rgb.pkl": sample("rgb")})
    path = partition and write_tree({"split.json": partition.encode()}, "elsewhere") / "split.json"
    with pytest.raises(MMGaitError, match=message):
        prepare(tree, out, partition=path, **options)
    assert not out.exists()
