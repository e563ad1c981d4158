"""What only a GPU can check."""

import copy

import pytest
import torch

from mmgait_hf.models.registry import MODELS
from mmgait_hf.training.batches import Batches
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.setup import fit_to_data, initial_model
from model_zoo import assert_same_embeddings, embed, tiny_model, walks_for

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("family", MODELS)
def test_embeddings_equal_the_cpus(family):
    model = tiny_model(family)
    walks = walks_for(model.config, [5, 12], stagger=2)
    inputs, on_gpu = model.config.make_processor()(**walks).to("cuda"), copy.deepcopy(model).cuda()
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        got = on_gpu(**inputs, outputs=model.config.outputs).embeddings
    assert_same_embeddings({name: rows.cpu() for name, rows in got.items()}, embed(model, walks), tolerance=1e-3)


@pytest.mark.parametrize("family", MODELS)
def test_a_mixed_precision_step_never_waits_for_the_gpu(people, family):
    augment = "augment={image: {perspective: 1, flip: 1, rotation: 1}, pose: {swap_sides: 0.5}, cloud: {scale: 1}}"
    recipe, sampler = fit_to_data(load_recipe(f"{family}-tiny", ["batch.people=4", augment]), people, print)
    model = initial_model(recipe, None, print).cuda().train()
    batches = Batches(sampler, model.config.make_processor(), recipe.augment).deliver(range(2), model.device)
    try:
        for mode in ("default", "error"):  # the first step may wait while libraries start
            torch.cuda.set_sync_debug_mode(mode)
            with torch.autocast("cuda"):
                loss = model(**next(batches)).loss
            loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("setting", ["mixed_precision=fp16", "mixed_precision=auto", "compile=true", "recompute=true"])
def test_training_runs(mmgait, people, tmp_path, setting):
    # A process of its own for each, because Accelerate fixes the precision for a process.
    options = "--recipe", "omnigait-tiny", "--data", people, "--output", tmp_path, "--max-steps", 3, "--set", setting
    assert mmgait("train", *options).returncode == 0
    assert (tmp_path / "model.safetensors").is_file()
