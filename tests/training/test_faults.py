"""What happens to a run in a week."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from faults import snapshot
from mmgait_hf import MMGaitError, load_model, quickstart
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.evaluation.results import Evaluation
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk
from mmgait_hf.models.saving import save_model
from mmgait_hf.training import checkpoints, loop, run_folder
from mmgait_hf.training.batches import Batches
from mmgait_hf.training.event_log import EventLog
from mmgait_hf.training.loop import train
from mmgait_hf.training.run_folder import RunFolder
from mmgait_hf.training.trainer import Trainer
from small_runs import can_fork, exit_codes, outcome, small

pytestmark = pytest.mark.usefixtures("as_if_forked")
RECIPE = small("eval_every=6")


@pytest.fixture(scope="module")
def whole(people, tmp_path_factory, as_if_forked):
    folder = tmp_path_factory.mktemp("whole")
    train(RECIPE, people, folder)
    return folder


@pytest.fixture(scope="module")
def _begun(people, tmp_path_factory, as_if_forked):
    folder = tmp_path_factory.mktemp("begun")
    train(RECIPE, people, folder, max_steps=4)
    return folder


@pytest.fixture
def begun(_begun, tmp_path):
    """A run that was stopped after step 4 of 6, and saved its model."""
    return shutil.copytree(_begun, tmp_path / "run")


def before(patch, owner, name, action, call=1):
    """Let ``action`` see the arguments of the ``call``-th call of a function, which then goes ahead."""
    original, calls = getattr(owner, name), count(1)

    def replacement(*arguments, **keywords):
        if next(calls) == call:
            action(*arguments)
        return original(*arguments, **keywords)

    patch.setattr(owner, name, replacement)


def saved_steps(folder):
    return sorted(path.name for path in (folder / "checkpoints").iterdir())


@can_fork
@pytest.mark.parametrize(
    ("owner", "name", "call", "resumed", "leftover"),
    [
        pytest.param(Trainer, "step", 2, False, "logs/*", id="before the first checkpoint"),
        pytest.param(Trainer, "step", 6, False, "checkpoints/step-4", id="in training"),
        pytest.param(torch, "save", 1, True, "checkpoints/.step-6.*/model.safetensors", id="in a checkpoint"),
        pytest.param(shutil, "rmtree", 1, True, "checkpoints/.step-2.partial", id="removing an old checkpoint"),
        pytest.param(loop, "evaluate_model", 1, True, "checkpoints/step-6", id="in the last evaluation"),
        pytest.param(run_folder, "flush_to_disk", 1, True, ".model.partial/README.md", id="writing the model"),
        pytest.param(Path, "replace", 8, True, ".model.partial/config.json", id="moving the model in"),
    ],
)
def test_after_kill_9_a_rerun_equals_an_uninterrupted_run(people, whole, begun, owner, name, call, resumed, leftover):
    def killed():
        before(pytest.MonkeyPatch(), owner, name, lambda *_: os.kill(os.getpid(), signal.SIGKILL), call)
        train(RECIPE, people, begun)

    if not resumed:
        shutil.rmtree(begun)
    assert exit_codes(killed) == [-signal.SIGKILL]
    assert any(begun.glob(leftover))
    assert (begun / "config.json").exists() == (resumed and owner is not Path)  # never beside half of two models
    train(RECIPE, people, begun)
    assert outcome(begun) == outcome(whole)


@can_fork
@pytest.mark.parametrize("workers", [0, 1])
def test_sigterm_to_the_whole_job_saves_the_step_and_exits(people, whole, tmp_path, workers):
    def as_a_scheduler(*_):
        subprocess.run(f"kill -TERM -{os.getpid()}; sleep 0.1", shell=True, start_new_session=True, check=True)

    def terminated():
        os.setpgid(0, 0)
        before(pytest.MonkeyPatch(), Trainer, "step", as_a_scheduler, call=3)
        train(RECIPE.model_copy(update={"workers": workers}), people, tmp_path)

    assert exit_codes(terminated) == [143]
    assert saved_steps(tmp_path) == ["step-2", "step-3"]
    assert not (tmp_path / "config.json").exists()
    train(RECIPE, people, tmp_path)
    assert outcome(tmp_path) == outcome(whole)
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@can_fork
def test_an_error_in_a_worker_leaves_no_process_to_wait_for(people, tmp_path, monkeypatch):
    def unreadable(*_):
        raise OSError("A walk is unreadable.")

    before(monkeypatch, Batches, "__getitem__", unreadable, call=2)
    earlier = set(multiprocessing.active_children())
    with pytest.raises(OSError) as caught:  # its traceback keeps the loader alive
        train(small("workers=1"), people, tmp_path)
    assert set(multiprocessing.active_children()) <= earlier
    assert "A walk is unreadable" in str(caught.value)


@pytest.mark.parametrize(
    ("owner", "name", "room", "what", "newest"),
    [
        (run_folder, "write_text", 100, "the recipe", "step-4"),
        (EventLog, "add", 100, "the log", "step-4"),
        (checkpoints, "save_model", 5000, "the checkpoint of step 6", "step-4"),
        (Path, "write_bytes", 5000, "the checkpoint of step 6", "step-4"),
        (Evaluation, "save_json", 100, r".*step-6\.json", "step-6"),
        (RunFolder, "publish", 5000, "the model", "step-6"),
    ],
)
def test_a_full_disk_gives_one_error_and_keeps_the_last_state(people, whole, begun, owner, name, room, what, newest):
    resource = pytest.importorskip("resource")
    original, limits = getattr(owner, name), resource.getrlimit(resource.RLIMIT_FSIZE)

    def cramped(*arguments, **keywords):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            return original(*arguments, **keywords)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    earlier = snapshot(begun)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(MMGaitError, match=f"no room left to write {what} "):
        patch.setattr(owner, name, cramped)
        train(RECIPE, people, begun)
    now = snapshot(begun)
    assert all(now[path] == content for path, content in earlier.items() if "step-2" not in path)
    assert saved_steps(begun)[-1] == newest
    assert not any(".partial" in path for path in now)
    train(RECIPE, people, begun)
    assert outcome(begun) == outcome(whole)


def test_too_little_room_for_checkpoints_is_said_at_the_start(people, tmp_path, monkeypatch, capsys):
    train(small(), people, tmp_path / "roomy", max_steps=1)
    assert "Warning" not in capsys.readouterr().out
    size = sum(file.stat().st_size for file in tmp_path.glob("roomy/checkpoints/*/*"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))
    train(small(), people, tmp_path / "cramped", max_steps=1)
    assert "Warning: checkpoints need up to" in capsys.readouterr().out


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-9] ^= 1
    file.write_bytes(content)


def cut_without_checksums(file):
    file.with_name("checksums.json").unlink()
    os.truncate(file, 9000)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.safetensors", flip_a_bit),
        ("model.safetensors", cut_without_checksums),
        ("training_state.pt", cut_without_checksums),
        ("training_state.pt", Path.unlink),
    ],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(people, whole, begun, capsys, name, damage):
    damage(begun / "checkpoints" / "step-4" / name)
    train(RECIPE, people, begun)
    said = capsys.readouterr().out
    assert "step-4 is damaged" in said
    assert "Resuming after step 2" in said
    shutil.rmtree(begun / "checkpoints" / "damaged-step-4")
    assert outcome(begun) == outcome(whole)


def test_with_no_intact_checkpoint_nothing_changes(people, begun):
    for file in begun.glob("checkpoints/*/model.safetensors"):
        flip_a_bit(file)
    earlier = snapshot(begun)
    with pytest.raises(MMGaitError, match="No checkpoint is intact"):
        train(RECIPE, people, begun)
    assert snapshot(begun) == earlier


def test_copies_of_checkpoints_and_a_run_inside_the_folder_are_left_alone(people, begun):
    shutil.copytree(begun / "checkpoints" / "step-2", begun / "checkpoints" / "step-2 copy 1")
    (others_draft := begun / "tuned" / "checkpoints" / ".step-2.77.partial").mkdir(parents=True)
    train(RECIPE, people, begun)
    assert saved_steps(begun) == ["step-2 copy 1", "step-4", "step-6"]
    assert others_draft.exists()


def test_a_run_resumes_after_recipes_and_configs_gain_settings(people, whole, begun):
    record = json.loads((begun / "run.json").read_text())
    del record["init_weights"], record["recipe"]["freeze_batch_norm"], record["recipe"]["augment"]["cloud"]
    del record["recipe"]["batch"]["slack"], record["recipe"]["model"]["label_smoothing"]
    (begun / "run.json").write_text(json.dumps(record))
    config = begun / "checkpoints" / "step-4" / "config.json"
    config.write_text(config.read_text().replace('"label_smoothing": 0.1,', ""))
    with pytest.raises(MMGaitError, match=r"label_smoothing was 0\.1, now 0\.2"):
        train(small("model.label_smoothing=0.2"), people, begun)
    train(RECIPE, people, begun)
    assert outcome(begun)["model.safetensors"] == outcome(whole)["model.safetensors"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "has format version 2"),
        ('"seed"', '"sead"', "(?s)sead: unknown key.*Install the version"),
        ('"recipe"', '"experiment"', "damaged, or another program's"),
    ],
)
def test_a_record_that_cannot_be_read_is_not_replaced(people, begun, old, new, message):
    (begun / "run.json").write_text((begun / "run.json").read_text().replace(old, new, 1))
    earlier = snapshot(begun)
    with pytest.raises(MMGaitError, match=message):
        train(RECIPE, people, begun)
    assert snapshot(begun) == earlier


def test_a_finished_run_is_not_written_again(people, begun, capsys):
    (begun / "README.md").write_text("My own words.")
    earlier = snapshot(begun)
    train(RECIPE, people, begun, max_steps=4)
    assert "already holds this run's model" in capsys.readouterr().out
    assert snapshot(begun) == earlier


def test_initial_weights_count_by_content_and_not_by_name(people, whole, begun, tmp_path):
    first, moved, other = (tmp_path / name for name in ("a/model", "moved", "b/model"))
    for source, copy in ((begun, first), (begun, moved), (whole, other)):
        shutil.copytree(source, copy)
    train(small(), people, tmp_path / "tuned", init_from=first, max_steps=1)
    with pytest.raises(MMGaitError, match=r"another run \(init_weights was"):
        train(small(), people, tmp_path / "tuned", init_from=other)
    train(small(), people, tmp_path / "tuned", init_from=moved, max_steps=2)
    assert saved_steps(tmp_path / "tuned") == ["step-1", "step-2"]


def test_the_quickstart_replaces_nobodys_results(people, tmp_path, monkeypatch):
    monkeypatch.setattr(quickstart, "simulate_people", lambda data: data.exists() or data.symlink_to(people))
    monkeypatch.setattr(quickstart, "train", lambda _, *rest: train(small("steps=1"), *rest))
    results, card = tmp_path / "results.json", tmp_path / "bnu-ivc/omnigait/README.md"
    results.write_text("mine")
    with pytest.raises(MMGaitError, match=r"results\.json is already there"):
        quickstart.quickstart(tmp_path)
    assert list(tmp_path.iterdir()) == [results]

    results.unlink()
    rank1 = quickstart.quickstart(tmp_path).results["rgb_sils->rgb_sils"]["NM"]["rank1"]
    assert f"| rgb_sils | {rank1:.1f} / " in card.read_text()
    results.write_text("mine")
    earlier = snapshot(tmp_path)
    quickstart.quickstart(tmp_path)
    assert snapshot(tmp_path) == earlier


def test_the_quickstart_leaves_another_dataset_alone(people, tmp_path):
    shutil.copytree(people, tmp_path / "mmgait")
    earlier = snapshot(tmp_path)
    with pytest.raises(MMGaitError, match=r"(?s)already holds a dataset.*--workdir"):
        quickstart.quickstart(tmp_path)
    assert snapshot(tmp_path) == earlier


def test_a_nan_loss_stops_the_run_and_names_the_step(people, whole, tmp_path):
    def poison(trainer, *_):
        trainer.model.projection.weight.data.fill_(torch.nan)

    message = r"not finite at step 4, .*last good checkpoint is .*step-3\."
    with pytest.MonkeyPatch.context() as patch, pytest.raises(MMGaitError, match=message):
        before(patch, Trainer, "step", poison, call=4)
        train(small("log_every=100", "save_every=3"), people, tmp_path)
    assert saved_steps(tmp_path) == ["step-3"]
    assert not (tmp_path / "config.json").exists()
    train(small(), people, tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()


def test_weights_that_overflow_are_never_saved_and_the_folder_can_be_used_again(people, tmp_path):
    with pytest.raises(MMGaitError, match=r"weights are not finite after step 1, .*Try again with a lower"):
        train(small("optimizer={type: sgd, lr: 1.0e+300}", "save_every=1"), people, tmp_path)
    train(small(), people, tmp_path, max_steps=2)
    assert saved_steps(tmp_path) == ["step-2"]


def write_walks(folder, walks_by_person, frames, kind="simulated"):
    walks = [Walk(f"{p}", f"NM-{w}", "000") for p, count in enumerate(walks_by_person) for w in range(count)]
    source = DataSource(kind=kind, description="noise")
    write_dataset(folder, {"train": walks}, frames, source=source, fingerprint="test", workers=1)
    return folder


def noise(walk):
    return {"rgb_sils": np.random.default_rng(list(str(walk).encode())).integers(256, size=(3, 64, 64), dtype=np.uint8)}


def same_frames(_):
    return {"rgb_sils": noise("everybody")["rgb_sils"][:1]}


def test_collapsed_embeddings_are_reported_once_and_in_the_card(whole, tmp_path, capsys):
    data = write_walks(tmp_path / "data", [2] * 4, same_frames)
    train(small("augment.image.flip=0"), data, tmp_path / "run")
    said = capsys.readouterr().out
    assert said.count("Warning: at step") == said.count("at step 1 the embeddings of rgb_sils have collapsed") == 1
    assert "The embeddings of rgb_sils have collapsed" in (tmp_path / "run" / "README.md").read_text()
    assert min(value for _, value in outcome(whole)["spread/rgb_sils"]) > 0.02
    assert "collapsed" not in (whole / "README.md").read_text()


def test_few_walks_train_and_few_people_are_refused(tmp_path):
    data = write_walks(tmp_path / "data", [1, 2, 5], noise, kind="recorded")
    with pytest.raises(MMGaitError, match=r"needs 4 people, but the train split has 3 .*--set batch\.people=N"):
        train(small(), data, tmp_path / "run")
    assert not (tmp_path / "run").exists()
    train(small("batch={people: 3, walks: 4}"), data, tmp_path / "run")
    losses = [value for _, value in outcome(tmp_path / "run")["loss/total"]]
    assert losses[-1] < losses[0]
    assert "on 8 walks of 3 people" in (tmp_path / "run" / "README.md").read_text()


def test_tuning_on_simulated_people_does_not_hide_the_real_ones(people, whole, tmp_path):
    donor = load_model(whole)[0]
    donor.config.data_source = {"kind": "recorded", "description": "a study"}
    save_model(donor, tmp_path / "donor", "A test model.")
    train(small("steps=1"), people, tmp_path / "run", init_from=tmp_path / "donor")
    card = (tmp_path / "run" / "README.md").read_text()
    assert "recorded (a study), then simulated" in card
    assert "Recordings of real people trained these weights" in card
    assert "no real p" not in card.lower()
