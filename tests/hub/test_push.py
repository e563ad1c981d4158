import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from datasets import load_dataset
from filelock import FileLock
from huggingface_hub import RepoCard, constants
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from transformers import AutoModel, AutoProcessor

from mmgait_cli import hub as hub_commands
from mmgait_hf import MMGaitError, load_model
from mmgait_hf.data.format import read_manifest
from mmgait_hf.hub.cards import markdown_text
from mmgait_hf.models.training_walks import FINGERPRINTS_NAME, TrainingWalks
from mmgait_hf.publishing import push_dataset, push_model, push_space
from mmgait_hf.publishing.checks import without_local_paths
from mmgait_hf.training.cards import recipe_text
from mmgait_hf.training.catalog import load_recipe
from mock_hub import READER
from model_zoo import assert_same_embeddings, embed, walks_for

FINE_TUNED = "12 walkers; fine-tuned from a model trained on recorded data: MMGait"
MODEL_FILES = {"README.md", "config.json", "model.safetensors", "processor_config.json"}
SHIMS = {"modeling_mmgait.py", "processing_mmgait.py"}


def test_a_dataset_is_private_by_default_and_plain_datasets_loads_it(hub, copy, command):
    data = copy("dataset")
    (shards,) = data.glob("data-*")
    for stray in ("consent.pdf", f"{shards.name}/pose2d/test-notes.parquet", f"{shards.name}/names.csv"):
        (data / stray).write_text("Ada")
    listing = command("push", "dataset", data, "lab/walks", "--dry-run")
    assert not hub.requests
    command("push", "dataset", data, "lab/walks")
    repo = hub.repos["dataset", "lab/walks"]
    sent = set(repo.files) - {".gitattributes"}
    assert (repo.visibility, len(sent)) == ("private", 2 + 8)
    assert sent == {line.split()[-1] for line in listing.splitlines() if line.startswith(" ")}
    assert b'load_dataset("lab/walks"' in repo.files["README.md"]
    (shards / "pose2d/test-notes.parquet").unlink()
    for streaming in (False, True):
        there, here = (
            load_dataset(name, "pose2d", split="train", streaming=streaming) for name in ("lab/walks", str(data))
        )
        np.testing.assert_equal(list(there), list(here))


def test_of_a_run_only_the_model_goes_and_the_auto_classes_load_it(hub, copy):
    run = copy("run")
    for stray in ("study.safetensors", ".lock", "evaluations/step-1.json", "logs/events", ".model.partial/config.json"):
        (run / stray).parent.mkdir(exist_ok=True)
        (run / stray).write_text("Ada")
    (run / "modeling_mmgait.py").write_text("PASSWORD = 'Ada'")
    (run / "README.md").unlink()
    recipe = yaml.safe_load((run / "recipe.yaml").read_bytes())
    notes = {"description": "PASSWORD", "protocol": str(run / "mine.yaml")}
    (run / "recipe.yaml").write_text(yaml.safe_dump(recipe | notes) + "# PASSWORD")
    push_model(run, "lab/net")
    files = hub.repos["model", "lab/net"].files
    assert b'AutoModel.from_pretrained("lab/net")' in files["README.md"]
    Path("pushed.yaml").write_bytes(files["recipe.yaml"])
    assert recipe_text(load_recipe("pushed.yaml")) == recipe_text(load_recipe(run / "recipe.yaml"))
    assert set(files) == {".gitattributes", "recipe.yaml", *MODEL_FILES, *SHIMS}
    assert not any(b"PASSWORD" in content or bytes(run) in content for content in files.values())
    model, processor = AutoModel.from_pretrained("lab/net"), AutoProcessor.from_pretrained("lab/net")
    original, own_processor = load_model(run)
    walks = walks_for(model.config, [5])
    assert_same_embeddings(embed(model, walks), embed(original, walks), tolerance=1e-6)
    assert (type(processor), processor.streams) == (type(own_processor), own_processor.streams)


