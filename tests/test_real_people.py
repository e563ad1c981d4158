"""`benchmarks.real_people` on tiny drawn sets, in which it is known who looks like whom."""

import pickle
import shutil
import sys
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from mmgait_hf import MMGaitError, load_model
from mmgait_hf.data.store import GaitStore
from mmgait_hf.modalities import Walk
from plausible_walks import masks
from pose_walks import walker

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks import real_people_sets
from benchmarks.real_people import report
from benchmarks.real_people_fine_tuning import splits
from benchmarks.real_people_scores import validation_scores

PEOPLE = "abcd"
SWAPPED = dict(zip("abcd", "adcb", strict=True))
"""The other half's two people look like each other."""


def silhouettes(person, take):
    return masks(10 + take, seed=PEOPLE.index(person))


def cells(markdown, heading, row):
    """People, chance, and each method's figure."""
    lines = markdown.partition(f"### {heading}")[2].splitlines()
    return [cell.strip() for cell in next(line for line in lines if line.startswith(f"| {row} |")).split("|")[2:-1]]


def write_kinect(folder, impostors):
    """People differ in size. The fourth walk of an impostor has the next person's."""
    walks = {}
    for seed, (number, take) in enumerate(product(range(4), range(1, 5))):
        joints = walker("kinect20", frames=22, seed=seed)
        size = 0.85 + 0.1 * ((number + (take == 4 and PEOPLE[number] in impostors)) % 4)
        millimetres = 1000 * size * 0.78 / np.linalg.norm(joints[0, 3] - joints[0, 0])
        walks[f"{PEOPLE[number]}/{take}"] = (joints * millimetres * (1, -1, -1)).astype(np.int16)
    np.savez(folder / "kinect-walks.npz", **walks)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    sets, raw = tmp_path_factory.mktemp("sets"), tmp_path_factory.mktemp("raw")
    for person, view, take in product(PEOPLE, ("00", "90"), range(1, 5)):
        (walk := raw / person / f"{view}_{take}").mkdir(parents=True)
        frames = silhouettes(person, take) if view == "00" else silhouettes(SWAPPED[person], take + 4)
        for number, mask in enumerate(frames):
            Image.fromarray(np.pad(mask, 8)).save(walk / f"{number:03d}.png")
    shutil.make_archive(sets / "casia-a-silhouettes", "xztar", raw)
    write_kinect(sets, impostors="b")
    return sets, tmp_path_factory.mktemp("work")


def test_the_table_has_the_known_figures_of_each_half(folders):
    markdown = report(["demo"], *folders, only="casia-a,kinect")
    assert cells(markdown, "All people", "CASIA-A, cross-view")[:3] == ["4", "25.0", "50.0 (0.0 to 100.0)"]
    assert cells(markdown, "All people", "CASIA-A, same-view")[2] == "100.0 (100.0 to 100.0)"
    assert cells(markdown, "The validation half", "CASIA-A, cross-view")[:3] == ["2", "50.0", "100.0 (100.0 to 100.0)"]
    assert cells(markdown, "The other half", "CASIA-A, cross-view")[2] == "0.0 (0.0 to 0.0)"
    assert cells(markdown, "All people", "Kinect, `pose3d`") == ["4", "25.0", "87.5 (62.5 to 100.0)", ""]
    wrong = 100 - float(cells(markdown, "All people", "CASIA-A, cross-view")[3].split()[0])
    assert f"the first answer of `demo` is wrong in {wrong:.0f} of 100 searches among 4 people" in markdown


def test_validation_reads_no_walk_of_the_other_half(folders, monkeypatch):
    real_people_sets.open_set("casia-a", *folders)
    seen, read = set(), GaitStore.read
    monkeypatch.setattr(GaitStore, "read", lambda *args: seen.add(args[2].subject) or read(*args))
    scores = validation_scores(*load_model("demo"), *folders, only=["casia-a", "kinect"])
    markdown = report(["demo"], *folders, half="validation", only="casia-a")
    assert seen == {"a", "c"}
    assert markdown.count("###") == 1
    assert list(scores) == ["CASIA-A, cross-view", "CASIA-A, same-view"]
    for row, score in scores.items():
        assert cells(markdown, "The validation half", row)[3].startswith(f"{score:.1f} ")


