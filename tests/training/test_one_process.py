"""Several runs in one process, as in a notebook."""

import multiprocessing
import pickle
from functools import partial

import pytest
import torch
from accelerate import Accelerator

from mmgait_hf import MMGaitError
from mmgait_hf.ranks import own_accelerator
from mmgait_hf.training.batches import Batches
from mmgait_hf.training.loop import train
from mmgait_hf.training.setup import fit_to_data
from mmgait_hf.training.trainer import Trainer
from small_runs import can_fork, small

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="compares weights bit for bit")


def weights(people, folder, precision="no", *overrides):
    return train(small("steps=3", f"mixed_precision={precision}", *overrides), people, folder).state_dict()


def test_each_run_has_its_own_precision(people, tmp_path):
    first, half = weights(people, tmp_path / "a"), weights(people, tmp_path / "b", "bf16")
    with pytest.raises(MMGaitError, match="holds another run"):
        weights(people, tmp_path / "a", "bf16")
    torch.testing.assert_close(weights(people, tmp_path / "c"), first, rtol=0, atol=0)
    assert not torch.equal(half["projection.weight"], first["projection.weight"])


def test_the_callers_accelerator_and_a_run_leave_each_other_alone(people, tmp_path):
    alone = weights(people, tmp_path / "alone")
    with own_accelerator():  # so that the accelerator below does not outlive the test
        Accelerator().state._reset_state()
        theirs = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=4)
        with theirs.accumulate():
            torch.testing.assert_close(weights(people, tmp_path / "beside"), alone, rtol=0, atol=0)
        assert (theirs.mixed_precision, theirs.gradient_accumulation_steps, theirs.sync_gradients) == ("bf16", 4, False)


@can_fork
def test_an_interrupted_run_leaves_no_workers_and_resumes(people, tmp_path, monkeypatch, as_if_forked):
    step, others = Trainer.step, multiprocessing.active_children()

    def interrupted(trainer, number, inputs):
        if number == 3:
            raise KeyboardInterrupt
        return step(trainer, number, inputs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as kept_by_the_notebook:
        patch.setattr(Trainer, "step", interrupted)
        weights(people, tmp_path / "parts", "bf16", "workers=1")
    assert kept_by_the_notebook.tb and multiprocessing.active_children() == others
    weights(people, tmp_path / "other")
    resumed, whole = (weights(people, tmp_path / name, "bf16") for name in ("parts", "whole"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_batches_reach_a_worker_that_is_spawned_without_a_copy_of_the_data(people):
    """Windows and macOS pickle what Linux forks."""
    recipe, sampler = fit_to_data(small(), people, print)
    config = recipe.build_config()
    batches = Batches(sampler, config.make_processor(), recipe.augment, outputs=partial(recipe.draw_outputs, config))
    want = batches[1].streams["rgb_sils"].values
    sent = pickle.dumps(batches)
    assert torch.equal(pickle.loads(sent)[1].streams["rgb_sils"].values, want)
    assert len(sent) < 100_000


def test_a_run_names_the_references_faults_that_it_keeps(people, tmp_path, capsys):
    weights(people, tmp_path / "own", "no", "augment.image.rotation=0.5")
    assert "faults" not in capsys.readouterr().out
    weights(people, tmp_path / "kept", "no", "augment.image={rotation: 0.5, rotate_as_published: true}")
    assert "add --set augment.image.rotate_as_published=false" in capsys.readouterr().out
