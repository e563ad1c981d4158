"""What `prepare` converts, skips and names, and that every processor takes what it keeps."""

import io
import json
import os
import subprocess
import sys
import tarfile
from contextlib import nullcontext
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from mmgait_hf.data import shards
from mmgait_hf.data.audit import doubtful_walks
from mmgait_hf.data.prepare import prepare
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.summary import Reading
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.errors import MMGaitError
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import STREAMS, Walk
from mmgait_hf.models.omnigait_any.processing_omnigait_any import OmniGaitAnyProcessor
from mmgait_hf.processing.clouds import CloudProcessor
from mmgait_hf.processing.poses import PoseProcessor
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.sensors.align import align_silhouette
from mmgait_hf.sensors.space import METRES
from plausible_walks import body_parts, clouds, masks

ALIGNED = np.stack([align_silhouette(mask) for mask in masks(14)])


@pytest.fixture
def convert(write_tree, tmp_path):
    """From files to the test split and the summary."""

    def run(files, **options):
        summary = prepare(write_tree(files), tmp_path / "out", **{"train_subjects": 0, "workers": 1} | options)
        return GaitStore(tmp_path / "out", "test"), str(summary)

    return run


def read(store, name, subject="1"):
    return store.read(name, Walk(subject, "nm", "0"))


def image_file(frames, kind="PNG", **options):
    first, *others = map(Image.fromarray, frames)
    first.save(file := io.BytesIO(), kind, save_all=bool(others), append_images=others, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "PNG", "WEBP"])
def test_each_page_of_an_image_is_a_frame(convert, kind):
    store, summary = convert({f"1/nm/0/walk.{kind}": image_file(masks(14), kind, lossless=True)})
    assert_array_equal(read(store, "rgb_sils"), ALIGNED)
    assert "Nothing was skipped or changed" in summary


def test_an_animation_beside_frames_is_named_and_left_out(convert):
    files = {f"1/nm/0/{time}.png": image_file([mask]) for time, mask in enumerate(masks(14))}
    store, summary = convert(files | {"1/nm/0/preview.gif": image_file(masks(3), "GIF")})
    assert_array_equal(read(store, "rgb_sils"), ALIGNED)
    assert "preview.gif: holds several pictures" in summary


@pytest.mark.parametrize("start", [0, 9.5, 1700000000])
def test_frames_named_by_times_are_in_order(convert, start):
    files = {f"1/nm/0/{start + time / 8}.png": image_file([mask]) for time, mask in enumerate(masks(14))}
    assert_array_equal(read(convert(files)[0], "rgb_sils"), ALIGNED)


@pytest.mark.parametrize(
    "frames", [255 - masks(14), body_parts(14), body_parts(14) * 63], ids=["inverted", "1-4", "63"]
)
def test_masks_in_images_and_in_pickles_are_read_alike(convert, write_tree, tmp_path, frames):
    frames = np.insert(frames, 3, 0, axis=0)
    store, summary = convert({f"1/nm/0/{time}.png": image_file([mask]) for time, mask in enumerate(frames)})
    assert_array_equal(read(store, "rgb_sils"), ALIGNED)
    pickled = prepare(write_tree({"1/nm/0/rgb_sils.pkl": frames}, "pickles"), tmp_path / "other", train_subjects=0)
    assert_array_equal(read(GaitStore(tmp_path / "other", "test"), "rgb_sils"), masks(14))
    assert pickled.notes[0].reason in summary


def test_blank_and_short_walks_are_named_and_paired_masks_keep_their_length(convert, sample):
    store, summary = convert(
        {
            "1/nm/0/rgb_sils.pkl": np.insert(masks(7), 3, 0, axis=0),
            "1/nm/0/ir.pkl": sample("ir", 8),
            "2/nm/0/rgb_sils.pkl": masks() * 0,
            "3/nm/0/rgb_sils.pkl": masks(3),
        }
    )
    assert [store.length("rgb_sils", walk) for walk in store.walks] == [8, 3]
    assert "2/nm/0/rgb_sils.pkl: rgb_sils: got 8 blank masks" in summary
    assert "a gallery refuses:\n  3/nm/0: rgb_sils has 3" in summary


@pytest.mark.parametrize("float_max", [None, 1, 255, 10])
def test_each_stream_has_its_own_scale(convert, sample, float_max):
    rgb, heatmap = sample("rgb"), sample("heatmap")
    files = {"1/nm/0/rgb.pkl": rgb * (255.0001 / 255), "2/nm/0/rgb.pkl": rgb / 10, "1/nm/0/heatmap.pkl": heatmap / 255}
    store, _ = convert(files | {"1/nm/0/ir.pkl": rgb / 25.5}, float_max=float_max)
    assert_array_equal(read(store, "rgb"), rgb)
    assert_array_equal(read(store, "rgb", "2"), np.rint(rgb / 10))
    assert_array_equal(read(store, "heatmap"), heatmap)
    if float_max == 10:
        assert_array_equal(read(store, "ir"), rgb)
    else:  # 0..10 is unclear, unless the user says that it is a dark picture
        assert ("ir" in store.streams) == (float_max == 255)


