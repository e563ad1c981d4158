"""GaitSet, GaitPart, GaitGL and MultiGait++: what is particular to them, beyond parity."""

import re

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from mmgait_hf.errors import MMGaitError
from mmgait_hf.files import read_yaml
from mmgait_hf.interop.opengait.checkpoint import translate
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.modalities import get_stream
from mmgait_hf.models.gaitgl.modeling_gaitgl import GeneralizedMean
from mmgait_hf.models.registry import get_family
from mmgait_hf.ops.pooling import halve
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.listing import measure
from parity_cases import ROOT

FAMILIES = ["gaitset", "gaitpart", "gaitgl", "multigaitpp"]
DEEP_GAITGL = {"stem_channels": [4, 4], "channels": [[4, 4], [8, 8]], "head": "bnneck"}
MULTIGAITPP = "multigaitpp_depth_rgb_sils"


def tiny(family, **changes):
    torch.manual_seed(0)
    config = load_recipe(f"{family}-tiny").build_config(**changes)
    return get_family(family)(config).eval()


def random_walks(model, lengths):
    rng = np.random.default_rng(0)
    return {
        name: [rng.integers(256, size=(length, *get_stream(name).frame_shape), dtype=np.uint8) for length in lengths]
        for name in model.config.streams
    }


@torch.no_grad()
def embed(model, walks):
    (embeddings,) = model(**model.config.make_processor()(**walks)).embeddings.values()
    return embeddings


def assert_same(got, want):
    assert (got - want).norm() <= 1e-5 * want.norm()


def reference_config(case, changes, modalities=()):
    sections = read_yaml(ROOT / case / "config.yaml", "config")
    for path, value in changes.items():
        *parents, key = path.split(".")
        section = sections
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
    return ReferenceConfig(sections, modalities)


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize(("family", "changes"), [*((family, {}) for family in FAMILIES), ("gaitgl", DEEP_GAITGL)])
def test_windows_of_a_ragged_batch_equal_whole_walks_alone(family, changes, size):
    model = tiny(family, **changes)
    walks = random_walks(model, [1, 41, 2, 4, 3])
    model.window_size = lambda *_: None
    alone = [embed(model, {name: [stream[row]] for name, stream in walks.items()}) for row in range(5)]
    model.window_size = lambda *_: size
    assert_same(embed(model, walks), torch.cat(alone))


@pytest.mark.parametrize("family", FAMILIES)
def test_no_layer_holds_more_for_a_longer_walk(family):
    model, sizes = tiny(family, max_frames=None), []
    model.window_size = lambda *_: 4
    for module in model.modules():
        module.register_forward_hook(
            lambda _, inputs, output: sizes.extend([output.numel()] if torch.is_tensor(output) else [])
        )
    peaks = []
    for length in (100, 200):
        sizes.clear()
        embed(model, random_walks(model, [length]))
        peaks.append(max(sizes))
    assert peaks[0] == peaks[1]


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_ragged_batch_trains_every_parameter(family, autocast):
    model = tiny(family).train()
    inputs = model.config.make_processor()(**random_walks(model, [1, 7, 2, 4]))
    with torch.autocast("cpu", enabled=autocast):
        loss = model(**inputs, labels=[0, 0, 1, 1]).loss
    loss.backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), name


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_model_gives_the_same_embeddings(family, tmp_path):
    model = tiny(family)
    for parameter in model.parameters():
        parameter.data.mul_(1.1)
    model.save_pretrained(tmp_path)
    walks = random_walks(model, [6])
    assert_same(embed(type(model).from_pretrained(tmp_path), walks), embed(model, walks))


@pytest.mark.parametrize(
    ("recipe", "parameters"),
    [("gaitset", 2_594_592), ("gaitpart", 1_204_000), ("gaitgl", 4_128_865), ("multigaitpp-event", 11_920_448)],
)
def test_published_recipes_have_the_published_size(recipe, parameters):
    assert measure(load_recipe(recipe).build_config())[0] == parameters


def test_gaitset_ignores_the_order_of_frames():
    model = tiny("gaitset")
    (walk,) = random_walks(model, [9])["rgb_sils"]
    assert_same(*embed(model, {"rgb_sils": [walk, walk[::-1]]}))


