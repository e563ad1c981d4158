"""A model knows the people whom it learnt from, and every page says what it was trained and tested on."""

import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from mmgait_cli import app
from mmgait_hf import Gallery, MMGaitError, load_model, score
from mmgait_hf.data.fingerprints import sequence_fingerprint
from mmgait_hf.data.writer import write_dataset
from mmgait_hf.evaluation.comparison import compare
from mmgait_hf.hub.provenance import DataSource
from mmgait_hf.modalities import Walk
from mmgait_hf.models.identity import model_digest
from mmgait_hf.models.training_walks import FINGERPRINTS_NAME, TrainingWalks
from mmgait_hf.training.loop import train
from noise_walks import evaluate, printed
from plain_scoring import labelled, make_walks
from small_runs import small

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
SEEDS = st.integers(0, 2**32)


def frames(*names):
    rng = np.random.default_rng(list(" ".join(names).encode()))
    return rng.integers(256, size=(7, 64, 64), dtype=np.uint8)


def write(folder, kind="recorded", copies=None, **splits):
    """Each letter is a person. ``copies`` gives some walks the frames of others."""
    names = {
        split: [Walk(*name) for name in product(people, ["NM-01", "NM-02", "XX-01"], ["000", "090"])]
        for split, people in splits.items()
    }

    def load(walk):
        return {"rgb_sils": frames(*(copies or {}).get(walk, walk))}

    source = DataSource(kind=kind, description=folder.name)
    write_dataset(folder, names, load, source=source, fingerprint="test", workers=1)
    return folder


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The model `first` learnt from a to d, and `second` then from the simulated e to h. The p of `mixed` is a."""
    root = tmp_path_factory.mktemp("overlap")
    train(small("steps=1", "eval_every=1"), write(root / "study", train="abcd", test="wxyz"), root / "first")
    simulated = write(root / "walkers", "simulated", train="efgh", test="stuv")
    train(small("steps=1"), simulated, root / "second", init_from=root / "first")
    write(root / "mixed", copies={Walk("p", "XX-01", "000"): ("a", "NM-02", "090")}, train="ijkl", test="pqrs")
    return root


@pytest.mark.parametrize("name", ["first", "second", "second/checkpoints/step-1"])
def test_one_renamed_walk_outside_the_protocol_gives_its_person_away(root, name):
    model = load_model(root / name)[0]
    with pytest.raises(MMGaitError, match=r"(?s)1 of the people .*: p\..*p/XX-01/000.*--allow-training-data"):
        evaluate(model, root / "mixed")
    clean = evaluate(model, root / "study")
    assert (clean.to_dict()["training_overlap"], clean.to_dict()["format_version"]) == ({"people": 0, "walks": 0}, 1)
    assert "was trained on" not in printed(clean)


def test_every_page_says_when_training_data_was_allowed(root, tmp_path):
    models, data = (root / "first", root / "second"), ("--data", root / "mixed")
    files = "--json", tmp_path / "json", "--report", tmp_path / "html", "--overwrite"
    for arguments in (("compare", *models), ("evaluate", models[1])):
        with pytest.raises(MMGaitError, match="--allow-training-data"):
            command(*arguments, *data)
        said = command(*arguments, *data, *files, "--allow-training-data")
        for page in (said, (tmp_path / "html").read_text()):
            assert "was trained on 1 of these people" in " ".join(page.split())
        saved = json.loads((tmp_path / "json").read_bytes())
        assert (saved.get("b", saved)["training_overlap"], saved["format_version"]) == ({"people": 1, "walks": 1}, 2)
    assert "Model B was trained on 1" in printed(compare(tmp_path / "json", tmp_path / "json"))


def test_periodic_evaluation_on_an_ancestors_people_is_refused_before_training(root, tmp_path):
    with pytest.raises(MMGaitError, match=r"1 of the people.*eval_every=0"):
        train(small("steps=1", "eval_every=1"), root / "mixed", tmp_path / "run", init_from=root / "first")
    assert not (tmp_path / "run").exists()


def test_calibration_refuses_them_or_says_so_in_every_answer(root, tmp_path):
    gallery, path = Gallery(*load_model(root / "first")), tmp_path / "gallery"
    gallery.enroll("Ada", rgb_sils=frames("Ada"))
    gallery.save(path)
    strangers = [frames("a", "NM-01", "000"), frames("new")]
    with pytest.raises(MMGaitError, match=r"1 of the people .*: m\."):
        gallery.calibrate(["m", "n"], false_accept_rate=0.5, rgb_sils=strangers)
    allowed = gallery.calibrate(["m", "n"], false_accept_rate=0.5, rgb_sils=strangers, allow_training_data=True)
    assert "was trained on 1 of these people" in str(allowed)

    calibrate = "calibrate", path, "--data", root / "mixed", "--false-accept-rate", 0.5, "--conditions", "NM-01"
    with pytest.raises(MMGaitError, match="--allow-training-data"):
        command(*calibrate)
    assert "trained on" not in command(*calibrate, "--subjects", "q,r")
    command(*calibrate, "--allow-training-data")
    for page in (command("gallery", path), str(Gallery.load(path).identify(rgb_sils=frames("Ada")))):
        assert "was trained on 1 of these people" in page


def test_fingerprints_hold_no_names_and_are_outside_the_digest(root, tmp_path):
    model, processor = load_model(root / "second")
    assert len(model.training_walks) == 48
    assert (root / "second" / FINGERPRINTS_NAME).stat().st_size < 48 * 8 + 100
    digest = model_digest(model, processor)
    model.save_pretrained(tmp_path)
    model.training_walks = TrainingWalks()
    model.save_pretrained(tmp_path)
    forgetful = load_model(tmp_path)[0]
    assert model_digest(forgetful, processor) == digest
    assert "is not checked" in evaluate(forgetful, root / "mixed").facts["Trained on"]
    (tmp_path / FINGERPRINTS_NAME).write_bytes((root / "second" / FINGERPRINTS_NAME).read_bytes()[:-3])
    with pytest.raises(MMGaitError, match="damaged"):
        load_model(tmp_path)


@seeded
@given(SEEDS, st.integers(1, 40), st.integers(0, 3))
def test_a_fingerprint_depends_on_the_content_and_not_on_its_form(seed, length, extra_columns):
    rng = np.random.default_rng(seed)
    clouds = [rng.normal(size=(rng.integers(8, 20), 3 + extra_columns)) for _ in range(length)]
    poses, masks = rng.normal(size=(length, 17, 3)), rng.integers(256, size=(length, 8, 8), dtype=np.uint8)
    forms = [
        (clouds, [points[:, :3].astype(np.float32) for points in clouds]),
        (poses, np.asfortranarray(poses, np.float32)),
        (masks, masks[:, None]),
    ]
    for recording, same in forms:
        assert sequence_fingerprint(recording) == sequence_fingerprint(same) is not None
    assert sequence_fingerprint(poses) != sequence_fingerprint(poses + 1e-3)


@seeded
@given(SEEDS, st.integers(2, 30))
def test_what_failing_sensors_give_everybody_is_nobodys(seed, length):
    rng = np.random.default_rng(seed)
    frozen = rng.integers(256, size=(1, 8, 8), dtype=np.uint8).repeat(length, axis=0)
    speck = np.zeros((1, 64, 64), np.uint8)
    speck[0, 5, 5] = 255
    degenerate = [frozen, np.full_like(frozen, seed % 256), speck, [np.zeros((0, 3))] * length, [np.ones((1, 3))]]
    placeholder, own = rng.normal(size=(2, length, 17, 3))
    trained = [(Walk("a", "NM", "0"), recording) for recording in (*degenerate, own)]
    known = TrainingWalks().including([*trained, *((Walk(name, "BG", "0"), placeholder) for name in "abc")])
    assert not known.find((Walk("x", "NM", "0"), recording) for recording in (*degenerate, placeholder)).walks
    assert known.find((Walk(name, "NM", "0"), own) for name in "xy").people == {"x", "y"}


@pytest.mark.parametrize(("name", "data"), list(product(["demo", "second"], ["study", "walkers"])))
def test_pages_name_the_training_data_and_the_test_data_apart(root, name, data, tmp_path):
    evaluation = evaluate(load_model(name if name == "demo" else root / name)[0], root / data)
    assert evaluation.facts["Tested on"].startswith("recorded (study)" if data == "study" else "simulated (walkers)")
    if name == "second":
        assert evaluation.facts["Trained on"] == "recorded (study), then simulated (walkers)"
        assert evaluation.to_dict()["model_data_source"]["kind"] == "recorded"
    for result in (evaluation, compare(evaluation, evaluation)):
        result.save_report(tmp_path / "page")
        page = (tmp_path / "page").read_text()
        assert ("(simulated data)" in page) == ("measured on simulated people" in page) == (data == "walkers")
        assert ("learnt only from simulated people" in page) == (name == "demo")


def test_results_of_the_first_release_are_compared(evaluation):
    new_keys = ("model_ancestry", "training_overlap", "left_out", "data_warnings")
    old = {key: value for key, value in evaluation.to_dict().items() if key not in new_keys}
    words = "walkers; fine-tuned from a model trained on recorded data: study"
    comparison = compare(old | {"model_data_source": {"kind": "simulated", "description": words}}, evaluation)
    assert comparison.facts["A trained on"].startswith("recorded (study), then simulated (walkers)")
    assert comparison.to_dict()["a"]["model_data_source"]["kind"] == "recorded"
    assert comparison.results == compare(evaluation, evaluation).results


def test_a_gallery_of_one_person_is_refused_or_named(root, tmp_path, caplog):
    with pytest.raises(MMGaitError, match="only one person"):
        evaluate(load_model(root / "first")[0], write(tmp_path / "alone", test="z"))
    embeddings, walks = make_walks(people=3)

    def keeping(is_enrolled):
        rows = [row for row, walk in enumerate(walks) if walk[1] != "NM-01" or is_enrolled(walk[0], walk[2])]
        return score(embeddings[rows], **labelled([walks[row] for row in rows]))

    with pytest.raises(MMGaitError, match="only one person in each view"):
        keeping(lambda person, view: int(view) == 90 * person)
    assert keeping(lambda person, view: person == 0 or view != "90")
    assert "only one person in the views 90" in caplog.text


def test_a_stream_in_another_drawing_is_left_out_with_the_reason(people):
    model = load_model("demo")[0]
    evaluation = evaluate(model, people, outputs="rgb_sils")
    assert set(evaluation.to_dict()["left_out"]) == {"event", "depth"}
    assert "knows it only" in evaluation.facts["Left out"]
    with pytest.raises(MMGaitError, match="Left out: depth"):
        evaluate(model, people, outputs="depth")
