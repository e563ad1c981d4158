"""A model says that it knows no real people only while its weights are those that learnt from simulated ones."""

import json
import os
import pickle
import shutil
import stat
import sys
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModel

from mmgait_hf import GaitBaseConfig, MMGaitError, load_model
from mmgait_hf.evaluation.benchmark import evaluate_model
from mmgait_hf.interop.onnx.description import summarize
from mmgait_hf.interop.onnx.walk_model import WalkModel
from mmgait_hf.publishing import push_model
from mmgait_hf.training.loop import train
from model_zoo import embed, walks_for
from small_runs import small

RUN = Path(__file__).parents[1] / "stored" / "v1" / "run"
SIMULATED = {"kind": "simulated", "description": "parity inputs"}


def fine_tuned(model):
    inputs = model.config.make_processor()(**walks_for(model.config, [2] * 4))
    model.train()(**inputs, labels=[0, 0, 1, 1]).loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()
    return model.eval()


def saved_source(model, folder, **options):
    model.save_pretrained(folder, **options)
    return json.loads((folder / "config.json").read_bytes())["data_source"]


@pytest.mark.parametrize(
    "obtain",
    [
        lambda: AutoModel.from_pretrained(RUN),
        lambda: load_model(RUN)[0],
        lambda: deepcopy(load_model(RUN)[0]),
        lambda: pickle.loads(pickle.dumps(load_model(RUN)[0])),
        lambda: AutoModel.from_pretrained(RUN).double(),
        lambda: AutoModel.from_pretrained(RUN, dtype=torch.bfloat16).float(),
    ],
)
def test_using_a_model_keeps_its_label_and_training_it_does_not(obtain, tmp_path):
    model = obtain()
    embed(model, walks_for(model.config, [3]))
    assert saved_source(model, tmp_path) == SIMULATED
    push_model(tmp_path, "lab/net", visibility="public", dry_run=True)
    source = saved_source(fine_tuned(model), tmp_path)
    assert source["kind"] == "unknown"
    assert SIMULATED["description"] in source["description"]
    with pytest.raises(MMGaitError, match="wholly simulated"):
        push_model(tmp_path, "lab/net", visibility="public", dry_run=True)


def test_the_model_that_training_returns_is_watched_too(people, tmp_path):
    model = train(small("steps=1"), people, tmp_path / "run")
    assert saved_source(model, tmp_path / "same")["kind"] == "simulated"
    assert saved_source(fine_tuned(model), tmp_path / "tuned")["kind"] == "unknown"


def test_new_weights_do_not_inherit_the_label_with_the_config(tmp_path):
    original = AutoModel.from_pretrained(RUN)
    for config in (AutoConfig.from_pretrained(RUN), original.config):
        assert saved_source(AutoModel.from_config(config), tmp_path)["kind"] == "unknown"
    assert saved_source(original, tmp_path) == SIMULATED
    other_weights = fine_tuned(deepcopy(original)).state_dict()
    assert saved_source(original, tmp_path, state_dict=other_weights)["kind"] == "unknown"


@pytest.mark.parametrize("stated", [SIMULATED, {"kind": "recorded", "description": "our study"}])
def test_what_the_user_states_is_kept(stated, tmp_path):
    model = AutoModel.from_pretrained(RUN)
    model.config.data_source = dict(stated)
    assert saved_source(fine_tuned(model), tmp_path) == stated


@pytest.mark.parametrize(
    ("change", "kinds"), [(fine_tuned, ["recorded", "simulated"]), (lambda model: model, ["simulated"])]
)
def test_a_statement_adds_to_the_ancestry_of_trained_weights_and_corrects_that_of_others(change, kinds, tmp_path):
    model = AutoModel.from_pretrained(RUN)
    model.config.data_source = {"kind": "recorded", "description": "our study"}
    model.save_pretrained(tmp_path)
    model = AutoModel.from_pretrained(tmp_path)
    model.config.data_source = dict(SIMULATED)
    for _ in range(2):
        change(model).save_pretrained(tmp_path / "stated")
        assert [source.kind for source in load_model(tmp_path / "stated")[0].config.trained_on.root] == kinds