def test_gaitgl_repeats_a_walk_that_is_shorter_than_a_step():
    model = tiny("gaitgl")
    short = random_walks(model, [1, 2])["rgb_sils"]
    repeated = [short[0][[0, 0, 0]], short[1][[0, 1, 0, 1]]]
    assert_same(embed(model, {"rgb_sils": short}), embed(model, {"rgb_sils": repeated}))


def test_generalized_mean_of_an_empty_strip_has_a_gradient_at_high_powers():
    pool, maps = GeneralizedMean(2), torch.zeros(1, 1, 2, 3)
    pool.power.data.fill_(9)
    maps[0, 0, 1] = torch.tensor([1.0, 2.0, 3.0])
    means = pool(maps.requires_grad_())
    means.sum().backward()
    assert means.flatten().tolist() == pytest.approx([1e-6, ((1 + 2**9 + 3**9) / 3) ** (1 / 9)], rel=1e-5)
    assert pool.power.grad.isfinite().all() and maps.grad.isfinite().all()


@pytest.mark.parametrize("shorter", ["rgb_sils", "depth"])
def test_multigaitpp_repeats_the_shorter_stream(shorter):
    model = tiny("multigaitpp")
    walks = random_walks(model, [7])
    (walk,) = walks[shorter]
    assert model.config.outputs == ["rgb_sils+depth"]
    assert_same(embed(model, walks | {shorter: [walk[:3]]}), embed(model, walks | {shorter: [walk[np.arange(7) % 3]]}))


@pytest.mark.parametrize("size", [(8, 6), (7, 11)])
def test_halve_is_max_pooling(size):
    maps = torch.randn(2, 3, *size, generator=torch.Generator().manual_seed(0))
    assert torch.equal(halve(maps.contiguous(memory_format=torch.channels_last)), F.max_pool2d(maps, 2))


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        ("gaitset", {"strips": [16]}, "strips cuts a 8x5 feature map into 16"),
        ("gaitset", {"softmax_weight": 1}, "no classifier"),
        ("gaitpart", {"embedding_after_neck": True}, "no neck"),
        ("gaitpart", {"channels": [[8]], "focal_strips": [[1, 1]]}, "for each convolution"),
        ("gaitpart", {"channels": [[8]], "focal_strips": [[3]]}, "focal_strips cuts"),
        ("gaitgl", {"parts": 64}, "parts cuts"),
        ("gaitgl", {"channels": [[8], []]}, "channels.1"),
        ("multigaitpp", {"streams": ["depth"]}, "2 distinct"),
    ],
)
def test_impossible_settings_are_named(family, changes, message):
    with pytest.raises(MMGaitError, match=message):
        tiny(family, **changes)


@pytest.mark.parametrize(
    ("case", "setting", "value"),
    [
        ("gaitset", "model_cfg.SeparateFCs.norm", True),
        ("gaitpart", "model_cfg.backbone_cfg.type", "ResNet9"),
        ("gaitpart", "model_cfg.backbone_cfg.layers_cfg", ["BC-32", "FC-64"]),
        ("gaitgl", "data_cfg.dataset_name", "GREW"),
        ("gaitgl", "model_cfg.SeparateBNNecks.parallel_BN1d", False),
        (MULTIGAITPP, "model_cfg.Backbone.part1_channel", 2),
    ],
)
def test_unsupported_checkpoints_are_refused_by_name(case, setting, value):
    with pytest.raises(MMGaitError, match=re.escape(setting)):
        translate(reference_config(case, {setting: value}))


def test_the_dataset_name_selects_the_large_gaitgl():
    changes = {"data_cfg.dataset_name": "OUMVLP", "model_cfg.channels": [32, 64, 128, 256]}
    translation = translate(reference_config("gaitgl", changes))
    assert (translation.config.channels, translation.config.local_strips) == ([[64, 64], [128, 128, 256, 256]], 2)
    assert translation.rename("GLConvB2.1.local_conv3d.conv3d.weight") == "blocks.5.local.conv.weight"


def test_one_opengait_transform_serves_both_streams_of_multigaitpp():
    changes = {"evaluator_cfg.transform": [{"type": "Compose", "trf_cfg": [{"type": "BaseSilCuttingTransform"}]}]}
    config = translate(reference_config(MULTIGAITPP, changes, ["rgb", "rgb_sils"])).config
    assert (config.streams, config.crop_width, config.color_normalization) == (["rgb_sils", "rgb"], 44, "unit")
