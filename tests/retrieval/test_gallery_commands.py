import json
import pickle
import shutil

import numpy as np
import pytest
import torch
from safetensors import safe_open
from transformers import pipeline
from typer.testing import CliRunner

import mmgait_cli
import painted_people
from extraction.conftest import Film
from mmgait_hf import MMGaitError
from mmgait_hf.data.store import GaitStore
from mmgait_hf.extraction import extract_clip
from mmgait_hf.modalities import Walk
from mmgait_hf.retrieval import passes
from mmgait_hf.sensors.plausibility import MIN_FRAMES
from model_zoo import assert_same_embeddings, embed


@pytest.fixture
def run(tmp_path, monkeypatch, model_folder):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_folder, "model")
    return lambda line: CliRunner().invoke(mmgait_cli.app, line, catch_exceptions=False).output


def test_enrol_identify_and_remove_from_files(run, walks, tmp_path):
    (tmp_path / "walk").mkdir()
    for name in ("rgb_sils", "depth"):
        (tmp_path / "walk" / f"{name}.pkl").write_bytes(pickle.dumps(walks[name][0]))
    np.save("other.npy", (walks["rgb_sils"][1] > 127).astype(float))
    assert "from rgb_sils, rgb_sils+depth: 2" in run(
        "enroll g 0220 walk --model model --stream rgb_sils --stream depth+rgb_sils"
    )
    with pytest.raises(MMGaitError, match="does not say which stream"):
        run("enroll g 0221 other.npy")
    with pytest.raises(MMGaitError, match="has depth, which cannot give ir"):
        run("identify g walk/depth.pkl --stream ir")
    assert "People in g: 2" in run("enroll g 0221 other.npy --stream rgb_sils")
    assert run("identify g walk").splitlines()[:2] == [
        "Only a ranking (query: rgb_sils)",
        "  1  0220  0.0000  rgb_sils",
    ]

    shutil.move("model", "moved")
    with pytest.raises(MMGaitError, match="--model"):
        run("identify g walk")
    assert json.loads(run("identify g walk/depth.pkl --model moved --json"))["output"] == "depth"
    with pytest.raises(MMGaitError, match="Nobody is enrolled as '999'"):
        run("gallery g --remove 0221 --remove 999")
    assert run("gallery g --remove 0220").splitlines()[1:] == ["People: 1", "  0221: 1 rgb_sils"]


def test_a_video_with_two_people_needs_a_choice(run, tmp_path):
    Film.save(tmp_path / "pair.mp4", Film().frames(18, [(0, 25, 4, (160, 30, 30)), (2, 130, 4, (30, 30, 160))]))
    with pytest.raises(MMGaitError, match=r"(?s)--person.*Person 1.*Person 2"):
        run("enroll g red pair.mp4 --model model --method background")
    assert not (tmp_path / "g").exists()
    run("enroll g red pair.mp4 --model model --person 1 --method background")
    run("enroll g blue pair.mp4 --person 2 --method background")
    answer = run("identify g pair.mp4 --person 2 --method background")
    assert answer.index("blue") < answer.index("red")
    with pytest.raises(MMGaitError, match="There is no person 3"):
        run("identify g pair.mp4 --person 3 --method background")


def test_the_passes_of_a_video_are_one_person(run, tmp_path, monkeypatch):
    there, back = (0, 25, 8, (160, 30, 30)), (45, 215, -7, (160, 30, 30))
    Film.save(tmp_path / "passes.mp4", Film().frames(72, [there, back]))
    extracted = []

    def extract(*arguments, **options):
        extracted.append(options)
        return extract_clip(*arguments, **options)

    monkeypatch.setattr(passes, "extract_clip", extract)
    said = run("enroll g Ada passes.mp4 --model model --method background")
    assert "passes.mp4 has 2 passes" in said
    assert "New entries from rgb_sils: 2." in said
    assert extracted == [{"modalities": ("rgb_sils",), "method": "background"}]
    assert "New entries from rgb_sils: 0." in run("enroll g Ada passes.mp4 --method background --person 2")
    assert "2 walks pooled)\n  1  Ada  0.0000" in run("identify g passes.mp4 --method background")

    run("embed model passes.mp4 --method background --output rows")
    with safe_open("rows", "pt") as file:
        assert json.loads(file.metadata()["walks"]) == {"rgb_sils": ["passes.mp4"] * 2}
        rows = file.get_tensor("rgb_sils")
    embedder = pipeline("gait-embedding", model="model", device="cpu")
    assert_same_embeddings(embedder("passes.mp4", method="background"), {"rgb_sils": rows.mean(0)})
    assert_same_embeddings(embedder(tmp_path / "passes.mp4", method="background", person=2), {"rgb_sils": rows[1]})