@pytest.mark.parametrize("units", METRES)
def test_the_unit_of_a_point_stream_is_found_and_its_up_axis_stated(convert, units):
    y_up = [points[:, [0, 2, 1]] * (1, 1, -1) / METRES[units] for points in clouds()]
    files = {"1/nm/0/lidar_points.pkl": y_up, "1/nm/0/radar4d.pkl": clouds(seed=1)}
    store, summary = convert(files)
    assert store.streams == ("radar_pcd",)
    assert "stands along y" in summary
    store, summary = convert(files, up="y", overwrite=True)
    assert_allclose(read(store, "lidar_pcd"), clouds(), atol=1e-5)
    assert_array_equal(read(store, "radar_pcd"), clouds(seed=1))
    assert (f"scaled from {units} to metres" in summary) == (units != "m")


def test_one_walk_in_another_unit_is_skipped_and_one_nan_is_not(convert):
    files = {f"{seed}/nm/0/radar4d.pkl": clouds(seed=seed) for seed in range(3)}
    files["0/nm/0/radar4d.pkl"] = [points * 1000 for points in clouds()]
    files["1/nm/0/radar4d.pkl"][2][5, 1] = np.nan
    store, summary = convert(files)
    assert [walk.subject for walk in store.walks] == ["1", "2"]
    assert [len(points) for points in read(store, "radar_pcd")[1:4]] == [60, 59, 60]
    assert "0/nm/0/radar4d.pkl: radar_pcd: got points that span" in summary


def test_frames_of_other_sizes_are_stored_as_models_take_them(convert):
    large, scene = masks().repeat(2, 1).repeat(2, 2), np.pad(masks(), [(0, 0), (30, 26), (10, 90)])
    files = {
        "1/nm/0/rgb_sils.pkl": large,
        "1/nm/0/ir.pkl": large[:, None, :, 32:96],
        "2/nm/0/rgb_sils.pkl": masks(seed=2)[..., 10:54],
        "3/nm/0/rgb_sils.pkl": scene,
    }
    store, summary = convert(files)
    assert_array_equal(read(store, "rgb_sils"), masks())
    assert_array_equal(read(store, "ir")[:, 2, :, 16:48], masks()[..., 16:48])
    assert_array_equal(read(store, "rgb_sils", "2"), masks(seed=2))
    assert_array_equal(read(store, "rgb_sils", "3"), [align_silhouette(mask) for mask in scene])
    assert "128x128 frames resized to 64x64" in summary
    assert_array_equal(read(convert(files, frame_size=128, overwrite=True)[0], "rgb_sils"), large)


def test_a_partition_is_read_as_people_type_it_and_its_other_lists_are_named(convert):
    lists = {"TRAIN_SET": [" 1"], "TEST_SET": ["2\u00a0\t", "Zo\u00eb", ""], "VAL_SET": ["3"]}
    files = {f"{name}/nm/0/rgb_sils.pkl": masks(seed=seed) for seed, name in enumerate(["1", "2", "3", "Zoe\u0308"])}
    store, summary = convert(files | {"partition.json": json.dumps(lists).encode()}, train_subjects=None)
    assert [walk.subject for walk in store.walks] == ["2", "Zoe\u0308"]
    assert "Kept 1 train and 2 test" in summary
    assert "VAL_SET: 1 entries" in summary
    assert "who have no files" not in summary


