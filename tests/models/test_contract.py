"""What every registered model must do."""

import copy
import json
import pickle
import subprocess
import sys
from functools import cache

import pytest
import torch
from transformers import AutoModel, AutoProcessor

from mmgait_hf.models.registry import MODELS
from mmgait_hf.models.saving import save_model
from model_zoo import assert_same_embeddings, embed, tiny_model, walks_for

prototype = cache(tiny_model)


@pytest.fixture(params=MODELS)
def model(request):
    return copy.deepcopy(prototype(request.param))


def test_forward_gives_parts_by_dim_for_each_output(model):
    inputs = model.config.make_processor()(**walks_for(model.config, [5, 9]))
    embeddings = model(**inputs).embeddings
    assert list(embeddings) == ([name for name in model.config.outputs if "+" not in name] or model.config.outputs)
    for rows in embeddings.values():
        assert rows.ndim == 3
        assert len(rows) == 2
        assert rows.isfinite().all()
        assert not torch.allclose(rows[0], rows[1])


def test_backward_reaches_every_parameter(model):
    inputs = model.config.make_processor()(**walks_for(model.config, [6] * 4))
    model.train()(**inputs, labels=torch.tensor([0, 0, 3, 3])).loss.backward()
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    assert [name for name, parameter in trained.items() if parameter.grad is None] == []
    assert all(parameter.grad.isfinite().all() for parameter in trained.values())
    assert any(parameter.grad.any() for parameter in trained.values())


def test_a_ragged_batch_equals_its_walks_alone(model):
    walks = walks_for(model.config, [1, 17, 4, 4], stagger=3)
    alone = [embed(model, {name: [stream[row]] for name, stream in walks.items()}) for row in range(4)]
    assert_same_embeddings(embed(model, walks), {name: torch.cat([one[name] for one in alone]) for name in alone[0]})


def test_embedding_is_deterministic_and_equals_the_plain_path(model):
    walks = walks_for(model.config, [7, 12], stagger=2)
    fast = embed(model, walks)
    assert_same_embeddings(embed(model, walks), fast, tolerance=0)
    plain = model(**model.config.make_processor()(**walks), outputs=model.config.outputs).embeddings
    assert_same_embeddings(fast, plain)


def test_the_fast_path_notices_changed_weights(model):
    walks = walks_for(model.config, [5])
    before = embed(model, walks)
    for name, tensor in model.state_dict().items():
        if name.endswith(("weight", "running_var")):
            tensor.data.mul_(1 + 0.2 * torch.rand_like(tensor))  # no version counter sees this
    fresh = type(model)(model.config).eval()
    fresh.load_state_dict(model.state_dict())
    after = embed(model, walks)
    assert_same_embeddings(after, embed(fresh, walks), tolerance=0)
    assert all(not torch.allclose(after[name], before[name]) for name in before)


def test_saving_and_reloading_loses_nothing(model, tmp_path):
    save_model(model, tmp_path, "A test model.")
    loaded, report = AutoModel.from_pretrained(tmp_path, output_loading_info=True)
    processor = AutoProcessor.from_pretrained(tmp_path)
    assert type(loaded) is type(model)
    assert not any(report.values())
    assert loaded.config.settings() == model.config.settings()
    assert type(processor) is model.config.processor_type
    walks = walks_for(model.config, [5, 8])
    with torch.no_grad():
        got = loaded(**processor(**walks), outputs=model.config.outputs).embeddings
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    # Mapped weights lie at other alignments, where matrix products round differently.
    assert_same_embeddings(got, embed(model, walks), tolerance=1e-5)


FRESH_PROCESS = """
import pickle, sys
from pathlib import Path
import torch
from transformers import AutoModel, AutoProcessor

assert "mmgait_hf" not in sys.modules
for folder in sorted(Path(sys.argv[1]).iterdir()):
    model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
    with torch.no_grad():
        output = model(**processor(**pickle.loads((folder / "walks.pkl").read_bytes())), outputs=model.config.outputs)
    torch.save(output.embeddings, folder / "embeddings.pt")
    model.save_pretrained(folder / "again")
    processor.save_pretrained(folder / "again")
"""


def test_trust_remote_code_in_a_fresh_process(tmp_path):
    expected = {}
    for name in MODELS:
        model = prototype(name)
        walks = walks_for(model.config, [5])
        save_model(model, tmp_path / name, "A test model.")
        (tmp_path / name / "walks.pkl").write_bytes(pickle.dumps(walks))
        expected[name] = embed(model, walks)
    subprocess.run([sys.executable, "-c", FRESH_PROCESS, tmp_path], check=True)
    for name, want in expected.items():
        assert_same_embeddings(torch.load(tmp_path / name / "embeddings.pt"), want)
        again = tmp_path / name / "again"
        assert sorted(path.name for path in again.glob("*.py")) == ["modeling_mmgait.py", "processing_mmgait.py"]
        assert json.loads((again / "config.json").read_text())["auto_map"] == prototype(name).config.auto_map
