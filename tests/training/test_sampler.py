from collections import Counter

import numpy as np
import pytest

from mmgait_hf import MMGaitError
from mmgait_hf.data.sampler import BatchSampler, Sampling
from mmgait_hf.data.store import GaitStore
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk
from mmgait_hf.processing.processor import GaitProcessor
from mmgait_hf.training.batches import Batches
from mmgait_hf.training.catalog import load_recipe
from mmgait_hf.training.recipe import Augmentations

WALKS = [Walk(str(person), "NM-01", str(view)) for person in range(5) for view in range(1 + person)]


def numbered_frames(walk):
    """Noise whose first pixel spells out (person, view, frame). Person 4 has no infrared from view 0."""
    frames = np.random.default_rng(0).integers(256, size=(12, 3, 64, 64), dtype=np.uint8)
    frames[:, :, 0, 0] = [(int(walk.subject), int(walk.view), frame) for frame in range(12)]
    return {"rgb": frames} | ({} if walk == ("4", "NM-01", "0") else {"ir": frames})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("sampler") / "data", DataSource(kind="simulated", description="numbers")
    write_dataset(folder, {"train": WALKS, "test": []}, numbered_frames, source=source, fingerprint="1", workers=1)
    return GaitStore(folder, "train")


def spelled(samples, stream="rgb"):
    return np.array([sample.clips[stream][:, :, 0, 0] for sample in samples]).astype(int)


def test_p_people_with_k_walks_repeating_only_those_who_have_too_few(store):
    sampler = BatchSampler(store, Sampling(people=4, walks=3, frames=5), seed=0)
    for step in range(10):
        samples = sampler.draw(step)
        names = [tuple(name) for name in spelled(samples)[:, 0, :2]]
        assert [sample.label for sample in samples] == [person for person, _ in names]
        assert sorted(Counter(person for person, _ in names).values()) == [3] * 4
        assert all(count == 1 for (person, _), count in Counter(names).items() if person >= 2)


def test_ranks_share_the_batch_of_one_process(store):
    sampler = BatchSampler(store, Sampling(people=4, walks=2, frames=5), seed=3)
    shares = [sample for rank in range(4) for sample in sampler.draw(7, rank, 4)]
    assert np.array_equal(spelled(shares), spelled(sampler.draw(7)))
    assert not np.array_equal(spelled(sampler.draw(8)), spelled(sampler.draw(7)))


@pytest.mark.parametrize("shared", [True, False])
def test_streams_share_their_draws_or_not(store, shared):
    samples = BatchSampler(store, Sampling(people=4, walks=2, frames=5, shared_draws=shared), seed=0).draw(1)
    assert np.array_equal(spelled(samples)[..., 2], spelled(samples, "ir")[..., 2]) == shared
    assert (samples[0].rngs["rgb"].random() == samples[0].rngs["ir"].random()) == shared


@pytest.mark.parametrize(("policy", "summary"), [("drop", "14 walks of 5 people (1 dropped"), ("borrow", "15 walks")])
def test_walks_that_lack_a_stream(store, policy, summary):
    sampler = BatchSampler(store, Sampling(people=5, walks=5, frames=1, missing_streams=policy), seed=0)
    samples = sampler.draw(1)
    assert str(sampler).startswith(summary)
    assert ([4, 0] in spelled(samples)[:, 0, :2].tolist()) == (policy == "borrow")
    assert np.array_equal(spelled(samples)[..., 0], spelled(samples, "ir")[..., 0])


def test_a_masked_stream_is_marked_for_the_walk_that_lacks_it(store):
    sampler = BatchSampler(store, Sampling(people=5, walks=5, frames=1, missing_streams="mask"), seed=0)
    samples = sampler.draw(1)
    lacking = (spelled(samples)[:, 0, :2] == [4, 0]).all(1)
    assert lacking.sum() == 1
    assert [sample.masked for sample in samples] == [{"ir"} if lacks else set() for lacks in lacking]
    masks = Batches(sampler, GaitProcessor(streams=store.streams), Augmentations())[1].masks
    assert {name: mask.tolist() for name, mask in masks.items()} == {"ir_mask": (~lacking).tolist()}
    with pytest.raises(MMGaitError, match="gaitbase takes no masks"):
        load_recipe("gaitbase-tiny", ["batch.missing_streams=mask"])


def test_a_stream_may_have_its_own_number_of_frames(store):
    samples = BatchSampler(store, Sampling(people=2, frames=2, stream_frames={"ir": 7}), seed=0).draw(1)
    assert (spelled(samples).shape[1], spelled(samples, "ir").shape[1]) == (2, 7)
    with pytest.raises(MMGaitError, match="Did you mean 'pose3d'"):
        load_recipe("gaitbase-tiny", ["batch.stream_frames={pose3: 7}"])


def test_reading_only_some_streams_does_not_change_their_clips(store):
    sampler = BatchSampler(store, Sampling(people=4, frames=5, shared_draws=False), seed=0)
    some = sampler.draw(1, streams=["ir"])
    assert list(some[0].clips) == ["ir"]
    assert np.array_equal(spelled(some, "ir"), spelled(sampler.draw(1), "ir"))


def test_too_few_people_is_an_error(store):
    with pytest.raises(MMGaitError, match="needs 8 people, but the train split has 5"):
        BatchSampler(store, Sampling(people=8), seed=0)


@pytest.mark.parametrize("length", [1, 3, 10, 11, 50])
def test_frame_choice(length):
    rng = np.random.default_rng(0)
    for _ in range(20):
        unordered = Sampling(frames=10).choose_frames(length, rng)
        assert len(unordered) == 10
        assert (len(set(unordered)) == 10) == (length >= 10)
        ordered = Sampling(frames=10, ordered=True, slack=4).choose_frames(length, rng)
        assert len(ordered) == 10
        assert (np.diff(ordered) % length).sum() < 14
        assert max(*ordered, *unordered) < length
