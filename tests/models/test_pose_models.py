"""What is particular to GaitGraph, GaitGraph2, GaitTR, GPGait and GPGait++."""

import copy
from functools import cache

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from mmgait_hf import STREAMS, MMGaitError
from mmgait_hf.files import read_yaml
from mmgait_hf.interop.opengait.checkpoint import translate
from mmgait_hf.interop.opengait.reference_config import ReferenceConfig
from mmgait_hf.models.layers import pose_windows
from mmgait_hf.models.registry import get_family
from mmgait_hf.training.catalog import load_recipe
from model_zoo import assert_same_embeddings, embed, tiny_model, walks_for
from parity_cases import ROOT

# Deep enough for every kind of block, and on raw coordinates where the published model takes those.
VARIANTS = {
    "gaitgraph": ("gaitgraph", {"branch_channels": [8, 4], "channels": [8, 8, 16], "body_height": None}),
    "gaitgraph-basic": ("gaitgraph", {"branch_channels": [8, 4], "channels": [8, 16], "block": "basic"}),
    "gaitgraph2": ("gaitgraph2", {"channels": [8, 16], "body_height": None}),
    "gaittr": ("gaittr", {"channels": [8, 8, 16], "heads": 2, "body_height": None}),
    "gpgait": ("gpgait", {"channels": [8, 8, 16], "shared_blocks": 2}),
    "gpgaitpp": ("gpgaitpp", {"channels": [8, 16], "shared_blocks": 1, "streams": ["pose3d"]}),
}


@cache
def prototype(name):
    model_type, changes = VARIANTS[name]
    return tiny_model(model_type, max_frames=None, **changes)


@pytest.fixture(params=VARIANTS)
def model(request):
    return copy.deepcopy(prototype(request.param))


def jittered(model, lengths):
    """Walks that never repeat, so that every piece of them matters."""
    rng = np.random.default_rng(0)
    ((name, walks),) = walks_for(model.config, lengths).items()
    return {name: [walk + rng.normal(0, 0.05, walk.shape) * walk.std(1, keepdims=True) for walk in walks]}


def train_step(model, walks):
    output = model.train()(**model.config.make_processor()(**walks), labels=[0, 0, 1, 1])
    output.loss.backward()
    assert output.loss.isfinite()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    return output


def test_windowed_equals_whole(model, monkeypatch):
    walks = jittered(model, [3, 101, 5, 6, 37])
    whole = model(**model.config.make_processor()(**walks)).embeddings
    monkeypatch.setattr(pose_windows, "PIECE_PER_REACH", 1)
    model.cpu_window_frames = 14
    assert_same_embeddings(embed(model, walks), whole, tolerance=2e-5)


class LargestFeatures(TorchFunctionMode):
    """The size of the largest tensor that is wider than the poses themselves."""

    size = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and result.ndim > 2 and result.shape[1:] != (17, 3):
            self.size = max(self.size, result.numel())
        return result


def test_no_features_grow_with_the_walk(model):
    def largest(frames):
        with LargestFeatures() as watch:
            embed(model, jittered(model, [frames]))
        return watch.size

    assert 0 < largest(7200) == largest(4000)


