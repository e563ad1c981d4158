"""Two CPU ranks that stand for machines, each with a disk of its own."""

import os
import shutil
import signal
import socket
from functools import partial

import pytest
from accelerate.state import AcceleratorState

from mmgait_hf import MMGaitError
from mmgait_hf.training.loop import train
from mmgait_hf.training.run_folder import RunFolder
from mmgait_hf.training.trainer import Trainer
from small_runs import can_fork, exit_codes, outcome, small

pytestmark = [can_fork, pytest.mark.usefixtures("as_if_forked")]


def on_two_ranks(job):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def start(rank):
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), WORLD_SIZE="2", RANK=str(rank))
        os.environ.update(LOCAL_WORLD_SIZE="1", LOCAL_RANK="0", OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo")
        AcceleratorState._reset_state(reset_partial_state=True)
        job(rank)

    return exit_codes(partial(start, 0), partial(start, 1))


def test_a_signal_to_one_rank_stops_both_and_they_resume_without_a_shared_folder(people, tmp_path):
    def interrupted(rank):
        step = Trainer.step

        def signalled(trainer, number, inputs):
            if (rank, number) == (1, 3):
                os.kill(os.getpid(), signal.SIGTERM)
            return step(trainer, number, inputs)

        Trainer.step = signalled
        train(small("eval_every=6"), people, tmp_path / f"disk-{rank}")

    def resumed_and_whole(rank):
        train(small("eval_every=6"), people, tmp_path / f"disk-{rank}")
        train(small("eval_every=6"), people, tmp_path / "shared")

    assert on_two_ranks(interrupted) == [143, 143]
    assert RunFolder(tmp_path / "disk-0").checkpoints[-1].name == "step-3"
    assert on_two_ranks(resumed_and_whole) == [0, 0]
    assert outcome(tmp_path / "disk-0") == outcome(tmp_path / "shared")
    assert not (tmp_path / "disk-1").exists()


def test_one_ranks_problem_is_an_error_on_both(people, tmp_path):
    train(small(), people, tmp_path / "disk-1", max_steps=2)
    copy = shutil.copytree(people, tmp_path / "copy")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    def job(rank):
        run = tmp_path / "run"
        with pytest.raises(MMGaitError, match=r"Process 1 sees a checkpoint of step 2 .* process 0 sees none"):
            train(small(), people, tmp_path / f"disk-{rank}")
        with pytest.raises(MMGaitError, match="In process 1: There is no dataset folder"):
            train(small(), [people, tmp_path / "absent"][rank], run)
        with pytest.raises(MMGaitError, match=r"another run than process 0 \(recipe\.seed was 0, now 1\)"):
            train(small(f"seed={rank}"), people, run)
        with pytest.raises(MMGaitError, match="save_every was 2, now 3"):
            train(small(f"save_every={2 + rank}"), people, run)
        os.fsync = full_disk
        with pytest.raises(MMGaitError, match="no room left to write the checkpoint of step 2"):
            train(small(), [people, copy][rank], run)

    assert on_two_ranks(job) == [0, 0]
    assert not (tmp_path / "disk-0").exists()


def test_ranks_train_a_model_whose_classifier_gets_no_gradient(people, tmp_path):
    assert on_two_ranks(lambda _: train(small("steps=3", "model.softmax_weight=0"), people, tmp_path)) == [0, 0]
