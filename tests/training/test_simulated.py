"""Training on people who are simulated during the run, with Muon."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mmgait_hf import MMGaitError, load_model
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.loop import train
from mmgait_hf.training.muon import NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, Muon, orthogonalize
from mmgait_hf.training.optimization import TrapezoidSchedule
from mmgait_hf.training.packaging import package
from mmgait_hf.training.simulated import LANES, SimulatedSampler


def small(*overrides):
    cohorts = [f"simulation.cohorts.{name}={{pool: 16, frames: 4}}" for name in ("video", "all")]
    return load_recipe("omnigait-sim", ["steps=4", "batch.people=3", "model.frame_dim=16", *cohorts, *overrides])


def sampler(*overrides):
    recipe = small(*overrides)
    return SimulatedSampler(recipe.simulation, recipe.batch, recipe.seed)


def poses(samples):
    return [sample.clips["pose3d"].tobytes() for sample in samples]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated") / "run"
    train(small(), None, folder)
    return folder


def test_a_resumed_run_equals_an_unbroken_one(run, tmp_path):
    start = train(small(), None, tmp_path, max_steps=2).state_dict()
    train(small(), None, tmp_path)
    resumed, unbroken = (load_file(folder / "model.safetensors") for folder in (tmp_path, run))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)
    assert not torch.equal(start["projection.weight"], resumed["projection.weight"])


def test_the_packaged_copy_is_smaller_and_still_known_to_be_simulated(run, tmp_path):
    package(run, tmp_path / "half")
    whole, half = (load_model(folder)[0] for folder in (run, tmp_path / "half"))
    assert whole.config.trained_on.kind == half.config.trained_on.kind == "simulated"
    assert half.dtype == torch.float32
    torch.testing.assert_close(half.state_dict(), whole.state_dict(), atol=1e-6, rtol=1e-3)
    assert (tmp_path / "half" / "model.safetensors").stat().st_size < 0.6 * (run / "model.safetensors").stat().st_size
    with pytest.raises(MMGaitError, match="exists"):
        package(run, tmp_path / "half")


def test_ranks_share_one_batch_of_different_walks():
    whole = sampler().draw(5, streams=["pose3d"])
    assert [sample.label for sample in whole] == [0, 0, 1, 1, 2, 2]
    assert len(set(poses(whole))) == 6
    assert [walk for rank in range(2) for walk in poses(sampler().draw(5, rank, 2, ["pose3d"]))] == poses(whole)


def test_walks_are_used_again_and_then_forgotten():
    drawn = sampler("simulation.cohorts.all.weight=1e-9", "simulation.cohorts.video.steps_per_person=10")

    def walks(first):
        return [walk for step in range(first, first + 4 * LANES, LANES) for walk in poses(drawn.draw(step))]

    early, other_lane, late = walks(0), walks(1), walks(400)
    assert len(set(early)) < len(early)
    assert not set(early) & {*other_lane, *late}
    assert len(drawn._pools["video", 0]) == len(set(late))


def test_every_stream_of_the_recipe_is_trained():
    recipe = load_recipe("omnigait-sim")
    config = recipe.build_config()
    trained = {output for step in range(60) for output in recipe.draw_outputs(config, step)}
    assert set(map(config.encoder_of, config.streams)) <= trained


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.softmax_weight=1", "the people keep changing"),
        ("model.streams=[rgb_sils]", "which the model does not take"),
        ("batch.walks=5", "more than simulation.walks"),
        ("simulation.cohorts.video.others_per_step=1", "cannot exceed"),
    ],
)
def test_settings_that_cannot_work_are_refused(setting, message):
    with pytest.raises(MMGaitError, match=message):
        small(setting)


def test_data_is_neither_ignored_nor_made_up(tmp_path):
    with pytest.raises(MMGaitError, match="would not read study"):
        train(small(), "study", tmp_path)
    with pytest.raises(MMGaitError, match="needs --data"):
        train("gaitbase-tiny", None, tmp_path)


@pytest.mark.parametrize("shape", [(24, 90), (90, 24)])
def test_the_iteration_on_the_gram_matrix_acts_on_each_singular_value(shape):
    matrix = torch.randn(shape, generator=torch.manual_seed(0)) * torch.logspace(0, -3, shape[1])
    left, values, right = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    a, b, c = NEWTON_SCHULZ
    for _ in range(NEWTON_SCHULZ_STEPS):
        values = a * values + b * values**3 + c * values**5
    torch.testing.assert_close(orthogonalize(matrix), (left * values @ right).float(), atol=2e-3, rtol=0)


def test_muon_is_adam_on_vectors():
    ours, theirs = (torch.nn.Parameter(torch.arange(5.0)) for _ in range(2))
    optimizers = Muon([ours], 0.1, (0.9, 0.99), 0.05), torch.optim.Adam([theirs], 0.1, (0.9, 0.99))
    for gradient in torch.randn(4, 5, generator=torch.manual_seed(0)):
        ours.grad = theirs.grad = gradient
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs)


def test_the_trapezoid_rises_holds_and_falls():
    optimizer, rates = torch.optim.SGD([torch.zeros(1)], 1.0), []
    schedule = TrapezoidSchedule(type="trapezoid", warmup_steps=2, decay_share=0.5).build(optimizer, 8)
    for _ in range(8):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    np.testing.assert_allclose(rates, [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25])
