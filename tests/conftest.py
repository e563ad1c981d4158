import os
import subprocess
import sys
import tempfile

import pytest

# Before any Hugging Face library is imported: tests neither reach the network nor touch the user's caches.
_cache = tempfile.TemporaryDirectory(prefix="mmgait-tests-")
os.environ.update(HF_HOME=_cache.name, HF_HUB_OFFLINE="1")


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """A small simulated dataset in all streams: 8 people to train on and 4 to test."""
    from mmgait_hf.simulation import simulate

    folder = tmp_path_factory.mktemp("data") / "people"
    simulate(folder, subjects=12, train_subjects=8, views=2, frames=6, workers=1)
    return folder


@pytest.fixture(scope="session")
def mmgait():
    """Run the command in a process of its own."""

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "mmgait_cli", *map(str, arguments)], capture_output=True, text=True
        )

    return run
