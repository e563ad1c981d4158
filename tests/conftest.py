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
def pose_weights(pytestconfig):
    """The real weights of the default network, fetched once into pytest's cache. This alone reaches the network."""
    from huggingface_hub import constants

    from mmgait_hf.sensors.pose_weights import load_weights

    cache = pytestconfig.cache.mkdir("assets")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_ASSETS_CACHE", str(cache))
        with pytest.MonkeyPatch.context() as online:
            online.setattr(constants, "HF_HUB_OFFLINE", False)
            weights = load_weights()
        yield weights


@pytest.fixture(scope="session")
def mmgait():
    """Run the command in a process of its own."""

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "mmgait_cli", *map(str, arguments)], capture_output=True, text=True
        )

    return run
