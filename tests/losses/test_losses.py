import itertools

import numpy as np
import pytest
import torch

from mmgait_hf.losses.contrastive import contrastive_loss, retrieval_losses
from mmgait_hf.losses.softmax import softmax_loss
from mmgait_hf.losses.triplet import triplet_loss
from parity_cases import ROOT

REFERENCE_LOSSES = {
    "triplet": triplet_loss,
    "triplet_close": triplet_loss,
    "cross_triplet": lambda x, labels, y: triplet_loss(x, labels, candidates=y),
    "ce_smooth": softmax_loss,
    "ce_plain": lambda x, labels: softmax_loss(x, labels, label_smoothing=0),
    "supcon_views": lambda x, labels: contrastive_loss(x.flatten(0, 1), labels.repeat_interleave(2)) * 0.01 / 0.07,
    "supcon_lp": lambda x, labels: contrastive_loss(x, labels, similarity="distance"),
}


@pytest.mark.parametrize("name", REFERENCE_LOSSES)
def test_value_and_gradient_match_the_reference(name):
    stored = np.load(ROOT / "losses.npz")
    inputs = {
        key: torch.tensor(stored[f"{name}/{key}"]).float().requires_grad_() for key in "xy" if f"{name}/{key}" in stored
    }
    x, *others = inputs.values()
    loss = REFERENCE_LOSSES[name](x, torch.tensor(stored[f"{name}/labels"]), *others)
    loss.backward()
    assert loss.item() == pytest.approx(stored[f"{name}/value"], rel=1e-4)
    for key, tensor in inputs.items():
        want = stored[f"{name}/grad_{key}"]
        assert np.linalg.norm(tensor.grad.numpy() - want) <= 1e-4 * np.linalg.norm(want)


def listed_triplets(embeddings, labels, margin):
    means = []
    for part in embeddings.unbind(1):
        terms = [
            (part[a] - part[p]).norm() - (part[a] - part[n]).norm() + margin
            for a, p, n in itertools.product(range(len(labels)), repeat=3)
            if labels[a] == labels[p] != labels[n]
        ]
        means.append(torch.stack([term for term in terms if term > 0]).mean())
    return torch.stack(means).mean()


@pytest.mark.parametrize("seed", range(3))
def test_triplet_equals_the_listed_triplets_with_unequal_groups(seed):
    torch.manual_seed(seed)
    labels = torch.tensor([5, 5, 5, 5, 2, 2, 9, 0, 0])[torch.randperm(9)]
    embeddings = (0.3 * torch.randn(9, 2, 3, dtype=torch.float64)).requires_grad_()
    got, want = triplet_loss(embeddings, labels, 0.4), listed_triplets(embeddings, labels, 0.4)
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(torch.autograd.grad(got, embeddings), torch.autograd.grad(want, embeddings))


@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [0, 0, 0, 0]], ids=["separated", "one person"])
def test_triplet_without_violations_is_zero(labels):
    embeddings = torch.tensor([0.0, 0.0, 9.0, 9.0]).view(4, 1, 1).requires_grad_()
    loss = triplet_loss(embeddings, torch.tensor(labels))
    loss.backward()
    assert loss == 0
    assert not embeddings.grad.any()


@pytest.mark.parametrize("similarity", ["dot", "distance"])
def test_contrastive_stays_finite_for_a_far_sample(similarity):
    embeddings = torch.tensor([[1.0, 0.0], [1.0, 0.01], [1.0, -0.01], [-1.0, 0.0]], requires_grad=True)
    loss = contrastive_loss(embeddings, torch.tensor([0, 0, 1, 1]), similarity=similarity)
    loss.backward()
    assert loss.isfinite()
    assert embeddings.grad.isfinite().all()


def test_retrieval_losses_match_plain_loops():
    embeddings = torch.randn(6, 3, 4, generator=torch.manual_seed(0), dtype=torch.float64, requires_grad=True)
    labels = torch.tensor([0, 0, 0, 1, 1, 2])[:, None].repeat(1, 3)
    labels[1, 1] = labels[4, 1] = labels[:, 2] = -100
    want = torch.zeros(3, 3, dtype=torch.float64)
    for probe in range(2):
        for gallery in range(2):
            terms = []
            for walk in range(6):
                others = [other for other in range(6) if other != walk and labels[other, gallery] >= 0]
                logs = (embeddings[others, gallery] @ embeddings[walk, probe] / 0.5).log_softmax(0)
                if (positives := labels[others, gallery] == labels[walk, probe]).any():
                    terms.append(-logs[positives].mean())
            want[probe, gallery] = sum(terms) / len(terms)
    got = retrieval_losses(embeddings, labels, 0.5)
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), embeddings) for each in (got, want)))
