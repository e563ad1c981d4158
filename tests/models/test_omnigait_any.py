import copy
from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch

from mmgait_hf import STREAMS, Gallery, MMGaitError
from mmgait_hf.evaluation.benchmark import evaluate_model
from mmgait_hf.models.omnigait_any import OmniGaitAnyConfig, modeling_omnigait_any
from model_zoo import assert_same_embeddings, embed, tiny_model, uneven_walks, walks_for

LENGTHS = {"rgb_sils": [7, 3, 20], "depth": [11, 9, 2], "lidar_pcd": [4, 1, 9], "pose3d": [2, 30, 5]}
ALL = "+".join(LENGTHS)


@pytest.fixture(scope="module")
def prototype():
    model = tiny_model("omnigait-any", streams=list(LENGTHS), block="p3d")
    torch.nn.init.normal_(model.fusion.trust, std=0.2)
    return model


@pytest.fixture
def model(prototype):
    return copy.deepcopy(prototype)


@pytest.fixture
def walks(model):
    return uneven_walks(model.config, LENGTHS)


@pytest.fixture
def long_walks(model):
    """Long enough for a gallery."""
    return walks_for(model.config, [8, 10, 9], stagger=2)


def test_it_takes_every_stream_and_names_fusions_as_omnigait_does():
    config = OmniGaitAnyConfig()
    assert config.streams == list(STREAMS)
    assert {f"rgb_sils+{name}" for name in STREAMS if name != "rgb_sils"} < set(config.outputs)
    sizes = {name.count("+") + 1 for seed in range(40) for name in config.draw_outputs(np.random.default_rng(seed))}
    assert sizes == set(range(1, 14))


def test_fusion_needs_no_anchor_and_does_not_depend_on_the_order_of_streams(model, walks):
    del walks["rgb_sils"]
    names = ["+".join(order) for order in permutations(walks)]
    (want,) = embed(model, walks, names[:1]).values()
    assert all(torch.equal(rows, want) for rows in embed(model, dict(reversed(walks.items())), names).values())
    for name in walks:
        assert not torch.allclose(embed(model, walks | {name: walks[name][::-1]}, names[:1])[names[0]], want)

    rows = {name: torch.randn(3, model.config.embedding_dim) for name in LENGTHS}
    masks = dict.fromkeys(LENGTHS) | {"depth": torch.tensor([True, False, True])}
    for order in permutations(rows):
        torch.testing.assert_close(model.fusion({name: rows[name] for name in order}, masks), model.fusion(rows, masks))


def test_unequal_lengths_give_the_same_whatever_the_window(model, walks, monkeypatch):
    whole = embed(model, walks)
    model.window_size = lambda *_: 1
    for name in ("pose_window_size", "cloud_window_size"):
        monkeypatch.setattr(modeling_omnigait_any, name, lambda *_: 2)
    assert_same_embeddings(embed(model, walks), whole)


def test_a_walk_that_lacks_streams_is_fused_from_those_that_it_has(model, walks):
    has = [["rgb_sils", "pose3d"], ["lidar_pcd"], list(LENGTHS)]
    holed = {name: [walk if name in has[row] else None for row, walk in enumerate(walks[name])] for name in walks}
    fused = embed(model, holed, [ALL])[ALL]
    for row, names in enumerate(has):
        (alone,) = embed(model, {name: [walks[name][row]] for name in names}, ["+".join(names)]).values()
        torch.testing.assert_close(fused[row], alone[0], atol=1e-5, rtol=0)
    with pytest.raises(MMGaitError, match=r"'rgb_sils\+depth' has no stream in the walks \[1\]"):
        embed(model, holed, ["rgb_sils+depth"])
    with pytest.raises(MMGaitError, match="depth: every walk is None"):
        embed(model, holed | {"depth": [None] * 3}, [ALL])


