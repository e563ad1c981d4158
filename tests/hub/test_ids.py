import json
import pickle
from pathlib import Path

import datasets
import numpy as np
import pytest
from huggingface_hub import constants, snapshot_download
from transformers import AutoModel

from mmgait_hf import Gallery, MMGaitError, load_model
from mmgait_hf.data.format import read_manifest
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.hub import snapshots
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk
from mmgait_hf.models.loading import model_name
from mmgait_hf.models.registry import get_family
from mmgait_hf.models.saving import save_model
from mmgait_hf.publishing import push_dataset, push_model
from mmgait_hf.training.catalog import load_recipe
from mock_hub import READER


def new_process(hub):
    snapshots._pins.clear()
    hub.requests.clear()
    hub.downloads.clear()


def test_the_commands_take_ids(hub, people, command):
    command("push", "dataset", people, "lab/walks")
    train = "train", "--recipe", "gaitbase-tiny", "--max-steps", 1
    command(*train, "--data", "lab/walks", "--output", "lab/first")
    assert {Path(file).name for file in hub.downloads} == {"manifest.json", "train-00000.parquet"}
    command("push", "model", "lab/first", "lab/net")
    repo = hub.repos["model", "lab/net"]
    repo.refs["v1"] = repo.refs["main"]
    new_process(hub)
    command(*train, "--data", "lab/walks", "--output", "second", "--init-from", "lab/net@v1")

    for model, data, name in (("lab/net", "lab/walks@main", "hub"), ("lab/first", people, "local")):
        command("evaluate", model, "--data", data, "--json", f"{name}.json")
    there, here = (json.loads(Path(f"{name}.json").read_bytes())["results"] for name in ("hub", "local"))
    assert there == here
    assert "lab/net" in command("compare", "hub.json", "local.json")
    assert "+0.0 to +0.0" in command("compare", "lab/net", "lab/first", "--data", "lab/walks")
    with pytest.raises(MMGaitError, match="hf download"):
        command("card", "lab/net", "--results", "hub.json")
    snapshot_download("lab/net", local_dir="fetched")
    command("card", "fetched", "--results", "hub.json")
    assert push_model("fetched", "lab/net", overwrite=True).changes.send == ["README.md"]
    assert "Wrote" in command("embed", "lab/net", "--data", "lab/walks", "--output", "rows.safetensors")

    command("enroll", "study.safetensors", "--model", "lab/net", "--data", "lab/walks", "--subjects", "0009,0010")
    assert f"lab/net@{repo.refs['main']}" in command("gallery", "study.safetensors")
    push_model("demo", "lab/net", overwrite=True)  # the gallery stays with the commit that made it
    new_process(hub)
    calibrate = "calibrate", "study.safetensors", "--data", "lab/walks", "--false-accept-rate", 0.5
    with pytest.raises(MMGaitError, match="training data has 8 of the people"):
        command(*calibrate, "--split", "train")
    command(*calibrate)
    store = GaitStore("lab/walks", "test", ["rgb_sils"])
    np.save("rgb_sils.npy", store.read("rgb_sils", store.walks[0]))
    answer = json.loads(command("identify", "study.safetensors", "rgb_sils.npy", "--json"))
    assert answer["candidates"][0]["name"] == "0009"
    assert (
        json.loads(command("identify", "study.safetensors", "rgb_sils.npy", "--json", "--model", "lab/net@v1"))
        == answer
    )


def test_a_model_fine_tuned_from_real_people_stays_real(hub, people, command):
    train = "train", "--recipe", "gaitbase-tiny", "--max-steps", 1, "--data", people
    save_model(get_family("gaitbase")(load_recipe("gaitbase-tiny").build_config()), Path("donor"), "No data is named.")
    push_model("donor", "lab/donor", confirm_real_data=True)
    command(*train, "--init-from", "lab/donor", "--output", "tuned")
    for folder in ("tuned", "tuned/checkpoints/step-1"):
        with pytest.raises(MMGaitError, match="wholly simulated"):
            push_model(folder, "lab/net", visibility="public", confirm_real_data=True)