def test_a_set_is_reused_only_for_the_same_files(folders, tmp_path, monkeypatch):
    sets, work = folders
    real_people_sets.open_set("kinect", sets, work)
    write_kinect(tmp_path, impostors="")
    row = "Kinect, bone lengths of the 17 joints that models get"
    assert cells(report([], tmp_path, work, only="kinect"), "All people", row)[2].startswith("100.0")
    real_people_sets.open_set.cache_clear()
    monkeypatch.delattr(real_people_sets, "extract")
    assert cells(report([], sets, work, only="kinect"), "All people", row)[2].startswith("87.5")


def test_a_kth_clip_without_a_walk_is_a_miss_and_the_best_track_counts(tmp_path, monkeypatch):
    clips = list(product(PEOPLE, ("outdoor-1", "outdoor-2", "zoom-1", "zoom-2", "clothes-1", "indoor-1")))
    tracks = {clip: (clip[0], 1) for clip in clips}
    for lost in (("a", "zoom-2"), ("b", "indoor-1"), ("c", "outdoor-1"), ("d", "clothes-1")):
        del tracks[lost]
    tracks |= {("d", "clothes-1-001"): ("a", 1), ("d", "clothes-1-002"): ("d", 9), ("d", "clothes-1-003"): ("a", 2)}
    for clip in clips:
        (folder := tmp_path.joinpath("kth-walks", *clip)).mkdir(parents=True)
        (folder / "camera.mp4").touch()

    def extract(videos, streams, **options):
        entries = []
        for take, (name, (looks_like, evidence)) in enumerate(tracks.items()):
            entries.append(SimpleNamespace(walk=Walk(*name, "side"), evidence=evidence))
            (folder := streams.joinpath(*name, "side")).mkdir(parents=True)
            (folder / "rgb_sils.pkl").write_bytes(pickle.dumps(silhouettes(looks_like, take)))
        return SimpleNamespace(folder=streams, entries=entries)

    monkeypatch.setattr(real_people_sets, "extract", extract)
    markdown = report([], tmp_path, tmp_path / "work", half="all", only="kth")
    assert cells(markdown, "All people", "KTH, `rgb_sils`")[2].startswith(f"{100 * (7 / 8 + 1 + 3 / 4) / 3:.1f} ")
    assert "3 of 24 KTH clips gave no walk" in markdown


def test_a_simulated_mean_says_how_many_streams_it_covers(tmp_path, monkeypatch):
    monkeypatch.setattr(real_people_sets, "SIMULATED_PEOPLE", 2)
    monkeypatch.setattr(real_people_sets, "SIMULATED_VIEWS", ("000", "090"))
    markdown = report(["demo"], tmp_path, tmp_path, only="simulated")
    assert cells(markdown, "New simulated", "Mean of single streams")[2].endswith(", 7 of the 13")
    assert cells(markdown, "New simulated", "Mean of cross-modal pairs")[2].endswith(", 42 of the 156")
    assert "All streams fused" not in markdown


@pytest.mark.parametrize(("half", "sizes"), [("all", [(10, 36), (64, 36)]), ("validation", [(10, 18), (32, 18)])])
def test_fine_tuning_keeps_its_test_people_apart(half, sizes):
    walks = real_people_sets.WalkSet(None, None, None, {Walk(f"{n:03d}", "1", ""): None for n in range(100)})
    chosen = splits("kinect", walks, half)
    assert [(len(split.train), len(split.test)) for split in chosen] == sizes
    for split in chosen:
        assert not set(split.train) & set(split.test)
        assert {*split.train, *split.test} <= set(walks.people(half))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"only": "kth"}, "no kth-walks.tar or kth-walks"), ({"only": "casia"}, "casia-a"), ({"half": "a"}, "validation")],
)
def test_a_mistake_names_what_is_valid(tmp_path, options, message):
    with pytest.raises(MMGaitError, match=message):
        report([], tmp_path, tmp_path, **options)
