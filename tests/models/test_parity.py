"""Every model against what the authors' code computes."""

import numpy as np
import pytest
import torch

from parity_cases import CASES, ParityCase


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return ParityCase(request.param)


@pytest.mark.parametrize("gradients", [False, True], ids=["fast", "plain"])
def test_embeddings(case, gradients):
    model, plan = case.load().requires_grad_(False), case.facts["eval"]
    inputs = model.config.make_processor()(**case.walks(plan["sequences"]))
    with torch.set_grad_enabled(gradients):
        embeddings = model(**inputs, outputs=list(plan["outputs"])).embeddings
    for name, shape in plan["outputs"].items():
        assert list(embeddings[name].shape) == shape
        for got, want in zip(embeddings[name].numpy(), case.expected[name], strict=True):
            assert np.linalg.norm(got - want) <= case.tolerance["embedding_rel_l2"] * np.linalg.norm(want), name


def test_losses_and_gradients(case):
    model, plan, tolerance = case.load().train(), case.facts["train"], case.tolerance
    for module in model.modules():
        if isinstance(module, torch.nn.modules.dropout._DropoutNd):
            module.eval()
    inputs = model.config.make_processor()(**case.walks(plan["sequences"], plan["frames"]))
    output = model(**inputs, labels=plan["labels"])
    output.loss.backward()

    assert output.loss.item() == pytest.approx(case.expected["loss/total"], rel=tolerance["loss_rel"])
    # The terms have other names here, so they are matched by size.
    terms = sorted(float(case.expected[f"loss/{name}"]) for name in plan["loss_weights"])
    assert sorted(term.item() for term in output.losses.values()) == pytest.approx(terms, rel=tolerance["loss_rel"])
    parameters = dict(model.named_parameters())
    for key, want in zip(plan["parameters"], case.expected["grad_norms"], strict=True):
        if key in plan["unused_parameters"]:
            continue
        got = parameters.pop(case.translation.rename(key)).grad.norm().item()
        assert abs(got - want) <= tolerance["grad_norm_rel"] * want + tolerance["grad_norm_abs"], key
    assert not parameters