def test_a_path_that_is_spelt_as_one_is_sent_nowhere_by_any_command(hub, copy, command):
    Gallery(*load_model(run := copy("run"))).save("study.safetensors")
    for arguments in (
        ("embed", run, "--output", "rows.safetensors"),
        ("enroll", "study.safetensors"),
        ("calibrate", "study.safetensors"),
        ("demo", "--model", run),
        ("evaluate", run),
        ("compare", run, "gei"),
        ("train", "--recipe", "gaitbase-tiny", "--output", "net"),
        ("reproduce", "table-3", "--output", "paper"),
    ):
        with pytest.raises(MMGaitError, match="There is no dataset folder"):
            command(*arguments, "--data", "./patients/ada")
    assert not hub.requests


def test_a_model_that_is_not_ours_is_refused_before_its_weights_are_downloaded(hub, copy):
    hub.add("model", "lab/text", {"config.json": b'{"model_type": "bert"}', "model.safetensors": b"large"})
    with pytest.raises(MMGaitError, match="'bert'"):
        load_model("lab/text")
    assert hub.downloads == ["config.json"]
    with pytest.raises(MMGaitError, match=r"(?s)data_source.*kind.*'synthetic'"):
        load_model(copy("run", "synthetic"))


def test_a_store_downloads_its_split_and_streams_only_and_equals_the_folder(hub, copy):
    push_dataset(data := copy("dataset"), "lab/walks")
    streams = ["radar_pcd", "pose2d"]
    there, here = GaitStore(Path("lab/walks"), "test", streams), GaitStore(data, "test", streams)
    shards = [read_manifest(data).shard_pattern(name, "test").replace("*", "00000") for name in streams]
    assert sorted(hub.downloads) == sorted(["manifest.json", *shards])
    new_process(hub)
    in_a_worker = pickle.loads(pickle.dumps(there))
    assert not hub.requests
    for store in (there, in_a_worker):
        assert (store.walks, store.source) == (here.walks, here.source)
        for name in streams:
            np.testing.assert_equal(store.read(name, here.walks[0]), here.read(name, here.walks[0]))


def test_editing_a_card_fills_no_cache_again(hub, copy):
    push_dataset(copy("dataset"), "lab/walks")
    GaitStore("lab/walks", "test", ["pose2d"])
    filled = set(Path(datasets.config.HF_DATASETS_CACHE).rglob("*.arrow"))
    repo = hub.repos["dataset", "lab/walks"]
    repo.commit(repo.files | {"README.md": b"Edited"})
    new_process(hub)
    assert GaitStore("lab/walks", "test", ["pose2d"]).folder.name == repo.refs["main"]
    assert not hub.downloads
    assert set(Path(datasets.config.HF_DATASETS_CACHE).rglob("*.arrow")) == filled


def test_a_flipped_bit_is_noticed_in_a_folder_and_on_the_hub(hub):
    pixels = np.random.default_rng(0).integers(256, size=(4, 64, 64), dtype=np.uint8)
    walks, source = {"test": [Walk("1", "a", "0")]}, DataSource(kind="simulated", description="noise")
    write_dataset(Path("noise"), walks, lambda walk: {"rgb_sils": pixels}, source=source, fingerprint="1", workers=1)
    (shard,) = Path("noise").rglob("*.parquet")
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.write_bytes(content)
    push_dataset("noise", "lab/noise")
    for name in ("noise", "lab/noise"):
        with pytest.raises(MMGaitError, match=f"files of {name}.* are damaged or incomplete"):
            GaitStore(name, "test")


def test_one_process_stays_with_one_commit(hub, copy, people):
    push_dataset(data := copy("dataset"), "lab/walks")
    push_dataset(people, "lab/other")
    repo = hub.repos["dataset", "lab/walks"]
    first = repo.refs["main"]
    assert read_manifest("lab/walks") == read_manifest(data)
    repo.commit(hub.repos["dataset", "lab/other"].files)
    assert GaitStore("lab/walks", "train", ["pose2d"]).walks == GaitStore(data, "train", ["pose2d"]).walks
    new_process(hub)
    assert read_manifest("lab/walks") == read_manifest(people)
    assert read_manifest(f"lab/walks@{first}") == read_manifest(data)


