"""Any valid recording comes back as it was; any damage gives MMGaitError, a reported skip, or the same result."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from extraction.conftest import Film
from mmgait_hf.data.archives import Archives
from mmgait_hf.data.images import read_image
from mmgait_hf.data.listing import File, disk_file
from mmgait_hf.data.partition import parse_partition
from mmgait_hf.data.pickles import load_pickle
from mmgait_hf.data.prepare import prepare
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.summary import Reading
from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.footage import Footage
from mmgait_hf.extraction.keypoints import read_keypoints
from mmgait_hf.extraction.numpy_files import load_array
from mmgait_hf.extraction.options import CameraOptions, CloudOptions, PoseOptions
from mmgait_hf.extraction.scans import read_scans
from mmgait_hf.extraction.sources import only_source
from mmgait_hf.extraction.tally import Tally
from mmgait_hf.modalities import STREAMS, Walk

pytestmark = pytest.mark.filterwarnings("ignore")  # parsers warn about damaged files too

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 7), np.uint8)
POINTS = np.random.default_rng(0).uniform(1, 2, (6, 3)).astype(np.float32)


def examples(count):
    return settings(
        derandomize=True, database=None, deadline=None, max_examples=count, suppress_health_check=HealthCheck
    )


@st.composite
def damaged(draw, content):
    """``content`` with bytes changed, added or lost, or cut short."""
    start = draw(st.sampled_from(range(len(content))))
    patch = draw(st.binary(max_size=4) | st.sampled_from([bytes([content[start] ^ 1]), b"\xff" * 4, bytes(4)]))
    lost = draw(st.sampled_from([len(patch), len(patch), len(patch), 1, len(content)]))
    return content[:start] + patch + content[start + lost :]


@st.composite
def recordings(draw, stream):
    frames, random = draw(st.integers(1, 3)), np.random.default_rng(draw(st.integers(0, 2**32)))
    if stream.kind == "image":
        return random.integers(0, 256, (frames, *stream.frame_shape[:-2], 8, 8), np.uint8)
    if stream.kind == "pose":
        return (random.normal(size=(frames, 17, 3)) * 10.0 ** draw(st.integers(-3, 3))).astype(np.float32)
    counts = draw(st.lists(st.integers(0, 4), min_size=frames, max_size=frames).filter(any))
    return [random.uniform(1, 3, (count, 3)).astype(np.float32) for count in counts]


@pytest.mark.parametrize("name", ["rgb", "rgb_sils", "heatmap", "pose3d", "radar_pcd"])
def test_any_valid_recording_comes_back_from_the_store(name, write_tree, tmp_path):
    stream, expected, files = STREAMS[name], {}, {}

    @examples(25)
    @given(
        recordings(stream),
        st.integers(0, 5),
        st.sampled_from([np.asarray, np.asfortranarray, np.float64]),
        st.booleans(),
    )
    def collect(recording, protocol, form, as_list):
        saved = [form(frame) for frame in recording] if as_list or stream.kind == "cloud" else form(recording)
        walk = Walk(f"{len(expected):03}", "nm", "0")
        expected[walk], files[f"{walk}/{stream.release_name}.pkl"] = recording, pickle.dumps(saved, protocol)

    collect()
    notes = prepare(write_tree(files), tmp_path / "out", train_subjects=0, frame_size=8, workers=1).notes
    assert [note for note in notes if note.action != "kept"] == []
    store = GaitStore(tmp_path / "out", "test")
    assert store.walks == list(expected)
    for walk, recording in expected.items():
        for frame, wanted in zip(store.read(name, walk), recording, strict=True):
            assert_array_equal(frame, wanted, strict=True)


@examples(200)
@given(st.data(), st.sampled_from(["rgb_sils", "pose2d", "radar_pcd"]), st.integers(0, 5))
def test_a_damaged_pickle_is_refused_or_gives_a_well_formed_recording(data, name, protocol):
    """Pickles have no checksum, so a changed pixel cannot be noticed."""
    value = {"rgb_sils": PIXELS[None], "pose2d": np.ones((1, 17, 3), "f2"), "radar_pcd": [POINTS, POINTS[:1]]}[name]
    try:
        loaded = load_pickle(data.draw(damaged(pickle.dumps(value, protocol))))
    except MMGaitError:
        return
    (reading := Reading()).add(STREAMS[name], loaded, "here")
    assert name in reading.streams or reading.notes[0].action == "skipped"
    assert all(np.isfinite(frame).all() and frame.ndim == 2 for frame in reading.streams.get(name, ()))


MEMBERS = {f"{who}/nm/0/rgb.pkl": PIXELS[who:].tobytes() for who in range(3)}


@cache
def archive_of(suffix):
    file = io.BytesIO()
    if suffix == "zip":
        with zipfile.ZipFile(file, "w") as zipped:
            for (name, content), method in zip(
                MEMBERS.items(), (0, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2), strict=True
            ):
                zipped.writestr(zipfile.ZipInfo(name), content, method)
        return file.getvalue()
    with tarfile.open(fileobj=file, mode="w") as tar:
        for name, content in MEMBERS.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return {"tar.gz": partial(gzip.compress, mtime=0), "tar.bz2": bz2.compress, "tar.xz": lzma.compress}[suffix](
        file.getvalue()
    )


@pytest.mark.parametrize("suffix", ["zip", "tar.gz", "tar.bz2", "tar.xz"])
@examples(150)
@given(st.data())
def test_a_damaged_archive_never_loses_or_changes_a_member_silently(tmp_path, suffix, data):
    path, notes = tmp_path / f"a.{suffix}", []
    size = path.write_bytes(data.draw(damaged(archive_of(suffix))))
    with suppress(MMGaitError), tempfile.TemporaryFile() as spool:
        files = Archives(lambda name: True, spool, notes).members(disk_file(path.name, str(path), size), "")
        assert {file.name: file.read(1 << 20) for file in files} == MEMBERS or notes


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP"])
@examples(60)
@given(st.data())
def test_a_damaged_image_is_refused_or_gives_pixels(kind, data):
    Image.fromarray(PIXELS).save(file := io.BytesIO(), kind)
    content = data.draw(damaged(file.getvalue()))
    with suppress(MMGaitError):
        pixels, _ = read_image(STREAMS["rgb_sils"], File("a", len(content), lambda *_: content, None))
        assert pixels.ndim in (2, 3)
        if kind == "PNG":  # the only one with a checksum
            assert_array_equal(pixels, PIXELS)


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@examples(100)
@given(st.data())
def test_a_damaged_numpy_file_is_refused_or_gives_an_array(tmp_path, save, data):
    save(file := io.BytesIO(), POINTS)
    (path := tmp_path / "a").write_bytes(data.draw(damaged(file.getvalue())))
    with suppress(MMGaitError):
        array = load_array(path)
        assert array.dtype.kind in "uifb"
        if save is not np.save:
            assert_array_equal(array, POINTS, strict=True)


def test_a_damaged_shape_does_not_shorten_an_npz(tmp_path):
    np.savez(path := tmp_path / "a.npz", np.ones((3000, 3)))
    path.write_bytes(path.read_bytes().replace(b"3000", b"1000"))
    with pytest.raises(MMGaitError, match="damaged"):
        load_array(path)


ROWS = "".join(f"{x} {y} {z}\n" for x, y, z in POINTS)
SCANS = {
    "csv": "frame,x,y,z\n" + "".join(f"{frame},{x},{y},{z}\n" for frame, (x, y, z) in enumerate(POINTS)),
    "ply": "ply\nformat ascii 1.0\nelement vertex 6\nproperty float x\nproperty float y\nproperty float z\nend_header\n"
    + ROWS,
    "pcd": "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 6\nHEIGHT 1\n"
    "VIEWPOINT 0 0 0 1 0 0 0\nPOINTS 6\nDATA ascii\n" + ROWS,
}


def source_of(path, content):
    path.write_bytes(content)
    return only_source(path, lambda path: "recording", "")


@pytest.mark.parametrize("suffix", SCANS)
@examples(80)
@given(st.data())
def test_a_damaged_scan_is_refused_or_gives_finite_points(tmp_path, suffix, data):
    def read(content):
        scans, _ = read_scans(source_of(tmp_path / f"a.{suffix}", content), "lidar", CloudOptions(), Tally())
        return np.concatenate([scan() for _, scan in scans])

    assert_array_equal(read(SCANS[suffix].encode()), POINTS)
    with suppress(MMGaitError):
        points = read(data.draw(damaged(SCANS[suffix].encode())))
        assert points.shape[1] == 3
        assert np.isfinite(points).all()


KEYS = ["people", "pose_keypoints_2d", "image_id", "keypoints", "TRAIN_SET", "TEST_SET"]
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3) | st.just([1.0] * 51),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.sampled_from(KEYS), parts, max_size=3),
    max_leaves=8,
)


@examples(200)
@given(JSON)
def test_any_json_is_refused_or_read(tmp_path, value):
    content = json.dumps(value).encode()
    with suppress(MMGaitError):
        found = read_keypoints(source_of(tmp_path / "a.json", content), PoseOptions(), 2, Tally())
        assert (len(found.frames), len(found.tracks), found.poses.ndim) == (len(found.poses), len(found.poses), 3)
    with suppress(MMGaitError):
        partition = parse_partition(content, "a.json")
        assert not partition["train"] & partition["test"]


def test_a_damaged_video_is_refused_or_gives_frames_of_one_size(tmp_path):
    whole = Film.save(
        tmp_path / "whole.mp4", [np.full((120, 240, 3), shade, np.uint8) for shade in (0, 99)]
    ).read_bytes()

    @examples(100)
    @given(damaged(whole))
    def check(content):
        with suppress(MMGaitError):
            frames = [pixels() for _, pixels in Footage(source_of(tmp_path / "a.mp4", content), CameraOptions())]
            assert len({frame.shape for frame in frames}) <= 1

    check()
