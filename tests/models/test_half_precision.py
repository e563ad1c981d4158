import copy

import pytest
import torch

from mmgait_hf.models.registry import MODELS, get_family
from mmgait_hf.training.catalog import load_recipe
from model_zoo import assert_same_embeddings, embed, walks_for

TOLERANCES = {torch.float16: 0.03, torch.bfloat16: 0.1}


def untrained(recipe):
    """Its BatchNorms do not normalise yet, so activations are as large as pixel coordinates make them."""
    torch.manual_seed(0)
    config = load_recipe(recipe).build_config(num_classes=2)
    return get_family(config.model_type)(config).eval()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("family", MODELS)
def test_an_untrained_model_embeds_as_in_float32(family, dtype):
    model = untrained(f"{family}-tiny")
    walks, outputs = walks_for(model.config, [3, 4]), model.config.outputs[-1:]
    got = embed(copy.deepcopy(model).to(dtype), walks, outputs)
    assert_same_embeddings(got, embed(model, walks, outputs), TOLERANCES[dtype])


@pytest.mark.parametrize("recipe", ["gaittr", "gpgait-pose2d", "gpgaitpp-pose2d"])
def test_attention_between_joints_does_not_overflow(recipe):
    model = untrained(recipe).half()
    assert embed(model, walks_for(model.config, [5, 7]))["pose2d"].isfinite().all()


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("family", MODELS)
def test_the_loss_is_that_of_float32(family, dtype):
    model = untrained(f"{family}-tiny").train()
    inputs = model.config.make_processor()(**walks_for(model.config, [3] * 4))
    with torch.no_grad():
        got, want = (copy.deepcopy(model).to(to)(**inputs, labels=[0, 0, 1, 1]).loss for to in (dtype, torch.float32))
    assert got.item() == pytest.approx(want.item(), rel=TOLERANCES[dtype])
