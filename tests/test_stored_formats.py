"""What earlier releases stored must open, whole, in this one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mmgait_hf import load_model
from mmgait_hf.data.store import GaitStore
from mmgait_hf.training.loop import train
from model_zoo import assert_same_embeddings
from stored_inputs import stored_walks

VERSIONS = sorted(Path(__file__).with_name("stored").glob("v*"))
MODEL_FOLDERS = [folder for version in VERSIONS for folder in sorted(version.glob("models/*"))]


@pytest.mark.parametrize("folder", MODEL_FOLDERS, ids=lambda folder: "-".join(folder.parts[-3::2]))
def test_a_model_gives_the_same_embedding(folder):
    model, processor = load_model(folder)
    with torch.no_grad():
        got = model(**processor(**stored_walks(model.config.streams)), outputs=model.config.outputs[-1]).embeddings
    want = load_file(folder.parents[1] / "embeddings.safetensors")[folder.name]
    assert_same_embeddings(got, {model.config.outputs[-1]: want}, tolerance=1e-3)


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_a_dataset_has_the_same_rows(version):
    store = GaitStore(version / "dataset", "test")
    (walk,) = store.walks
    assert (str(walk), set(store.streams)) == ("0002/NM-01/090", {"rgb_sils", "heatmap", "pose2d", "radar_pcd"})
    for name, (want,) in stored_walks(store.streams, 2).items():
        assert np.array_equal(store.read(name, walk), want[:2])


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_a_run_resumes(version, tmp_path, capsys):
    run = shutil.copytree(version / "run", tmp_path / "run")
    train(run / "recipe.yaml", version / "dataset", run)
    assert "Resuming after step 1" in capsys.readouterr().out
    assert (run / "checkpoints" / "step-2").is_dir()