def test_a_video_is_read_by_the_network_unless_told_otherwise(run, tmp_path, pose_weights):
    there, back = (painted_people.Walker(x=x, direction=way) for x, way in ((70, 1), (400, -1)))
    Film.encode(tmp_path / "ada.mkv", [*painted_people.film([there], 12), *painted_people.film([back], 12)])
    assert "from rgb_sils: 2" in run("enroll g Ada ada.mkv --model model")


def test_a_condition_takes_its_passes_along(run, walks, tmp_path):
    for condition, walk in zip(("NM-01-001", "NM-01-002", "NM-02"), walks["rgb_sils"], strict=False):
        (folder := tmp_path / "tree/ada" / condition / "090").mkdir(parents=True)
        (folder / "rgb_sils.pkl").write_bytes(pickle.dumps(walk))
    run("prepare tree lab --train-subjects 0")
    assert "from rgb_sils: 2" in run("enroll g --model model --data lab --conditions NM-01")


def test_files_are_screened_and_pooled(run, walks, tmp_path):
    first, second, *_ = walks["rgb_sils"]
    files = {"first": first, "second": second, "blank": 0 * first, "short": first[:3], "inverted": 255 - first}
    for name, frames in files.items():
        np.save(f"{name}.npy", frames)
    for name, problem in (("blank", "blank"), ("short", "too short")):
        with pytest.raises(MMGaitError, match=f"{name}.npy.*{problem}"):
            run(f"enroll g Ada first.npy {name}.npy --stream rgb_sils --model model")
        assert not (tmp_path / "g").exists()
    assert "Changed 1 rgb_sils" in run("enroll g Ada inverted.npy --stream rgb_sils --model model")
    with pytest.raises(MMGaitError, match="too short"):
        run("identify g short.npy --stream rgb_sils")
    alone, pooled = (
        json.loads(run(f"identify g {names} --stream rgb_sils --json"))
        for names in ("second.npy", "first.npy second.npy")
    )
    assert pooled["walks"] == 2
    assert pooled["candidates"][0]["distance"] == pytest.approx(alone["candidates"][0]["distance"] / 2, rel=1e-3)


def test_embed_enrol_and_calibrate_from_a_dataset(run, people, loaded, caplog):
    run(f"embed model --data {people} --stream depth --conditions NM-01 --output out")
    with safe_open("out", "pt") as file:
        names, embeddings = json.loads(file.metadata()["walks"])["depth"], file.get_tensor("depth")
    store = GaitStore(people, "test", ["depth"])
    assert names == [list(walk) for walk in store.walks if walk.condition == "NM-01"]
    recordings = [store.read("depth", Walk(*name)) for name in names]
    assert_same_embeddings({"depth": embeddings}, embed(loaded[0], {"depth": recordings}, ["depth"]))
    assert "--overwrite" in run(f"embed model --data {people} --output out")

    with pytest.raises(MMGaitError, match="has no subject 9"):
        run(f"enroll g --model model --data {people} --subjects 9")
    said = run(f"enroll g --model model --data {people} --subjects 0009 --conditions NM-01 --stream depth")
    assert len(recordings[0]) < MIN_FRAMES <= len(recordings[1])
    assert "New entries from depth: 1." in said
    assert "/".join(names[0]) in caplog.text
    with pytest.raises(MMGaitError, match=r"at least 19 held-out people.* there are 3"):
        run(f"calibrate g --data {people} --stream depth")
    assert "of 3 held-out people" in run(f"calibrate g --data {people} --stream depth --false-accept-rate 0.25")
    np.save("depth.npy", recordings[1])
    assert run("identify g depth.npy").startswith("Match: 0009")
    np.save("depth.npy", recordings[-2])
    assert run("identify g depth.npy").startswith("No match")

    run("embed model depth.npy --output out --overwrite")
    with safe_open("out", "pt") as file:
        assert json.loads(file.metadata()["walks"]) == {"depth": ["depth.npy"]}
        assert torch.allclose(file.get_tensor("depth"), embeddings[-2:-1], atol=1e-4)
