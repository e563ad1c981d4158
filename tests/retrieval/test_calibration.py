import numpy as np
import pytest

from mmgait_hf import Gallery, MMGaitError
from mmgait_hf.retrieval.calibration import choose_threshold

STRANGERS = [f"stranger {number}" for number in range(39)]


@pytest.fixture
def calibrated(gallery, noise):
    entries = noise(3)
    gallery.enroll_embeddings(["a", "b", "c"], entries, "rgb_sils")
    gallery.calibrate_embeddings(STRANGERS, noise(39), "depth")
    return gallery, entries


@pytest.mark.parametrize("walks_each", [1, 8])
def test_new_strangers_are_accepted_at_the_chosen_rate(walks_each):
    """Distances are uniform, so a threshold is its own true rate. A person's walks are all alike: the worst case."""
    rng, names = np.random.default_rng(0), np.repeat(STRANGERS, walks_each)
    rates, bounds = np.transpose([choose_threshold(names, rng.random(39).repeat(walks_each), 0.1) for _ in range(800)])
    assert rates.mean() == pytest.approx(0.1, abs=0.005)
    assert (rates <= bounds).mean() == pytest.approx(0.95, abs=0.025)


def test_few_people_support_no_small_rate_however_many_walks():
    nearest = np.linspace(1, 2, 1900)
    with pytest.raises(MMGaitError, match=r"1% needs at least 99 held-out people.* there are 19.* 0\.05 or more"):
        choose_threshold(STRANGERS[:19] * 100, nearest, 0.01)
    threshold, bound = choose_threshold(STRANGERS[:19] * 100, nearest, 0.05)
    assert 0.999 < threshold < 1
    assert bound == pytest.approx(1 - 0.05 ** (1 / 19))
    with pytest.raises(MMGaitError, match="between 0 and 1"):
        choose_threshold(STRANGERS, nearest[:39], 5)


def test_a_larger_gallery_gets_a_stricter_threshold_that_holds(gallery, noise):
    names, thresholds = [str(number) for number in range(600)], []
    for added in (3, 300):
        gallery.enroll_embeddings([f"person {number}" for number in range(added)], noise(added), "rgb_sils")
        thresholds.append(gallery.calibrate_embeddings(names, noise(600), "depth", false_accept_rate=0.2).threshold)
        accepted = [gallery.identify_embedding(query, "depth").verdict == "match" for query in noise(400)]
        assert np.mean(accepted) == pytest.approx(0.2, abs=0.07)
    assert thresholds[1] < 0.8 * thresholds[0]


def test_a_threshold_is_for_one_pair_of_outputs(calibrated, noise):
    gallery, entries = calibrated
    assert gallery.identify_embedding(entries[1], "depth").match == "b"
    far = gallery.identify_embedding(entries[1] + 50, "depth")
    assert (far.verdict, far.match, len(far)) == ("no match", None, 3)
    assert "39 held-out people" in far.note
    assert gallery.identify_embedding(entries[1], "ir").verdict == "ranking"
    gallery.enroll_embeddings(["d"], noise(1), "event")
    assert gallery.identify_embedding(entries[1], "depth").verdict == "ranking"
    assert gallery.identify_embedding(entries[1], "depth", among="rgb_sils").verdict == "match"


def test_it_outlives_a_save_and_a_removal_but_not_an_enrolment(calibrated, loaded, noise, tmp_path):
    gallery, entries = calibrated
    gallery.save(tmp_path / "gallery")
    other = Gallery.load(tmp_path / "gallery", *loaded)
    other.remove("a")
    other.save(tmp_path / "gallery")
    gallery.save(tmp_path / "gallery")
    assert gallery.identify_embedding(entries[1], "depth").match == "b"
    assert b"stranger" not in (tmp_path / "gallery").read_bytes()

    other.enroll_embeddings(["d"], noise(1), "rgb_sils")
    other.save(tmp_path / "gallery")
    gallery.save(tmp_path / "gallery")
    answer = gallery.identify_embedding(entries[1], "depth")
    assert answer.verdict == "ranking"
    assert "has grown" in answer.note


def test_calibrating_from_walks_refuses_enrolled_people(gallery, walks):
    gallery.enroll("a", depth=walks["depth"][0])
    with pytest.raises(MMGaitError, match="leave out a"):
        gallery.calibrate(list("abcd"), depth=walks["depth"], false_accept_rate=0.25)
    with pytest.raises(MMGaitError, match="each of the 3 walks"):
        gallery.calibrate("bcd", depth=walks["depth"][1:], false_accept_rate=0.25)
    gallery.calibrate(list("bcd"), depth=walks["depth"][1:], false_accept_rate=0.25)
    assert [gallery.identify(depth=walk).match for walk in walks["depth"]] == ["a", None, None, None]