DEGENERATE = {
    "all-zero frames": lambda walk: walk * (np.arange(len(walk)) % 2)[:, None, None],
    "all-zero walks": np.zeros_like,
    "missing joints": lambda walk: walk * (np.arange(17) % 3 > 0)[:, None],
    "bones of no length": lambda walk: walk[:, np.arange(17) // 4 * 4],
    "straight and upright": lambda walk: walk * (0, 1, 1) + (5, 0, 0),
    "no height": lambda walk: walk * (1, 0, 1) + (0, 5, 0),
    "almost no height": lambda walk: walk * (1, 1e-38, 1),
}


@pytest.mark.parametrize("spoil", DEGENERATE.values(), ids=DEGENERATE)
def test_degenerate_poses_stay_finite(model, spoil):
    """Packed without the processor's checks, as training packs the walks of a dataset."""
    ((name, walks),) = walks_for(model.config, [6] * 4).items()
    packed = model.config.make_processor().pack(STREAMS[name], [spoil(walk).astype(np.float32) for walk in walks])
    inputs = {name: packed.values, f"{name}_lengths": packed.lengths}
    with torch.no_grad():
        assert model(**inputs).embeddings[name].isfinite().all()
    loss = model.train()(**inputs, labels=[0, 0, 1, 1]).loss
    assert all(values.isfinite().all() for values in (loss, *torch.autograd.grad(loss, list(model.parameters()))))


def test_training_takes_ragged_walks(model):
    assert train_step(model, walks_for(model.config, [1, 9, 4, 7])).loss > 0


def test_mixed_precision_stays_close(model):
    walks = walks_for(model.config, [5, 9, 4, 7])
    with torch.autocast("cpu", torch.bfloat16):
        rounded = {name: rows.float() for name, rows in embed(model, walks).items()}
        train_step(copy.deepcopy(model), walks)
    assert_same_embeddings(rounded, embed(model, walks), tolerance=0.1)


def test_gaitgraph_gives_a_walk_and_its_reverse_one_embedding():
    model = prototype("gaitgraph")
    (walk,) = walks_for(model.config, [11])["pose2d"]
    assert_same_embeddings(embed(model, {"pose2d": walk[::-1]}), embed(model, {"pose2d": walk}))


@pytest.mark.parametrize(
    ("model_type", "settings", "message"),
    [
        ("gaitgraph", {"channels": [4]}, "each at least 8"),
        ("gaitgraph2", {"softmax_weight": 1}, "no neck"),
        ("gaittr", {"channels": [48]}, "multiples of 32"),
        ("gpgait", {"shared_blocks": 5}, "only 4"),
        ("gpgaitpp", {"streams": ["heatmap"]}, "takes pose streams"),
    ],
)
def test_settings_that_cannot_work_are_refused(model_type, settings, message):
    with pytest.raises(MMGaitError, match=message):
        get_family(model_type).config_class(**settings)


def translated(case, transform=None, **model_cfg):
    sections = read_yaml(ROOT / case / "config.yaml", "config")
    sections["model_cfg"] |= model_cfg
    sections["evaluator_cfg"]["transform"] = transform or sections["evaluator_cfg"]["transform"]
    return translate(ReferenceConfig(sections)).config


@pytest.mark.parametrize("case", ["gaitgraph", "gaitgraph2", "gaittr", "gpgait_pose3d", "gpgaitpp_pose2d"])
def test_published_recipes_have_the_references_model(case):
    published = load_recipe(case.replace("_", "-")).build_config().settings()
    assert published == translated(case).settings() | {"keep_joint_order": True}


def test_import_follows_opengaits_transforms():
    assert not translated("gaitgraph2", [{"type": "GaitGraphMultiInput"}]).fill_gaps
    steps = [{"type": "SelectSequenceCenter", "sequence_length": 24}, {"type": "GaitGraph1Input"}]
    assert translated("gaitgraph", [{"type": "Compose", "trf_cfg": steps}]).middle_frames == 24


@pytest.mark.parametrize(
    ("case", "changes", "message"),
    [
        ("gaittr", {"joint_format": "alphapose"}, "joint_format is 'alphapose'"),
        ("gaitgraph2", {"input_num": 2}, "input_num is 2"),
        ("gaitgraph", {"block": "Wide"}, "model_cfg.block 'Wide'"),
        ("gpgait_pose2d", {"transform": [{"type": "Affine"}, {"type": "HOD_MultiInput"}]}, "Affine"),
        (
            "gpgait_pose2d",
            {"transform": [{"type": "RescaleCenter", "center": "hip"}, {"type": "HOD_MultiInput"}]},
            "hip",
        ),
    ],
)
def test_import_refuses_what_it_cannot_compute(case, changes, message):
    with pytest.raises(MMGaitError, match=message):
        translated(case, **changes)
