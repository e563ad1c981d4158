"""OmniGait-any with the settings of omnigait-sim."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from mmgait_hf import MMGaitError
from mmgait_hf.models.omnigait_any import OmniGaitAnyModel, modeling_omnigait_any
from mmgait_hf.sensors.conventions import MMGAIT_CONVENTIONS
from mmgait_hf.training.catalog import load_recipe
from model_zoo import assert_same_embeddings, walks_for


def build(**changes):
    torch.manual_seed(0)
    config = load_recipe("omnigait-sim").build_config(conventions=MMGAIT_CONVENTIONS, **changes)
    return OmniGaitAnyModel(config).eval()


@pytest.fixture(scope="module")
def model():
    return build()


def embed(model, **walks):
    with torch.no_grad():
        return model(**model.config.make_processor().pack_stored(walks), outputs=list(walks)).embeddings


def test_3d_poses_lose_their_place_and_heading_but_keep_their_size_and_timing(model):
    (walk,) = walks_for(model.config, [20])["pose3d"]
    turned = walk @ Rotation.from_euler("yx", [130, 12], degrees=True).as_matrix().astype(np.float32) + (1, 0, 4)
    shuffled = walk[np.random.default_rng(0).permutation(len(walk))]
    same, moved, *others = embed(model, pose3d=[walk, turned, walk * 1.1, shuffled])["pose3d"]
    assert (moved - same).norm() < 1e-4
    assert all((other - same).norm() > 1e-2 for other in others)


def test_2d_poses_lose_their_place_and_size_also_with_undetected_joints(model):
    walk = walks_for(model.config, [20])["pose2d"][0].copy()
    moved = walk * np.float32([0.3, 0.3, 1]) + np.float32([900, 50, 0])
    for poses in (walk, moved):
        poses[::3, [3, 9, 16]] = poses[5] = 0
    first, second = embed(model, pose2d=[walk, moved])["pose2d"]
    assert (first - second).norm() < 1e-4


def test_a_walk_gives_the_same_alone_in_a_batch_and_in_any_window(model, monkeypatch):
    walks = walks_for(model.config, [40, 1, 7])
    whole = embed(model, **walks)
    for row in range(3):
        alone = embed(model, **{name: each[row : row + 1] for name, each in walks.items()})
        assert_same_embeddings(alone, {name: rows[row : row + 1] for name, rows in whole.items()})
    monkeypatch.setattr(model, "window_size", lambda *_: 3)
    monkeypatch.setattr(modeling_omnigait_any, "pose_window_size", lambda *_: 2)
    assert_same_embeddings(embed(model, **walks), whole)


def test_streams_that_share_an_encoder_embed_alike(model):
    walks = walks_for(model.config, [5])["rgb_sils"]
    both = embed(model, rgb_sils=walks, ir_sils=walks)
    assert torch.equal(both["rgb_sils"], both["ir_sils"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shared_encoders": [["rgb", "rgb_sils"]]}, "only streams of one form"),
        ({"shared_encoders": [["pose3d", "pose2d"]]}, "only streams of one form"),
        ({"silhouette_channels": [8]}, "a width for each of the strides"),
        ({"crop_width": 46}, "must divide into patches"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message):
    with pytest.raises(MMGaitError, match=message):
        build(**changes)
