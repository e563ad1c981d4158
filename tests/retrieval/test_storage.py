import copy
import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from faults import is_killed, needs_linux, snapshot, without_room
from mmgait_hf import Gallery, MMGaitError, load_model
from mmgait_hf.models.identity import model_digest
from mmgait_hf.retrieval import storage
from mmgait_hf.retrieval.batches import Batch, save_embeddings
from stored_inputs import stored_walks


@pytest.fixture
def path(gallery, noise, tmp_path):
    gallery.enroll_embeddings(["Alice", "Bernard"], noise(2), "depth")
    gallery.save(tmp_path / "study.safetensors")
    return tmp_path / "study.safetensors"


@pytest.fixture
def reopen(path, loaded):
    return lambda: Gallery.load(path, *loaded)


def test_a_private_file_that_finds_its_own_model(gallery, path, noise):
    query = noise(1)[0]
    assert Gallery.load(path).identify_embedding(query, "ir") == gallery.identify_embedding(query, "ir")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_concurrent_enrolments_all_arrive(reopen, path, noise):
    def enroll(number, embeddings):
        gallery = reopen()
        gallery.enroll_embeddings([f"person {number}", "everybody"], embeddings, "depth")
        gallery.save(path)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(enroll, range(16), [noise(2) for _ in range(16)]))
    people = reopen().people
    assert (len(people), people["everybody"]) == (2 + 16 + 1, {"depth": 16})


@pytest.mark.parametrize("remover_saves_first", [True, False])
def test_a_removal_survives_a_concurrent_save(reopen, path, noise, remover_saves_first, caplog):
    remover, other, walks = reopen(), reopen(), noise(2)
    first_entry = load_file(path)["depth/embeddings"][0]
    remover.remove("Alice")
    other.enroll_embeddings(["Alice", "Carmen"], walks, "rgb")
    for gallery in (remover, other, other) if remover_saves_first else (other, remover, other):
        gallery.save(path)
    assert list(reopen().people) == list(other.people) == ["Bernard", "Carmen"]
    assert "Left out Alice" in caplog.text
    everything = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert walks[1].numpy().tobytes() in everything
    for trace in (b"Alice", first_entry.tobytes(), walks[0].numpy().tobytes()):
        assert trace not in everything


def test_a_removal_reaches_the_same_name_enrolled_elsewhere(reopen, path, noise):
    remover, other = reopen(), reopen()
    for gallery in (remover, other):
        gallery.enroll_embeddings(["Carmen"], noise(1), "depth")
    other.save(path)
    remover.remove("Carmen")
    remover.save(path)
    other.save(path)
    assert "Carmen" not in reopen()


def test_a_removed_person_can_enrol_again(gallery, reopen, path, noise):
    stale = reopen()
    gallery.remove("Alice")
    gallery.enroll_embeddings(["Alice"], noise(1), "rgb")
    gallery.save(path)
    stale.save(path)
    assert reopen().people["Alice"] == {"rgb": 1}


@needs_linux
def test_a_full_disk_keeps_the_old_file_and_the_new_entries(gallery, reopen, path, noise):
    def save():
        with pytest.raises(MMGaitError, match=r"no room left to write .*study.* It is unchanged"):
            gallery.save(path)
        return len(gallery)

    before = snapshot(path.parent)
    gallery.enroll_embeddings(["Carmen"], noise(1), "depth")
    assert without_room(save, 100) == 3
    assert snapshot(path.parent) == before
    gallery.save(path)
    assert len(reopen()) == 3


@needs_linux
def test_a_full_disk_keeps_the_old_embeddings(loaded, noise, tmp_path):
    def save():
        save_embeddings(tmp_path / "embeddings", {"depth": Batch(["a", "b"], noise(2))}, *loaded, overwrite=True)

    save()
    before = snapshot(tmp_path)
    with pytest.raises(MMGaitError, match="no room left"):
        without_room(save, 100)
    assert snapshot(tmp_path) == before


