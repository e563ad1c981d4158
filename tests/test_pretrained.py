"""The packaged omnigait-sim: what it recognises, where it is the default, and fine-tuning it."""

import pickle

import numpy as np
import pytest
import torch
from transformers import pipeline
from typer.testing import CliRunner

from mmgait_cli import app
from mmgait_hf import STREAMS, Gallery, load_model
from mmgait_hf.modalities import Walk
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.loading import PACKAGED_MODELS, model_name
from mmgait_hf.retrieval.walk_files import pick_outputs
from mmgait_hf.simulation import Simulator, simulate
from mmgait_hf.training.catalog import fine_tuning_recipe, load_recipe
from mmgait_hf.training.loop import train
from mmgait_hf.training.setup import SET_BY_DATA

PEOPLE = 16


@pytest.fixture(scope="module")
def packaged():
    return load_model("omnigait-sim")


@pytest.fixture(scope="module")
def walks():
    """Each person from two directions."""
    simulator, names = Simulator(seed=3), (("NM-01", "072"), ("NM-02", "144"))
    return [[simulator.clip(Walk(str(person), *name), frames=12) for person in range(PEOPLE)] for name in names]


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_it_is_small_and_simulated_and_its_recipe_builds_it(packaged):
    model = packaged[0]
    assert sum(file.stat().st_size for file in PACKAGED_MODELS["omnigait-sim"].iterdir()) < 25e6
    assert model.config.streams == list(STREAMS)
    assert model.dtype == torch.float32
    assert not model.config.trained_on.may_be_real
    stored, built = model.config.settings(), load_recipe("omnigait-sim").build_config().settings()
    assert {key for key in stored if stored[key] != built[key]} <= {*SET_BY_DATA, "conventions", "keep_joint_order"}


def test_the_packaged_weights_keep_the_digests_that_galleries_hold():
    digests = {name: model_digest(*load_model(name))[:12] for name in PACKAGED_MODELS}
    assert digests == {"omnigait-sim": "51125d4a18fb", "demo": "082a8eda59a6"}


def test_it_recognises_new_people_in_every_stream_and_across_sensors(packaged, walks):
    model, processor = packaged
    outputs = [*STREAMS, "+".join(STREAMS)]
    with torch.no_grad():
        gallery, probes = (
            model(**processor.pack_stored({name: [walk[name] for walk in side] for name in STREAMS}), outputs=outputs)
            for side in walks
        )

    def rank1(probe, enrolled):
        nearest = (probes.embeddings[probe][:, 0] @ gallery.embeddings[enrolled][:, 0].T).argmax(1)
        return np.mean(nearest.numpy() == np.arange(PEOPLE))

    # Chance is 1 in 16.
    assert not {name: score for name in STREAMS if (score := rank1(name, name)) < (0.3 if "radar" in name else 0.7)}
    assert rank1("lidar_pcd", "rgb_sils") >= 0.5
    assert rank1(outputs[-1], outputs[-1]) == 1


def test_it_is_the_default_of_a_new_gallery_and_of_the_pipeline(packaged, walks, tmp_path):
    for name, walk in (("Ada", walks[0][0]), ("Ben", walks[0][1]), ("query", walks[1][1])):
        (tmp_path / name).mkdir()
        for stream in ("rgb", "rgb_sils", "pose2d", "pose3d", "heatmap"):
            (tmp_path / name / f"{stream}.pkl").write_bytes(pickle.dumps(walk[stream]))
    study = tmp_path / "study.safetensors"
    for name in ("Ada", "Ben"):
        command("enroll", study, name, tmp_path / name)
    answer = command("identify", study, tmp_path / "query")
    assert answer.index("Ben") < answer.index("Ada")
    assert model_name(Gallery.load(study).model) == model_name(load_model()[0]) == "omnigait-sim"

    ((output, embedding),) = pipeline("gait-embedding")(tmp_path / "query").items()
    assert set(output.split("+")) == set(packaged[0].config.default_streams)
    assert Gallery.load(study).identify_embedding(embedding, output)[0].name == "Ben"


def test_the_default_output_fuses_the_preferred_streams_that_a_source_has():
    config = load_recipe("omnigait-sim").build_config(default_streams=["rgb_sils", "pose2d"])
    assert pick_outputs(config, ["rgb", "pose2d", "rgb_sils"], (), "") == ["rgb_sils+pose2d"]
    assert pick_outputs(config, ["rgb", "pose2d"], (), "") == ["pose2d"]
    assert pick_outputs(config, ["depth", "ir_sils"], (), "") == ["ir_sils"]
    assert pick_outputs(config, ["rgb", "pose2d", "rgb_sils"], ["rgb"], "") == ["rgb"]


@pytest.mark.parametrize("streams", [["pose3d"], ["ir_sils", "radar_pcd"]])
def test_it_is_fine_tuned_on_a_few_people_and_any_streams(packaged, streams, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate("study", subjects=3, train_subjects=3, modalities=streams, views=2, frames=8, workers=1)
    command("train", "--init-from", "omnigait-sim", "--data", "study", "--max-steps", 1)
    tuned, donor = load_model("runs/omnigait-sim-study")[0], packaged[0]
    assert tuned.config.streams == streams
    assert tuned.config.ancestors == [donor.config.data_source]
    assert 0 < (tuned.projection.weight - donor.projection.weight).abs().max() < 1e-3
    if len(streams) > 1:
        trusts = donor.fusion.trust[[donor.config.streams.index(name) for name in streams]]
        torch.testing.assert_close(tuned.fusion.trust, trusts, atol=1e-3, rtol=0)
    assert fine_tuning_recipe("runs/omnigait-sim-study").build_config().streams == streams


def test_another_family_is_fine_tuned_by_its_own_recipe_without_the_published_faults(people, tmp_path):
    recipe = fine_tuning_recipe("demo", ["batch={walks: 2, frames: 2}"])
    assert not recipe.reference_faults()
    assert train(recipe, people, tmp_path, max_steps=1, init_from="demo").config.model_type == "omnigait"