def test_other_weights_in_a_saved_folder_lose_the_label(tmp_path):
    model = AutoModel.from_pretrained(RUN)
    model.save_pretrained(tmp_path)
    assert not load_model(tmp_path)[0].config.trained_on.may_be_real
    save_file(fine_tuned(model).state_dict(), tmp_path / "model.safetensors", {"format": "pt"})
    assert AutoModel.from_pretrained(tmp_path).config.trained_on.may_be_real
    with pytest.raises(MMGaitError, match="wholly simulated"):
        push_model(tmp_path, "lab/net", visibility="public", dry_run=True)


@pytest.mark.parametrize(
    ("description", "kinds"),
    [
        ("12 walkers", ["simulated"]),
        ("a; fine-tuned from a model trained on simulated data: b", ["simulated"] * 2),
        (
            "a; fine-tuned from a model trained on simulated data: b"
            "; fine-tuned from a model trained on recorded data: c",
            ["recorded", "simulated", "simulated"],
        ),
        ("a; finetuned from a model trained on recorded data: b", ["unknown", "simulated"]),
        ("a, Fine Tuned from our study", ["unknown", "simulated"]),
    ],
)
def test_the_words_of_an_old_record_are_migrated_once(description, kinds, tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "old", ignore=shutil.ignore_patterns("checkpoints"))
    stored = json.loads((folder / "config.json").read_bytes())
    (folder / "config.json").write_text(json.dumps(stored | {"data_source": SIMULATED | {"description": description}}))
    for model in (AutoModel.from_pretrained(folder), load_model(folder)[0]):
        model.save_pretrained(tmp_path / "new")
        for config in (model.config, load_model(tmp_path / "new")[0].config):
            assert [source.kind for source in config.trained_on.root] == kinds


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["simulated", "recorded", "unknown"]),
            st.text() | st.just("x; fine-tuned from a model trained on recorded data: y"),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_only_the_kinds_decide_whether_people_may_be_real(datasets):
    *ancestors, latest = ({"kind": kind, "description": text} for kind, text in datasets)
    saved = json.loads(GaitBaseConfig(data_source=latest, ancestors=ancestors).to_json_string())
    ancestry = GaitBaseConfig.from_dict(saved).trained_on
    assert [(source.kind, source.description) for source in ancestry.root] == datasets
    assert ancestry.may_be_real == ancestry.summary.may_be_real == any(kind != "simulated" for kind, _ in datasets)
    assert saved["format_version"] > 1, "A reader of version 1 would overlook the ancestors"


@pytest.mark.skipif(sys.platform == "win32", reason="has no umask")
@pytest.mark.parametrize("umask", [0o022, 0o007, 0o077])
def test_every_file_of_a_run_follows_the_umask(umask, people, tmp_path):
    before = os.umask(umask)
    try:
        model = train(small("steps=1"), people, tmp_path / "run")
        model.save_pretrained(tmp_path / "shards", max_shard_size="2kB")
    finally:
        os.umask(before)
    files = [path for path in tmp_path.rglob("[!.]*") if path.is_file() and path.parent.name != "logs"]
    assert sum(path.suffix == ".safetensors" for path in files) > 6
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o666 & ~umask}


def test_reports_and_exports_do_not_call_changed_weights_simulated(people):
    for change, kind in ((lambda model: model, "simulated"), (fine_tuned, "unknown")):
        model, processor = load_model(RUN)
        assert ("then unknown" in summarize(WalkModel(change(model)))) == (kind == "unknown")
        assert evaluate_model(model, processor, people).trained_on.kind == kind


def test_a_model_that_is_partly_offloaded_keeps_its_label(tmp_path):
    places = {"stem": "cpu", "backbone": "cpu", "projection": "cpu", "neck": "disk"}
    model = AutoModel.from_pretrained(RUN, device_map=places, offload_folder=tmp_path / "offloaded")
    assert any(weights.is_meta for weights in model.parameters())
    assert saved_source(model, tmp_path) == SIMULATED
