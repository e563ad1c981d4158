import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import xxhash

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction import extract
from mmgait_hf.extraction.sources import find_sources
from mmgait_hf.modalities import Walk

RADAR = {"sensor": "radar", "columns": "frame,x,y,z,doppler", "modalities": "radar_pcd", "split": False, "workers": 1}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.pkl")}


def subjects(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


@pytest.fixture
def raw(echoes, tmp_path):
    (tmp_path / "raw").mkdir()
    for seed, name in enumerate("abc"):
        np.save(tmp_path / f"raw/{name}.npy", echoes(16, seed))
    return tmp_path / "raw"


@pytest.fixture
def out(raw, tmp_path):
    extract(raw, tmp_path / "out", **RADAR)
    return tmp_path / "out"


def test_a_renamed_recording_replaces_its_walk(raw, out):
    (raw / "a.npy").rename(raw / "z.npy")
    assert "extracted before as a" in str(extract(raw, out, **RADAR))
    assert subjects(out) == ["a", "b", "c"]
    assert "a/unknown/unknown: now z.npy" in str(extract(raw, out, **RADAR, overwrite=True))
    assert subjects(out) == ["b", "c", "z"]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_tree_in_another_place_is_not_extracted_again(raw, out, tmp_path, move):
    written = [path.stat().st_mtime_ns for path in sorted(out.rglob("*.pkl"))]
    move(raw, tmp_path / "elsewhere")
    summary = extract(tmp_path / "elsewhere", out, **RADAR)
    assert (summary.recordings, "Kept" in str(summary)) == (3, False)
    assert [path.stat().st_mtime_ns for path in sorted(out.rglob("*.pkl"))] == written


def test_a_copy_gives_no_second_walk(raw, out):
    shutil.copy(raw / "c.npy", raw / "0.npy")
    assert "0.npy is a copy of c.npy" in str(extract(raw, out, **RADAR, overwrite=True))
    assert subjects(out) == ["a", "b", "c"]


def test_walks_whose_recording_is_gone_or_fails_stay_and_are_named(raw, out):
    before = contents(out)
    (raw / "a.npy").unlink()
    np.save(raw / "b.npy", np.zeros((9, 5)))
    kept = {note.where for note in extract(raw, out, **RADAR, overwrite=True).notes if note.action == "kept"}
    assert (kept, contents(out)) == ({"a/unknown/unknown", "b/unknown/unknown"}, before)
    shutil.rmtree(out / "a")
    assert "is gone" not in str(extract(raw, out, **RADAR))


def test_a_renamed_walk_does_not_come_back_but_a_deleted_one_does(raw, out):
    (out / "a").rename(out / "ann")
    shutil.rmtree(out / "b")
    assert [entry.walk.subject for entry in extract(raw, out, **RADAR).entries] == ["ann", "b", "c"]
    assert subjects(out) == ["ann", "b", "c"]


@pytest.mark.parametrize("seed", range(4))
def test_after_any_renaming_the_folder_equals_a_new_one(raw, out, tmp_path, seed):
    rng = np.random.default_rng(seed)
    for turn in range(3):
        recordings = [path.read_bytes() for path in sorted(raw.iterdir())]
        shutil.rmtree(raw)
        raw.mkdir()
        for name, content in zip(rng.permutation(list("abcde")), recordings, strict=False):
            (raw / f"{name}.npy").write_bytes(content)
        extract(raw, out, **RADAR | {"workers": 1 + turn % 2}, overwrite=True)
        extract(raw, tmp_path / f"new{turn}", **RADAR)
        assert contents(out) == contents(tmp_path / f"new{turn}")


@pytest.mark.parametrize("step", range(4))
def test_an_interrupted_run_is_finished_by_the_next(raw, out, tmp_path, monkeypatch, step):
    (raw / "a.npy").rename(raw / "z.npy")
    (raw / "b.npy").rename(raw / "a.npy")
    replace, steps = Path.replace, iter(range(99))

    def interrupted(path, target):
        if next(steps) == step:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            extract(raw, out, **RADAR, overwrite=True)
    extract(raw, out, **RADAR, overwrite=True)
    extract(raw, tmp_path / "new", **RADAR)
    assert contents(out) == contents(tmp_path / "new")


def table(path, *rows):
    path.write_text("\n".join(["subject,condition,view,start,end", *rows]))
    return path


@pytest.mark.parametrize(("workers", "overwrite"), [(1, False), (2, True)])
def test_two_recordings_cannot_give_one_walk(raw, tmp_path, workers, overwrite):
    options = RADAR | {"workers": workers, "overwrite": overwrite, "walks": table(tmp_path / "w.csv", "01,NM,090,0,2")}
    for _ in range(2):
        with pytest.raises(MMGaitError, match=r"\.npy and .\.npy both give the walk 01/NM/090"):
            extract(raw, tmp_path / "out", **options)
    assert len(contents(tmp_path / "out")) == 1


def test_a_walk_that_another_recording_takes_over_is_named(raw, tmp_path):
    options, out = RADAR | {"walks": table(tmp_path / "w.csv", "01,NM,090,0,2")}, tmp_path / "out"
    extract(raw / "a.npy", out, **options)
    first = contents(out)
    assert "another recording had given" in str(extract(raw / "b.npy", out, **options, overwrite=True))
    with pytest.raises(MMGaitError, match="would replace"):
        extract(raw / "a.npy", out, **options)
    assert contents(out) != first


def test_another_table_leaves_no_walk_of_the_first(raw, tmp_path):
    for subject in ("01", "02"):
        walks = table(tmp_path / "w.csv", f"{subject},NM,090,0,2")
        extract(raw / "a.npy", tmp_path / "out", **RADAR, walks=walks, overwrite=True)
        assert subjects(tmp_path / "out") == [subject]


def test_an_option_at_its_default_is_the_same_job(raw, out):
    assert extract(raw, out, **RADAR, min_frames=10).recordings == 3
    with pytest.raises(MMGaitError, match="other options"):
        extract(raw, out, **RADAR, min_frames=11)


def as_version_1(video, out):
    """What mmgait-hf 0.2.0 wrote for `extract(video, out, modalities="event")`, but with empty frames."""
    walk = Walk(video.stem, "unknown", "unknown")
    options = (
        "ColourOptions(modalities=('event',), fps=None, min_frames=10, background=None, threshold=20, "
        "keep_standing=False, detector=None, segmenter=None, max_seconds=None, max_megabytes=None, pose=None, "
        "depth=None, depth_offset=(0, 0), depth_fps=None, depth_units=None)"
    )
    files = [(video.name, video.stat().st_size, video.stat().st_mtime_ns)]
    fingerprint = xxhash.xxh3_128_hexdigest(f"({walk!r}, {files}, ([0.0], None), {options}, False)".encode())
    entry = {
        "walk": walk,
        "number": 0,
        "person": 1,
        "start": 0,
        "end": 2,
        "frames": {"event": 19},
        "view": None,
        "evidence": 20,
    }
    receipt = {
        "format_version": 1,
        "recording": video.stem,
        "fingerprint": fingerprint,
        "entries": [entry],
        "covered": [walk],
        "notes": [],
    }
    for folder in (out / ".extract", out.joinpath(*walk)):
        folder.mkdir(parents=True, exist_ok=True)
    key = xxhash.xxh3_64_hexdigest(ascii(("rgb", str(video.resolve()))).encode())
    (out / f".extract/{key}.json").write_text(json.dumps(receipt))
    out.joinpath(*walk, "event.pkl").write_bytes(pickle.dumps(np.zeros((19, 3, 64, 64), np.uint8)))


def test_a_folder_of_0_2_is_drawn_again_and_never_mixed(film, camera, stored, tmp_path):
    old, out = film.save(tmp_path / "raw/ann.mp4", film.frames(20)), tmp_path / "out"
    new = film.save(tmp_path / "raw/bob.mp4", film.frames(18))
    as_version_1(old, out)
    with pytest.raises(MMGaitError, match="drawings must not be mixed"):
        extract(new, out, modalities="event", **camera)
    with pytest.raises(MMGaitError, match="other options"):
        extract(old, out, modalities="rgb", **camera)
    assert extract(tmp_path / "raw", out, modalities="event", workers=1, **camera).recordings == 2
    assert stored(out / "ann/unknown/unknown/event.pkl").any()


def test_an_npz_of_many_recordings_is_a_folder(echoes, tmp_path):
    def scans(seed):
        return echoes(16, seed).reshape(16, -1, 5)[..., 1:4]

    arrays = {"ann/1": scans(0), "ann/2": scans(1), "bob/1": scans(2)}
    np.savez_compressed(tmp_path / "all.npz", **arrays, notes=np.arange(3))
    summary = extract(tmp_path / "all.npz", tmp_path / "out", "radar", split=False, workers=2)
    assert [entry.walk[:2] for entry in summary.entries] == [("ann", "1"), ("ann", "2"), ("bob", "1")]
    assert "arrays that hold no frames" in str(summary)
    sources = find_sources(tmp_path, lambda path: path.suffix == ".npz" and "recording", [])
    assert [source.name for source in sources] == [f"all/{key}" for key in arrays]
    assert all(np.array_equal(source.array(), arrays[source.key]) for source in sources)