def test_what_stands_in_for_a_missing_stream_does_not_reach_the_loss(model):
    walks, mask = walks_for(model.config, [4] * 4), torch.tensor([True, False, True, True])
    outputs = [*LENGTHS, "depth+pose3d", ALL]

    def loss(changed_row):
        changed = {name: list(walks[name]) for name in walks}
        for name in ("depth", "pose3d"):
            changed[name][changed_row] = walks[name][3]
        inputs = model.config.make_processor()(**changed)
        return model(**inputs, depth_mask=mask, pose3d_mask=mask, outputs=outputs, labels=[0, 0, 1, 1]).loss

    torch.testing.assert_close(loss(1), loss(3))
    assert not torch.allclose(loss(0), loss(3))
    model.train()
    loss(1).backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())


def test_the_depth_of_3d_joints_counts(model, walks):
    mirrored = [walk * np.float32([1, 1, -1]) for walk in walks["pose3d"]]
    first, second = (embed(model, {"pose3d": poses}, ["pose3d"])["pose3d"] for poses in (walks["pose3d"], mirrored))
    assert not torch.allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("stream", ["rgb", "pose2d", "radar_pcd"])
def test_a_model_of_one_stream_has_no_idle_weights(stream):
    model = tiny_model("omnigait-any", streams=[stream]).train()
    model(**model.config.make_processor()(**walks_for(model.config, [2] * 4)), labels=[0, 0, 1, 1]).loss.backward()
    assert all(weights.grad is not None for weights in model.parameters())


def test_any_subset_queries_any_other_in_a_gallery(model, long_walks, tmp_path):
    gallery, enrolled = Gallery(model, model.config.make_processor()), "pose3d+depth"
    for row, name in enumerate("abc"):
        gallery.enroll(name, outputs=enrolled, depth=long_walks["depth"][row], pose3d=long_walks["pose3d"][row])
    gallery.save(tmp_path / "gallery")
    query = {name: long_walks[name][1] for name in ("lidar_pcd", "pose3d")}
    answer = Gallery.load(tmp_path / "gallery", model).identify(**query)
    rows = embed(model, long_walks, [enrolled, "lidar_pcd+pose3d"])
    distances = 1 - torch.cosine_similarity(rows[enrolled][:, 0], rows["lidar_pcd+pose3d"][1])
    assert {found.name: found.distance for found in answer} == pytest.approx(
        dict(zip("abc", distances.tolist(), strict=True)), abs=1e-4
    )


def test_a_gallery_enrols_every_stream_that_each_walk_has(model, long_walks):
    gallery, (depth, pose) = Gallery(model, model.config.make_processor()), (long_walks["depth"], long_walks["pose3d"])
    assert gallery.enroll("a", depth=[depth[0], None], pose3d=pose[:2]) == 3
    assert gallery.enroll("b", depth=[depth[1], None], pose3d=[None, pose[2]]) == 2
    assert gallery.people == {"a": {"depth": 1, "pose3d": 2}, "b": {"depth": 1, "pose3d": 1}}


@pytest.mark.parametrize("stream", ["rgb_sils", "depth", "pose3d", "lidar_pcd"])
@pytest.mark.parametrize("order", [[0, None, 1], [None, 0, 1], [0, None]])
def test_none_among_the_frames_of_a_walk_is_refused(model, walks, stream, order):
    gallery = Gallery(model, model.config.make_processor())
    walk = max(walks[stream], key=len)
    frames = [None if index is None else walk[index] for index in order]
    for take in (gallery.processor, partial(gallery.enroll, "a"), gallery.identify):
        with pytest.raises(MMGaitError, match=f"{stream}: None stands for a whole walk"):
            take(**{stream: frames})
    assert not len(gallery)


def test_a_stream_that_is_none_is_explained(model, long_walks):
    with pytest.raises(MMGaitError, match=r"depth: got no walks.*leave the stream out"):
        Gallery(model, model.config.make_processor()).identify(pose3d=long_walks["pose3d"][0], depth=None)


def test_any_subset_queries_any_other_in_an_evaluation(model, people):
    task = "depth+lidar_pcd->rgb_sils+lidar_pcd+pose3d"
    assert not set(task.split("->")) & set(model.config.outputs)
    results = evaluate_model(model, model.config.make_processor(), people, tasks=[task], all_walks=True).results
    assert list(results) == [task]
    assert 0 < results[task]["NM"]["mAP"] <= 100