@pytest.mark.parametrize(
    ("push", "name", "source"),
    [
        (push_dataset, "dataset", ["recorded"]),
        (push_dataset, "dataset", ["unknown"]),
        (push_model, "run", ["recorded"]),
        (push_model, "run", ["none"]),
        (push_model, "run", ["simulated", FINE_TUNED]),
        (lambda model, repo, **options: push_space(repo, model, **options), "run", ["recorded"]),
    ],
)
def test_real_data_needs_confirmation_and_is_never_public(hub, copy, push, name, source):
    folder = copy(name, *source)
    for dry_run in (False, True):
        with pytest.raises(MMGaitError, match="wholly simulated"):
            push(folder, "lab/real", visibility="public", confirm_real_data=True, dry_run=dry_run)
    for answer in (False, "no", lambda question: False):
        with pytest.raises(MMGaitError, match="not confirmed"):
            push(folder, "lab/real", confirm_real_data=answer)
    assert not hub.repos
    push(folder, "lab/real", confirm_real_data=lambda question: "lab/real (private)" in question)
    assert {visibility for _, visibility, _ in hub.uploads} == {"private"}


def test_only_a_terminal_or_the_flag_confirms(hub, copy, command, monkeypatch):
    arguments = "push", "dataset", copy("dataset", "recorded"), "lab/real"
    for piped in ("", "y\n"):
        with pytest.raises(MMGaitError, match="--confirm-real-data"):
            command(*arguments, input=piped)
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdin", None)
        assert not hub_commands._ask("Well?")
    with monkeypatch.context() as patch:
        terminal = type("Terminal", (), {"isatty": lambda _: True})()
        patch.setattr(hub_commands, "sys", type("System", (), {"stdin": terminal}))
        with pytest.raises(MMGaitError, match="not confirmed"):
            command(*arguments, input="\n")
        assert not hub.repos
        assert "may not be redistributed" in command(*arguments, input="y\n")
    assert "Sent 0; 10 were there" in command(*arguments, "--confirm-real-data")


@pytest.mark.parametrize("before", [None, "private", "public"])
def test_the_gate_is_in_force_before_the_first_file(hub, copy, before):
    if before:
        hub.add("dataset", "lab/real", visibility=before)
    push_dataset(copy("dataset", "recorded"), "lab/real", visibility="gated", confirm_real_data=True)
    repo = hub.repos["dataset", "lab/real"]
    assert {gate for _, _, gate in hub.uploads} == {"manual"}
    assert (repo.visibility, repo.gated) == ("public", "manual")


def test_a_gate_that_does_not_hold_stops_the_push(hub, copy):
    data = copy("dataset", "recorded")
    hub.after = lambda action, repo: setattr(repo, "gated", False)
    with pytest.raises(MMGaitError, match="manual approval, but the Hub says that it is private"):
        push_dataset(data, "lab/real", visibility="gated", confirm_real_data=True)
    assert not hub.uploads
    hub.after = lambda action, repo: action == "commit" and setattr(repo, "visibility", "public")
    with pytest.raises(MMGaitError, match="should be private"):
        push_dataset(data, "lab/real", confirm_real_data=True)
    assert [visibility for _, visibility, _ in hub.uploads] == ["private"] * 2


@pytest.mark.parametrize(
    ("asked", "settings"),
    [
        ("private", {"visibility": "public"}),
        ("private", {"visibility": "public", "gated": "manual"}),
        ("gated", {"visibility": "public", "gated": "auto"}),
        ("public", {"visibility": "private"}),
        ("public", {"visibility": "public", "gated": "manual"}),
    ],
)
def test_a_repository_with_another_audience_is_left_alone(hub, copy, asked, settings):
    repo = hub.add("dataset", "lab/walks", **settings)
    with pytest.raises(MMGaitError, match="exists and is"):
        push_dataset(copy("dataset"), "lab/walks", visibility=asked, overwrite=True)
    assert not hub.uploads
    assert settings.items() <= vars(repo).items()


