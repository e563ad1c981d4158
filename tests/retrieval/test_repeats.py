"""A walk that is enrolled twice under one name is one entry, however the two meet."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from threading import Barrier

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import mmgait_cli
from mmgait_hf import Gallery
from mmgait_hf.retrieval.roster import Roster
from mmgait_hf.retrieval.storage import read_roster, remove_people

WALKS = np.random.default_rng(0).normal(size=(4, 2, 8)).astype(np.float32)
WRITERS = st.integers(0, 2)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.lists(st.tuples(WRITERS, st.sampled_from("ab"), st.integers(0, 3)) | st.tuples(WRITERS, WRITERS), max_size=25)
)
def test_any_enrolments_and_merges_leave_each_walk_once(steps):
    rosters, enrolled = [Roster("model", "") for _ in range(3)], set()
    for writer, *step in steps:
        if len(step) == 2:
            name, walk = step
            rounding = np.float32(1 + 1e-6 * writer)
            rosters[writer].enroll([name], "depth", WALKS[walk][None] * rounding)
            enrolled.add((name, walk))
        elif step != [writer]:
            rosters[writer].merge(rosters[step[0]])
    for other in rosters[1:]:
        rosters[0].merge(other)
    names = [name for name, _ in enrolled]
    assert rosters[0].people() == {name: {"depth": names.count(name)} for name in names}


def test_a_repeat_keeps_the_threshold_and_leaves_with_its_person(loaded, noise, tmp_path):
    first, second, path, rows = Gallery(*loaded), Gallery(*loaded), tmp_path / "gallery", noise(2)
    for gallery in (first, second):
        gallery.enroll_embeddings(["Ada", "Bo"], rows, "depth")
    second.calibrate_embeddings(list("xyz"), noise(3), "depth", false_accept_rate=0.25)
    for gallery in (first, second, first):
        gallery.save(path)
    assert len(Gallery.load(path, *loaded)) == 2
    assert first.identify_embedding(rows[0], "depth").match == "Ada"
    remove_people(path, ["Ada"])
    second.save(path)
    assert b"Ada" not in path.read_bytes()


def test_two_commands_at_once_add_one_entry(model_folder, loaded, walks, tmp_path, monkeypatch):
    np.save(tmp_path / "depth.npy", walks["depth"][0])
    both_have_embedded, saving = Barrier(2, timeout=60), Gallery.saving

    def saving_together(gallery, path):
        both_have_embedded.wait()
        return saving(gallery, path)

    monkeypatch.setattr(Gallery, "saving", saving_together)
    monkeypatch.setattr(mmgait_cli.retrieval, "load_to_device", lambda _: deepcopy(loaded))

    def enroll(_):
        mmgait_cli.retrieval.enroll(tmp_path / "gallery", "Ada", [tmp_path / "depth.npy"], model=str(model_folder))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(enroll, range(2)))
    assert read_roster(tmp_path / "gallery").people() == {"Ada": {"depth": 1}}