@pytest.mark.parametrize("cut", ["network", "offline mode"])
def test_the_cache_serves_without_the_hub(hub, copy, monkeypatch, cut):
    push_dataset(copy("dataset"), "lab/walks")
    push_model(copy("run"), "lab/net")
    walks, name = GaitStore("lab/walks", "test", ["pose2d"]).walks, load_model("lab/net")[0].name_or_path
    new_process(hub)
    monkeypatch.setattr(*((hub, "is_down") if cut == "network" else (constants, "HF_HUB_OFFLINE")), True)
    assert GaitStore("lab/walks", "test", ["pose2d"]).walks == walks
    assert load_model("lab/net")[0].name_or_path == name
    reason = "no connection" if cut == "network" else "HF_HUB_OFFLINE is set"
    with pytest.raises(MMGaitError, match=f"cache lacks files.*heatmap/test.*{reason}"):
        GaitStore("lab/walks", "test", ["heatmap"])
    hub.requests.clear()
    with pytest.raises(MMGaitError, match=f"(?s)no model folder.*Hub id.*not in the cache.*{reason}"):
        load_model("lab/other")
    assert len(hub.requests) <= 1


def test_a_folder_wins_and_what_looks_like_a_path_is_sent_nowhere(hub, copy):
    for repo in ("lab/net", "lab/other", "runs/omnigait"):
        push_model(copy("run"), repo)
    Path("lab").mkdir()
    copy("models/gaitset").rename("lab/net")
    hub.requests.clear()
    assert load_model("lab/net")[0].config.model_type == "gaitset"
    for name in ("runs/omnigait", "lab/other", "./team/net", "net", "a/b/c", "/team/net", "team/my net", "a/b@../c"):
        with pytest.raises(MMGaitError, match=r"There is no model folder.*mmgait train.*Hub"):
            load_model(name)
    assert not hub.requests
    assert load_model("lab/net@main")[0].config.model_type == "gaitbase"


def test_each_refusal_has_its_own_message(hub, copy, monkeypatch):
    push_dataset(copy("dataset"), "lab/private")
    push_dataset(copy("dataset"), "lab/gated", visibility="gated")
    hub.add("dataset", "lab/prose", {"README.md": b"Not gait"}, visibility="public")
    for token, name, message in (
        (READER, "lab/typo", "no such repository.*Check the name"),
        ("", "lab/private", "or it is private. Log in"),
        (READER, "lab/gated", "gated: ask for access"),
        (READER, "lab/gated@v9", "no such branch, tag or commit"),
        (READER, "lab/prose", "has no manifest.json"),
    ):
        monkeypatch.setenv("HF_TOKEN", token)
        with pytest.raises(MMGaitError, match=message):
            read_manifest(name)


def test_a_repository_cannot_make_us_fetch_code_or_other_models(hub, copy):
    push_model(run := copy("run"), "lab/net")
    repo = hub.repos["model", "lab/net"]
    steering = {
        "config.json": {"attn_implementation": "lab/kernel", "transformers_weights": "adapter_model.bin"},
        "processor_config.json": {
            "audio_tokenizer": {"audio_tokenizer_class": "AutoModel", "audio_tokenizer_name_or_path": "lab/more"}
        },
    }
    settings = {name: json.dumps(json.loads(repo.files[name]) | keys).encode() for name, keys in steering.items()}
    repo.commit(repo.files | settings | {"modeling_mmgait.py": b"raise SystemExit", "adapter_model.bin": b"pickle"})
    assert load_model("lab/net")[0].config.settings() == load_model(run)[0].config.settings()
    assert sorted(hub.downloads) == ["config.json", "model.safetensors", "processor_config.json"]
    assert all("/lab/net" in path for path in hub.requests if path.count("/") > 3)


def test_a_gallery_finds_its_model_by_id_from_anywhere(hub, copy, monkeypatch, tmp_path):
    push_model(copy("run"), "lab/net")
    assert model_name(AutoModel.from_pretrained("lab/net")) == "lab/net"
    model, processor = load_model("lab/net")
    Gallery(model, processor).save(tmp_path / "study.safetensors")
    new_process(hub)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "another computer"))
    assert Gallery.load("study.safetensors").model.name_or_path == model.name_or_path
