import pickle

import datasets
import numpy as np
import pytest

from mmgait_hf.modalities import STREAMS


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture
def sample():
    """A random canonical recording of a stream."""

    def make(name, frames=6, seed=0):
        stream, random = STREAMS[name], np.random.default_rng(seed)
        if stream.kind == "cloud":
            return [random.normal(0, 0.4, (4 + frame, 3)).astype(np.float32) for frame in range(frames)]
        if stream.kind == "pose":
            return random.normal(size=(frames, *stream.frame_shape)).astype(np.float32)
        return random.integers(0, 256, (frames, *stream.frame_shape), dtype=np.uint8)

    return make


@pytest.fixture
def write_tree(tmp_path):
    """Write files under a new folder; whatever is not bytes is pickled."""

    def write(files, root="release"):
        for name, value in files.items():
            path = tmp_path / root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(value if isinstance(value, bytes) else pickle.dumps(value))
        return tmp_path / root

    return write