def test_an_interrupted_push_resumes_and_the_manifest_comes_last(hub, copy):
    data = copy("dataset")
    hub.after = lambda action, repo: setattr(hub, "is_down", len(hub.uploads) == 4)
    with pytest.raises(MMGaitError, match=r"no connection.*same command resumes"):
        push_dataset(data, "lab/walks")
    hub.after, hub.is_down = lambda action, repo: None, False
    with pytest.raises(MMGaitError, match="not a finished dataset"):
        read_manifest("lab/walks")
    assert len(push_dataset(data, "lab/walks").changes.send) == 6
    assert len(hub.uploads) == 10
    assert read_manifest("lab/walks") == read_manifest(data)


def test_another_dataset_is_replaced_only_when_asked_and_others_files_stay(hub, copy, people):
    push_dataset(people, "lab/walks")
    repo = hub.repos["dataset", "lab/walks"]
    theirs = {"paper.pdf": b"1", f"{read_manifest(people).data_folder}/notes.txt": b"2"}
    before = repo.commit(repo.files | theirs)
    data = copy("dataset")
    with pytest.raises(MMGaitError, match=r"holds another dataset.*--overwrite"):
        push_dataset(data, "lab/walks")
    assert repo.refs["main"] == before
    push_dataset(data, "lab/walks", overwrite=True)
    assert theirs.items() <= repo.files.items()
    assert len(repo.files) == 1 + 10 + 2
    for files in list(repo.commits.values())[list(repo.commits).index(before) :]:
        digest = json.loads(files["manifest.json"])["digest"]
        assert f"data-{digest}/pose2d/test-00000.parquet" in files


def test_another_model_an_edited_card_or_a_strangers_files_are_not_replaced_unasked(hub, copy):
    run = copy("run")
    push_model(run, "lab/net")
    repo = hub.repos["model", "lab/net"]
    pushed = repo.files
    assert not push_model(run, "lab/net").changes.send
    weights = pushed["model.safetensors"]
    others = {"model.safetensors": weights[:-1] + bytes([weights[-1] ^ 1])}, {"README.md": b"Edited on the Hub"}
    for files in (*(pushed | other for other in others), {"pytorch_model.bin": b"theirs"}):
        repo.commit(files)
        with pytest.raises(MMGaitError, match="holds another model"):
            push_model(run, "lab/net")
    repo.commit(pushed | {"model.safetensors.index.json": b"{}", "model-00001-of-00002.safetensors": b"", "a.txt": b""})
    push_model(copy("models/gaitset"), "lab/net", overwrite=True, confirm_real_data=True)
    assert set(repo.files) == {".gitattributes", "a.txt", *MODEL_FILES, *SHIMS}
    assert load_model("lab/net")[0].config.model_type == "gaitset"


def test_files_that_the_hub_drops_are_noticed_before_the_manifest_goes(hub, copy):
    repo = hub.add("dataset", "lab/walks", {".gitignore": b"train-00000.parquet"})
    with pytest.raises(MMGaitError, match="did not take"):
        push_dataset(copy("dataset"), "lab/walks", overwrite=True)
    assert "manifest.json" not in repo.files


def link(path):
    path.symlink_to(shutil.move(path, path.parents[1] / "elsewhere"))


def resave(path, template="{}", **options):
    path.write_text(template.format(path.read_text()), **options)