@needs_linux
def test_a_killed_save_leaves_the_old_or_the_new_gallery_and_a_rerun_leaves_nothing_else(reopen, path, noise):
    before, embedding, seen = path.read_bytes(), noise(1), set()

    def enroll():
        gallery = reopen()
        gallery.enroll_embeddings(["Carmen"], embedding, "depth")
        gallery.save(path)

    for step in count():
        path.write_bytes(before)
        if not is_killed(enroll, step):
            break
        seen.add(tuple(reopen().people))
        enroll()
        assert reopen().people == {name: {"depth": 1} for name in ("Alice", "Bernard", "Carmen")}
        assert list(snapshot(path.parent)) == [path.name]
    assert seen == {("Alice", "Bernard"), ("Alice", "Bernard", "Carmen")}


def test_no_damaged_byte_changes_a_name_or_an_embedding(path):
    def content():
        roster = storage.read_roster(path)
        return roster.names, [[column.tolist() for column in block] for block in roster.blocks["depth"]]

    whole, expected = path.read_bytes(), content()
    for position, byte in enumerate(whole):
        path.write_bytes(whole[:position] + bytes([byte ^ 1 << position % 8]) + whole[position + 1 :])
        with suppress(MMGaitError):
            assert content() == expected


def test_a_link_is_followed(gallery, reopen, path):
    path.with_name("link").symlink_to(path)
    gallery.remove("Alice")
    gallery.save(path.with_name("link"))
    assert "Alice" not in reopen()


def test_other_files_are_never_overwritten(gallery, path, model_folder, tmp_path):
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["mmgait_gallery"])
    save_file(load_file(path), tmp_path / "newer", {"mmgait_gallery": json.dumps(header | {"format_version": 3})})
    (tmp_path / "notes").write_text("my notes")
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-9])
    shutil.copy(model_folder / "model.safetensors", tmp_path / "weights")
    for name in ("newer", "notes", "cut", "weights"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(MMGaitError, match="format version 3" if name == "newer" else "not a gallery"):
            gallery.save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(MMGaitError, match="is a folder"):
        gallery.save(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda model, processor: next(model.parameters()).data.view(-1)[:1].add_(1e-4),
        lambda model, processor: next(model.buffers()).add_(1),
        lambda model, processor: setattr(model.config, "distance", "cosine"),
        lambda model, processor: setattr(processor, "max_frames", 5),
    ],
)
def test_another_model_is_refused(loaded, path, walks, change):
    other, before = copy.deepcopy(loaded), path.read_bytes()
    opened = Gallery.load(path, *other)
    change(*other)
    with pytest.raises(MMGaitError, match="has changed"):
        opened.identify(depth=walks["depth"][0])
    with pytest.raises(MMGaitError, match="another model"):
        Gallery.load(path, *other)
    with pytest.raises(MMGaitError, match="another model"):
        Gallery(*other).save(path)
    assert path.read_bytes() == before


def test_the_digest_ignores_training_settings_and_later_fields(loaded):
    model, processor = copy.deepcopy(loaded)

    class NextRelease(type(model.config)):
        new_setting: int = 3

    model.config = NextRelease(**model.config.settings() | {"triplet_margin": 0.9})
    assert model.config.settings()["new_setting"] == 3
    assert model_digest(model.to(torch.float64), processor) == model_digest(*loaded)
    model.config.new_setting = 4
    assert model_digest(model, processor) != model_digest(*loaded)


def test_a_gallery_of_format_version_1_still_answers():
    here = Path(__file__).parent
    gallery = Gallery.load(here / "gallery-v1.safetensors", *load_model(here.parent / "stored/v1/run"))
    answer = gallery.identify(**stored_walks(["rgb_sils"], 1))
    assert (list(gallery.people), answer.match) == (["0000", "0001"], "0001")
