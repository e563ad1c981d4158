import errno
import multiprocessing
import os
import pickle
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from datasets import load_dataset
from filelock import FileLock
from markdown_it import MarkdownIt

from mmgait_hf.data import output, shards
from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.errors import MMGaitError
from mmgait_hf.hub.cards import markdown_text
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk

SOURCE = DataSource(kind="simulated", description="a test")
WALKS = [Walk(f"{subject:03}", "NM-01", view) for subject in range(8) for view in ("000", "090")]


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "MIN_SHARD_WALKS", 4)
    monkeypatch.setattr(shards, "ROW_GROUP_BYTES", 500)


def load(walk, shade=0):
    number = WALKS.index(walk)
    masks = np.zeros((number + 1, 8, 6), np.uint8)
    masks[:, 1:7, 2:4] = 255 - shade
    streams = {"rgb_sils": masks}
    if number % 2:
        streams["lidar_pcd"] = [np.full((count, 3), number, np.float32) for count in (2, 0, 1)]
    return streams


def write(folder, load=load, fingerprint="job", **options):
    options.setdefault("workers", 1)
    splits = {"train": WALKS[:4], "test": WALKS[4:]}
    return write_dataset(folder, splits, load, source=SOURCE, fingerprint=fingerprint, **options)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_the_store_maps_what_was_written(tmp_path):
    write(tmp_path / "out")
    store = pickle.loads(pickle.dumps(GaitStore(tmp_path / "out", "test")))
    assert (store.walks, store.streams, store.source) == (WALKS[4:], ("rgb_sils", "lidar_pcd"), SOURCE)
    for walk in store.walks:
        assert store.has("lidar_pcd", walk) == ("lidar_pcd" in load(walk))
        for name, expected in load(walk).items():
            assert store.length(name, walk) == len(expected)
            for frame, wanted in zip(store.read(name, walk), expected, strict=True):
                np.testing.assert_array_equal(frame, wanted, strict=True)
                assert not frame.flags.writeable
    assert GaitStore(tmp_path / "out", "train", ["lidar_pcd"]).walks == WALKS[1:4:2]
    with pytest.raises(MMGaitError, match=r"has no depth\. It holds: rgb_sils, lidar_pcd"):
        GaitStore(tmp_path / "out", "test", ["depth"])


def test_files_do_not_depend_on_the_number_of_workers(tmp_path):
    write(tmp_path / "one")
    write(tmp_path / "two", workers=2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_a_rebuilt_folder_serves_new_rows_and_is_replaced_only_on_request(tmp_path):
    folder = tmp_path / "out"
    write(folder)
    assert load_dataset(str(folder), "rgb_sils", split="train")[0]["frames"][0][1][2] == 255
    assert "up to date" in str(write(folder, load=None))
    with pytest.raises(MMGaitError, match="--overwrite"):
        write(folder, fingerprint="other")
    write(folder, lambda walk: load(walk, 50), "other", overwrite=True)
    assert load_dataset(str(folder), "rgb_sils", split="train")[0]["frames"][0][1][2] == 205
    assert len(list(folder.glob("data-*"))) == 1


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(MMGaitError, match="holds other files"):
        write(tmp_path, overwrite=True)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_two_runs_cannot_write_one_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "LOCK_WAIT_SECONDS", 0)
    with FileLock(tmp_path / ".lock"), pytest.raises(MMGaitError, match="Another run"):
        write(tmp_path)


def test_a_killed_run_is_not_finished_and_resumes(tmp_path):
    folder = tmp_path / "out"

    def load_until_killed(walk):
        if walk == WALKS[-2]:
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(20)
        return load(walk)

    run = multiprocessing.get_context("fork").Process(
        target=write, args=(folder, load_until_killed), kwargs={"workers": 2}
    )
    run.start()
    run.join()
    assert run.exitcode == -signal.SIGKILL
    with pytest.raises(MMGaitError, match="not a finished dataset"):
        read_manifest(folder)
    with pytest.raises(FileNotFoundError):
        load_dataset(str(folder))
    with pytest.raises(MMGaitError, match="unfinished dataset"):
        write(folder, fingerprint="other")
    loaded = []
    write(folder, lambda walk: loaded.append(walk) or load(walk))
    assert 4 <= len(loaded) <= 8
    write(tmp_path / "whole")
    assert contents(folder) == contents(tmp_path / "whole")


@pytest.mark.parametrize("name", ["summary.json", "README.md", "manifest.json"])
def test_a_run_stopped_while_publishing_resumes(tmp_path, monkeypatch, name):
    folder, replace = tmp_path / "out", Path.replace
    write(folder, lambda walk: load(walk, 50), "older")

    def stop(path, target):
        if target == folder / name:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop)
        write(folder, overwrite=True)
    write(folder, load=None)
    write(tmp_path / "whole")
    assert contents(folder) == contents(tmp_path / "whole")


def test_a_full_disk_keeps_the_last_good_dataset(tmp_path, monkeypatch):
    folder = tmp_path / "out"
    before = write(folder).manifest

    def no_room(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(MMGaitError, match="no room left"):
        patch.setattr(os, "fsync", no_room)
        write(folder, lambda walk: load(walk, 50), "new", overwrite=True, workers=2)
    assert GaitStore(folder, "test").digest == before.digest
    assert write(folder, lambda walk: load(walk, 50), "new").manifest.digest != before.digest


def test_people_in_both_splits_are_refused(tmp_path):
    with pytest.raises(MMGaitError, match="'000', are in both"):
        write_dataset(tmp_path, {"train": WALKS[:1], "test": WALKS[1:]}, load, source=SOURCE, fingerprint="job")


def test_damaged_folders_and_other_versions_are_refused(tmp_path):
    folder = tmp_path / "out"
    write(folder)
    next(folder.glob("data-*/rgb_sils/test-*")).unlink()
    with pytest.raises(MMGaitError, match=r"rgb_sils files .* incomplete \(8 walks instead of 12\)"):
        GaitStore(folder, "test")
    (folder / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(MMGaitError, match="format version 99"):
        read_manifest(folder)


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "a | b", "[x](y) ![x](y)", "*a* _b_ `c` ~~d~~", "# h", "1. a", "&lt; \\", "a_b"]
)
def test_text_stays_text_in_markdown(text):
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for page in (markdown_text(text), f"| {markdown_text(text)} |\n|-|"):
        [inline] = [token for token in markdown.parse(page) if token.type == "inline"]
        assert [(child.type, child.content) for child in inline.children] == [("text", text)]
