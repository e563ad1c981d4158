import copy
from collections import Counter

import pytest
import torch
from huggingface_hub import HfApi

from mmgait_hf import MMGaitError
from mmgait_hf.models.omnigait import OmniGaitConfig, OmniGaitModel, repeats
from mmgait_hf.ops.threads import without_kernels
from model_zoo import assert_same_embeddings, embed, tiny_model, uneven_walks, walks_for

LENGTHS = {"rgb_sils": [7, 3, 20], "depth": [11, 9, 2], "heatmap": [4, 3, 23]}


@pytest.fixture(scope="module")
def prototype():
    return tiny_model("omnigait", streams=["rgb_sils", "depth", "heatmap"])


@pytest.fixture
def model(prototype):
    return copy.deepcopy(prototype)


def count_stem_frames(model):
    counts = Counter()
    for name, stem in model.stems.items():
        stem.register_forward_pre_hook(lambda _, inputs, name=name: counts.update({name: len(inputs[0].values)}))
    return counts


def test_the_published_size():
    with torch.device("meta"):
        model = OmniGaitModel(OmniGaitConfig())
    assert model.num_parameters() == 9_963_266
    assert len(model.config.outputs) == 17


def test_only_what_is_asked_for_is_computed_and_keyed_as_asked(model):
    walks, counts = walks_for(model.config, [5]), count_stem_frames(model)
    embeddings = embed(model, walks, ["depth+rgb_sils"])
    assert counts == {"rgb_sils": 5, "depth": 5}
    assert torch.equal(embeddings["depth+rgb_sils"], embed(model, walks, ["rgb_sils+depth"])["rgb_sils+depth"])


@pytest.mark.parametrize("window", [1, 4, 13, None])
def test_each_frame_passes_its_stem_once_whatever_the_window(model, window):
    walks = uneven_walks(model.config, LENGTHS)
    whole, counts = embed(model, walks), count_stem_frames(model)
    model.window_size = lambda *_: window
    assert_same_embeddings(embed(model, walks), whole)
    assert counts == {name: sum(map(len, stream)) for name, stream in walks.items()}


def test_repeats_beyond_the_memory_bound_are_recomputed(model, monkeypatch):
    walks = uneven_walks(model.config, LENGTHS)
    whole, counts = embed(model, walks), count_stem_frames(model)
    monkeypatch.setattr(repeats, "KEPT_BYTES", 0)
    model.window_size = lambda *_: 4
    assert_same_embeddings(embed(model, walks), whole)
    assert counts["depth"] > 22


def test_the_shorter_stream_repeats_from_its_start(model):
    (silhouettes,), (depth,) = walks_for(model.config, [7])["rgb_sils"], walks_for(model.config, [3])["depth"]
    short, repeated = ({"rgb_sils": silhouettes, "depth": frames} for frames in (depth, depth[[0, 1, 2, 0, 1, 2, 0]]))
    assert_same_embeddings(embed(model, short, ["rgb_sils+depth"]), embed(model, repeated, ["rgb_sils+depth"]))


def test_unfused_streams_may_hold_different_walks(model):
    walks = {"rgb_sils": walks_for(model.config, [3])["rgb_sils"], "depth": walks_for(model.config, [4, 5])["depth"]}
    assert [len(rows) for rows in embed(model, walks, ["rgb_sils", "depth"]).values()] == [1, 2]
    with pytest.raises(MMGaitError, match="same walks in every stream"):
        embed(model, walks, ["rgb_sils+depth"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["depth+heatmap"]}, r"Unknown output 'depth\+heatmap'.*rgb_sils\+depth"),
        ({"outputs": ["rgb_sils+heatmap"]}, "needs heatmap, but got only rgb_sils, depth"),
        ({"outputs": ["dept"]}, "Did you mean 'depth'"),
        ({"labels": [5]}, "from 0 to 4"),
        ({"labels": ["0220"]}, "they are names"),
        ({"labels": [0, 1]}, "must be 1 whole numbers"),
        ({"depth_lengths": [2]}, "add up to 3 frames"),
        ({"pixel_values": torch.zeros(1)}, "Unknown model input 'pixel_values'"),
    ],
)
def test_mistakes_are_named(model, options, message):
    walks = walks_for(model.config, [3])
    inputs = model.config.make_processor()(rgb_sils=walks["rgb_sils"], depth=walks["depth"])
    with pytest.raises(MMGaitError, match=message):
        model(**{**inputs, **options})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"streams": ["pose2d"]}, "takes image streams"),
        ({"streams": ["rgb", "rgb"]}, "distinct"),
        ({"streams": "rgb"}, "streams"),
        ({"parts": 7}, "does not divide"),
        ({"channels": [8]}, "one stride for each stage"),
        ({"distance": "euc"}, "'euclidean' or 'cosine'"),
        ({"format_version": 99}, "Upgrade mmgait-hf"),
    ],
)
def test_bad_configs_are_refused(settings, message):
    with pytest.raises(MMGaitError, match=message):
        OmniGaitConfig(**settings)


@pytest.mark.parametrize("part", ["model", "config", "processor"])
def test_pushes_are_private_by_default(model, part, tmp_path, monkeypatch):
    class Created(Exception):
        pass

    def create_repo(self, repo_id, **options):
        raise Created(options.get("private"))

    monkeypatch.setattr(HfApi, "create_repo", create_repo)
    pushed = {"model": model, "config": model.config, "processor": model.config.make_processor()}[part]
    with pytest.raises(Created, match="True"):
        pushed.push_to_hub("someone/gait")
    with pytest.raises(Created, match="True"):
        pushed.save_pretrained(str(tmp_path), push_to_hub=True)


@pytest.mark.parametrize("stream", ["rgb_sils", "depth"])
def test_plain_training_stays_channels_last(model, stream):
    layouts = []
    model.backbone.register_forward_hook(lambda *call: layouts.append(call[-1].values.stride(1)))
    with without_kernels():
        model.train()(**model.config.make_processor()(**{stream: walks_for(model.config, [20, 20])[stream]}))
    assert layouts == [1]