def shard(data):
    return next(data.glob("data-*/pose2d/test-00000.parquet"))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("dataset", lambda data: link(shard(data)), "Links are never pushed"),
        ("dataset", lambda data: link(shard(data).parent), "Links are never pushed"),
        ("dataset", lambda data: shard(data).unlink(), "hold 0 walks"),
        ("dataset", lambda data: shutil.copy(shard(data), shard(data).with_stem("test-00001")), "hold 2 walks"),
        ("dataset", lambda data: shard(data).write_bytes(shard(data).read_bytes()[:-9]), "is damaged"),
        ("dataset", lambda data: (data / "manifest.json").unlink(), "not a finished dataset"),
        ("dataset", lambda data: (data / "README.md").write_text("# Mine"), "lost the `configs`"),
        ("dataset", lambda data: resave(data / "README.md", "# Mine\n{}"), "lost the `configs`"),
        ("dataset", lambda data: resave(data / "README.md", "---\na: [\n{}"), "metadata .* is not valid"),
        ("dataset", lambda data: resave(data / "README.md", encoding="utf-16"), "Save it as UTF-8"),
        ("run", lambda run: (run / "config.json").write_text("[]"), "is damaged: config.json"),
        ("run", lambda run: link(run / "model.safetensors"), "Links are never pushed"),
        ("run", lambda run: link(run / "README.md"), "Links are never pushed"),
        ("run", lambda run: (run / "config.json").unlink(), "not a finished model"),
        ("run", lambda run: (run / "model.safetensors").unlink(), "has no model.safetensors"),
        ("run", lambda run: (run / "recipe.yaml").write_text(f"base: {run}/mine.yaml"), "recipe.yaml .* local path"),
        ("run", lambda run: (run / "README.md").write_text("\nOn `/home/ada/mmgait`."), "README.md .* under /home/ada"),
    ],
)
def test_a_spoilt_folder_is_refused_before_a_repository_is_made(hub, copy, name, spoil, message):
    spoil(folder := copy(name))
    with pytest.raises(MMGaitError, match=message):
        (push_dataset if name == "dataset" else push_model)(folder, "lab/spoilt")
    assert not hub.repos


@pytest.mark.parametrize(
    "text",
    [
        "**/home/ada/mmgait**",
        "gpu1:/scratch/ada",
        "<file:///Users/ada/walks>",
        "/mnt/nas/mmgait",
        "C:\\Users\\ada\\walks",
        "D:/study/ada",
    ],
)
def test_another_computers_paths_are_refused_as_typed_in_a_card_and_in_json(text):
    for written in (text, markdown_text(text), json.dumps(text)):
        with pytest.raises(MMGaitError, match="local path"):
            without_local_paths(written, Path("README.md"))


def test_links_and_made_up_paths_are_no_local_paths():
    text = "https://lab.example/home/ada, [walks](/datasets/lab/walks), /path/to/data, ~/mmgait/test, NM/BG/CL"
    assert without_local_paths(text, Path("README.md")) == text


def test_a_card_saved_by_notepad_is_pushed_like_the_original(hub, copy):
    push_dataset(data := copy("dataset"), "lab/walks")
    resave(data / "README.md", encoding="utf-8-sig", newline="\r\n")
    assert not push_dataset(data, "lab/walks").changes.send


def test_prepared_recordings_leave_without_paths_or_the_names_of_skipped_people(hub, command, tmp_path):
    for person in ("0001", "0002", "Withdrew"):
        (walk := tmp_path / "release" / person / "NM-01" / "000").mkdir(parents=True)
        (walk / "rgb_sils.pkl").write_bytes(
            pickle.dumps(np.random.default_rng(list(person.encode())).integers(256, size=(8, 64, 64), dtype=np.uint8))
        )
    (tmp_path / "release/partition.json").write_text('{"TRAIN_SET": ["0001"], "TEST_SET": ["0002"]}')
    source = '=1+1 <img src="x"> [study](https://lab.example) | `a`'
    assert "Withdrew" in command("prepare", tmp_path / "release", "walks", "--source", source, "--workers", 1)
    with pytest.raises(MMGaitError, match="not confirmed"):
        command("push", "dataset", "walks", "lab/walks")
    command("push", "dataset", "walks", "lab/walks", "--gated", "--confirm-real-data")
    files = hub.repos["dataset", "lab/walks"].files
    assert not any(b"Withdrew" in content or bytes(tmp_path) in content for content in files.values())
    card = RepoCard(files["README.md"].decode())
    assert card.data["extra_gated_prompt"]
    assert escapeHtml(source) in MarkdownIt("js-default", {"html": True}).render(card.text)


def test_overwrite_mends_a_shard_that_was_damaged_when_it_was_pushed(hub, copy):
    push_dataset(data := copy("dataset"), "lab/walks")
    repo, name = hub.repos["dataset", "lab/walks"], shard(data).relative_to(data).as_posix()
    repo.commit(repo.files | {name: repo.files[name][::-1]})
    assert push_dataset(data, "lab/walks", overwrite=True).changes.send == [name]
    assert repo.files[name] == shard(data).read_bytes()


