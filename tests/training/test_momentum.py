"""Fused SGD must compute what plain SGD does, whenever a parameter's first update comes."""

import pytest
import torch
from safetensors.torch import load_file

from mmgait_hf.ranks import own_accelerator
from mmgait_hf.training import trainer
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.loop import train
from mmgait_hf.training.optimization import OptimizerSettings, start_momentum
from mmgait_hf.training.setup import initial_model
from small_runs import small


def test_a_first_step_that_the_scaler_skips_leaves_no_garbage(monkeypatch):
    monkeypatch.setattr(torch, "empty_like", lambda like: torch.full_like(like, torch.nan))
    weight = torch.nn.Parameter(torch.ones(5))
    optimizer, scaler = OptimizerSettings(lr=0.1).build([weight]), torch.amp.GradScaler("cpu")
    start_momentum(optimizer)
    for gradient in (torch.inf, 2.0):
        optimizer.zero_grad()
        scaler.scale((weight * gradient).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    torch.testing.assert_close(weight.data, torch.full((5,), 0.8))


@pytest.mark.parametrize(("scale", "kept"), [(2.0**15, 0), (2.0**16, 7)])
def test_a_checkpoints_momentum_counts_only_if_a_step_was_made(scale, kept):
    recipe = small("optimizer.type=sgd")
    with own_accelerator() as accelerator:
        first, resumed = (trainer.Trainer(accelerator, initial_model(recipe, None, print), recipe) for _ in range(2))
        state = first.state_dict() | {"scaler": {"scale": scale}}
        state["schedule"]["last_epoch"] = 1
        for entry in state["optimizer"]["state"].values():
            entry["momentum_buffer"].fill_(7)
        resumed.load_state_dict(state)
        assert all(
            (resumed.optimizer.state[one]["momentum_buffer"] == kept).all() for one in resumed.model.parameters()
        )


def test_stems_that_first_train_later_also_after_a_resume(people, tmp_path, monkeypatch):
    settings = ["steps=5", "batch.people=2", "model.streams=[rgb_sils, depth, ir, event]", "model.anchor=null"]
    recipe = load_recipe("omnigait-tiny", [*settings, "optimizer.type=sgd", "outputs={always: [rgb_sils], others: 1}"])
    assert len({recipe.draw_outputs(recipe.build_config(), step)[1] for step in range(1, 6)}) > 1
    train(recipe, people, tmp_path / "whole")

    with monkeypatch.context() as patch:  # as in 0.2.0, whose checkpoints have momentum only for what has trained
        patch.setattr(trainer, "start_momentum", lambda _: None)
        train(recipe, people, tmp_path / "parts", max_steps=1)
    train(recipe, people, tmp_path / "parts")

    def plain(_, parameters):
        return torch.optim.SGD(parameters, recipe.optimizer.lr, 0.9, foreach=False)

    monkeypatch.setattr(OptimizerSettings, "build", plain)
    monkeypatch.setattr(trainer, "start_momentum", lambda _: None)
    train(recipe, people, tmp_path / "plain")
    whole, parts, want = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "parts", "plain"))
    torch.testing.assert_close(parts, whole, rtol=0, atol=0)
    torch.testing.assert_close(whole, want, rtol=1e-3, atol=1e-4)
