import pytest
import torch

from mmgait_hf import Gallery, load_model
from mmgait_hf.models.saving import save_model
from model_zoo import tiny_model, walks_for


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_model(tiny_model("omnigait"), folder, "A test model.")
    return folder


@pytest.fixture(scope="session")
def loaded(model_folder):
    return load_model(model_folder)


@pytest.fixture(scope="session")
def walks(loaded):
    """Four people's walks, by stream."""
    return walks_for(loaded[0].config, [6, 7, 8, 9])


@pytest.fixture
def gallery(loaded):
    return Gallery(*loaded)


@pytest.fixture
def noise():
    """Embeddings for the tests in which the model plays no part."""
    generator = torch.Generator().manual_seed(0)
    return lambda count: torch.randn(count, 2, 4, generator=generator)