def test_transformers_own_push_does_not_reach_an_open_repository_unasked(hub, copy):
    model = load_model(copy("run", "recorded"))[0]
    repo = hub.add("model", "lab/open", visibility="public")
    with pytest.raises(MMGaitError, match="not private"):
        model.push_to_hub("lab/open")
    with pytest.raises(MMGaitError, match="not private"):
        model.save_pretrained("saved", push_to_hub=True, repo_id="lab/open")
    assert not hub.uploads
    model.push_to_hub("lab/new")
    assert {visibility for _, visibility, _ in hub.uploads} == {"private"}
    model.push_to_hub("lab/open", private=False)
    assert "model.safetensors" in repo.files


def test_every_way_to_the_hub_carries_the_training_walks(hub, copy):
    model = load_model(copy("run"))[0]
    model.training_walks = TrainingWalks(np.array([3, 2**63 + 1], np.uint64))
    model.save_pretrained("saved", push_to_hub=True, repo_id="lab/saved")
    model.push_to_hub("lab/pushed")
    push_model("saved", "lab/ours")
    for repo in ("lab/saved", "lab/pushed", "lab/ours"):
        for loaded in (AutoModel.from_pretrained(repo), load_model(f"{repo}@main")[0]):
            assert loaded.training_walks.fingerprints.tolist() == [3, 2**63 + 1]
    push_model(copy("run"), "lab/ours", overwrite=True)
    assert FINGERPRINTS_NAME not in hub.repos["model", "lab/ours"].files


def test_a_folder_in_use_is_refused(hub, copy):
    run = copy("run")
    with FileLock(run / ".lock"), pytest.raises(MMGaitError, match="running job"):
        push_model(run, "lab/net")


def test_each_obstacle_has_its_own_message(hub, copy, monkeypatch):
    data = copy("dataset")
    for repo in ("walks", "lab/my walks", "a/b/c", "lab/walks@main", "https://huggingface.co/lab/walks"):
        with pytest.raises(MMGaitError, match="Write owner/name"):
            push_dataset(data, repo, dry_run=True)
    for token, message in (
        ("", "needs a Hugging Face token"),
        ("hf_old", "not accept your token"),
        (READER, "write access"),
    ):
        with monkeypatch.context() as patch, pytest.raises(MMGaitError, match=message):
            patch.setenv("HF_TOKEN", token)
            push_dataset(data, "lab/walks")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(MMGaitError, match="HF_HUB_OFFLINE is set"):
        push_dataset(data, "lab/walks")
    assert not hub.repos


def test_an_id_is_copied_under_the_same_rules(hub, copy):
    push_dataset(copy("dataset", "recorded"), "lab/real", confirm_real_data=True)
    push_model(copy("run"), "lab/net")
    listed = push_dataset("lab/real", "team/real", dry_run=True).files
    assert "model.safetensors" in push_model("lab/net", "team/net", dry_run=True).files
    with pytest.raises(MMGaitError, match="wholly simulated"):
        push_dataset("lab/real", "team/real", visibility="public", confirm_real_data=True)
    with pytest.raises(MMGaitError, match="not confirmed"):
        push_dataset("lab/real", "team/real")
    assert len(hub.repos) == 2
    assert not any(name.endswith(".parquet") for name in hub.downloads)
    push_dataset("lab/real", "team/real", confirm_real_data=True)
    push_model("lab/net", "team/net", visibility="public")
    assert hub.repos["model", "team/net"].visibility == "public"
    for kind, name in (("dataset", "real"), ("model", "net")):
        original, copied = (hub.repos[kind, f"{owner}/{name}"].files for owner in ("lab", "team"))
        assert copied == original | {"README.md": original["README.md"].replace(b'"lab/', b'"team/')}
    sent = hub.repos["dataset", "team/real"].files
    assert listed == {name: len(content) for name, content in sent.items() if name != ".gitattributes"}
