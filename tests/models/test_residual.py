"""The residual backbone over time, and recomputing its activations."""

import copy

import pytest
import torch
from torch.nn import functional as F

from mmgait_hf.models.layers.backbone import ResidualBlock
from mmgait_hf.models.layers.temporal import TemporalConvUnit, with_neighbours
from mmgait_hf.processing.packed import Packed
from model_zoo import assert_same_embeddings, embed, tiny_model, walks_for


def test_temporal_unit_is_a_3d_convolution_of_each_sequence():
    torch.manual_seed(0)
    unit, frames = TemporalConvUnit(4, 6, 3, norm=False, slope=None), Packed(torch.randn(9, 4, 5, 5), (1, 5, 3))
    alone = [F.conv3d(clip.transpose(0, 1), unit.conv.weight, padding=1).transpose(0, 1) for clip in frames.split()]
    torch.testing.assert_close(unit(with_neighbours(frames)), torch.cat(alone))


@pytest.mark.parametrize("block", ["2d", "p3d", "3d"])
def test_windows_do_not_change_the_embedding(block):
    model = tiny_model("deepgaitv2", block=block)
    walks, seen = walks_for(model.config, [23, 2, 9]), []
    whole = embed(model, walks)
    model.window_size = lambda *_: 4
    model.stem.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0].values)))
    assert_same_embeddings(embed(model, walks), whole)
    assert max(seen) <= 4 + 2 * model.backbone.temporal_reach


def train_once(model):
    inputs = model.config.make_processor()(**walks_for(model.config, [4] * 4))
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor.nbytes) or tensor, lambda x: x):
        loss = model.train()(**inputs, labels=[0, 0, 1, 1]).loss
    loss.backward()
    return sum(saved)


@pytest.mark.parametrize("family", ["omnigait", "deepgaitv2", "crossmodal"])
def test_recomputing_keeps_gradients_and_statistics(family):
    kept = tiny_model(family)
    recomputing = copy.deepcopy(kept)
    recomputing.recompute_activations()
    assert train_once(recomputing) < train_once(kept) / 2
    torch.testing.assert_close(recomputing.state_dict(), kept.state_dict(), rtol=0, atol=0)
    for got, want in zip(recomputing.parameters(), kept.parameters(), strict=True):
        torch.testing.assert_close(got.grad, want.grad)


def test_a_block_compiles_as_one_graph():
    torch.manual_seed(0)
    block, frames = ResidualBlock(16, 32, 2), Packed(torch.randn(4, 16, 8, 8), (2, 2))
    compiled = torch.compile(copy.deepcopy(block), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(frames).values, block(frames).values, rtol=1e-4, atol=1e-4)