def test_a_test_walk_is_never_trained_on_and_other_copies_are_named(convert, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "MIN_SHARD_WALKS", 1)
    walks = {"1/nm/0": masks(), "1/nm/1": masks(seed=1), "2/nm/0": masks() // 255, "2/nm/1": masks(seed=2)}
    walks["3/nm/0"] = walks["2/nm/1"]
    store, summary = convert({f"{walk}/rgb_sils.pkl": frames for walk, frames in walks.items()}, train_subjects=1)
    assert GaitStore(tmp_path / "out", "train").walks == [Walk("1", "nm", "1")]
    assert len(store.walks) == 3
    assert "as a test walk:\n  1/nm/0: the same as 2/nm/0" in summary
    assert "3/nm/0: the same as 2/nm/1" in summary


def spoiled(random, name):
    """A walk with a few of the faults that files have."""
    stream, frames = STREAMS[name], random.integers(1, 9)
    if stream.kind == "cloud":
        scale = random.choice([1, 1, 1, 1e-3, 3.3, 1e3])
        walk = [points[: random.choice([0, 0, 1, 2, 60])] * scale for points in clouds(frames, random.integers(99))]
        for points in walk:
            points[random.random(points.shape) < 0.02] = random.choice([np.nan, np.inf, 40, 3e38])
        return walk
    if stream.kind == "pose":
        walk = random.normal(size=(frames, 17, 3)) * random.choice([1e-9, 1, 1e3])
        walk[random.random(walk.shape) < 0.02] = np.nan
    else:
        walk = body_parts(frames, random.integers(99), random.choice([32, 64, 64, 100]))[..., random.choice([0, 10]) :]
        walk = walk * random.choice([1, 0.25, 60, 900])
    walk[random.random(frames) < 0.3] = 0
    return walk


def test_whatever_is_kept_every_processor_takes(convert):
    random, names = np.random.default_rng(0), ["rgb_sils", "depth", "pose2d", "pose3d", "lidar_pcd", "radar_pcd"]
    store, _ = convert({f"{walk}/nm/0/{name}.pkl": spoiled(random, name) for walk, name in product(range(40), names)})
    processors = {
        "image": GaitProcessor(names, max_frames=2, crop_width=44),
        "pose": PoseProcessor(names, max_frames=2, fill_gaps=True, body_height=225),
        "cloud": CloudProcessor(names, max_frames=2, num_points=16),
    }
    for name in names:
        walks = [store.read(name, walk) for walk in store.walks if store.has(name, walk)]
        assert len(walks) >= 10
        for processor in (processors[STREAMS[name].kind], OmniGaitAnyProcessor(max_frames=2, num_points=16)):
            assert processor.pack_stored({name: walks})[name].isfinite().all()
            clips = [walk[start : start + 1] for walk in walks for start in range(len(walk))]
            assert processor.pack(STREAMS[name], clips, [random] * len(clips)).values.isfinite().all()


@pytest.fixture
def unchecked(tmp_path):
    """A dataset as 0.2.0 wrote it, whatever its walks hold."""

    def write(name, recordings):
        walks = {Walk(str(number), "nm", "0"): Reading({name: each}) for number, each in enumerate(recordings)}
        source = DataSource(kind="recorded", description="a lab")
        write_dataset(tmp_path / "old", {"test": list(walks)}, walks.get, source=source, fingerprint="", workers=1)
        manifest = tmp_path / "old/manifest.json"
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 1}))
        return GaitStore(tmp_path / "old", "test")

    return write


def test_doubtful_walks_of_an_older_dataset_are_named_and_stay_as_they_are(unchecked):
    store = unchecked("rgb_sils", [masks(), 255 - masks(), masks() * 0])
    [warning] = doubtful_walks(store)
    assert warning.startswith("2 of 3 rgb_sils")
    assert "1/nm/0 (would have inverted masks" in warning and "2/nm/0 (got 8 blank masks" in warning
    assert_array_equal(read(store, "rgb_sils"), 255 - masks())


def test_an_older_dataset_in_millimetres_is_refused_before_a_run(unchecked):
    with pytest.raises(MMGaitError, match=r"0/nm/0 \(got points that span.*--overwrite"):
        doubtful_walks(unchecked("lidar_pcd", [[points * 1000 for points in clouds()]]))


WITHOUT_UNIX = """
import os, sys
import datasets, torch, transformers
for name in "pread pwrite fork sched_getaffinity getuid fchmod statvfs".split():
    vars(os).pop(name, None)
sys.modules.update(fcntl=None, resource=None, pwd=None, grp=None)
from mmgait_hf.data.prepare import prepare
print(prepare(sys.argv[1], sys.argv[2], train_subjects=1, workers=2))
"""


def test_prepare_needs_nothing_that_windows_lacks(write_tree, tmp_path):
    tree = write_tree({f"{seed}/nm/0/rgb_sils.pkl": masks(seed=seed) for seed in range(3)})
    with tarfile.open(tmp_path / "walks.tar.gz", "w:gz") as archive:
        archive.add(tree, "walks")
    arguments = [sys.executable, "-c", WITHOUT_UNIX, tmp_path / "walks.tar.gz", tmp_path / "out"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert "Kept 1 train and 2 test people" in result.stdout, result.stderr
    assert_array_equal(read(GaitStore(tmp_path / "out", "test"), "rgb_sils", "2"), masks(seed=2))


def test_folders_are_listed_where_they_have_no_inode_numbers(convert, monkeypatch):
    """As on Windows."""
    scandir = os.scandir

    class Entry:
        def __init__(self, entry):
            self.name, self.path, self.is_file, self.is_dir = entry.name, entry.path, entry.is_file, entry.is_dir

        def stat(self):
            status = Path(self.path).stat()
            return os.stat_result((status.st_mode, 0, 0, *status[3:]), {"st_mtime_ns": status.st_mtime_ns})

    def without_inodes(folder):
        is_source = isinstance(folder, str) and "release" in folder
        return nullcontext(list(map(Entry, scandir(folder)))) if is_source else scandir(folder)

    monkeypatch.setattr(os, "scandir", without_inodes)
    assert convert({"1/nm/0/rgb_sils.pkl": masks()})[0].walks == [Walk("1", "nm", "0")]
