"""A model says that it knows no real people only while its weights are those that learnt from simulated ones."""

import json
import pickle
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModel

from mmgait_hf import MMGaitError, load_model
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
