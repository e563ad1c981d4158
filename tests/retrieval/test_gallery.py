import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from transformers import pipeline

from mmgait_hf import Gallery, MMGaitError, load_model
from model_zoo import assert_same_embeddings, embed, tiny_model, walks_for


def test_a_cross_modal_ranking_has_the_models_own_distances(gallery, walks):
    for name, walk in zip("abcd", walks["rgb_sils"], strict=True):
        gallery.enroll(name, rgb_sils=walk)
    answer = gallery.identify(lidar_depth=walks["lidar_depth"][2], top_k=3)

    embeddings = embed(gallery.model, walks, ["rgb_sils", "lidar_depth"])
    distances = (embeddings["rgb_sils"] - embeddings["lidar_depth"][2]).norm(dim=-1).mean(-1)
    assert [each.name for each in answer] == ["abcd"[row] for row in distances.argsort()[:3]]
    assert [each.distance for each in answer] == pytest.approx(distances.sort().values[:3].tolist(), rel=1e-3)
    assert (answer.verdict, answer.match, answer[0].accepted) == ("ranking", None, None)
    assert "only a ranking" in str(answer)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_each_person_is_listed_once_at_their_nearest_entry(loaded, noise, distance):
    model = copy.deepcopy(loaded[0])
    model.config.distance = distance
    gallery, entries, query = Gallery(model, loaded[1]), noise(700), noise(1)[0]
    names = [f"p{row % 90}" for row in range(700)]
    gallery.enroll_embeddings(names[:400], entries[:400], "depth")
    for row in range(400, 700):
        gallery.enroll_embeddings([names[row]], entries[row : row + 1], "rgb")

    parts = (entries - query).norm(dim=-1) if distance == "euclidean" else 1 - F.cosine_similarity(entries, query, -1)
    nearest = {}
    for row in parts.mean(-1).argsort().tolist():
        nearest.setdefault(names[row], (names[row], "depth" if row < 400 else "rgb", parts[row].mean().item()))
    answer = gallery.identify_embedding(query, "ir", top_k=1000)
    assert [(each.name, each.output, pytest.approx(each.distance, abs=1e-5)) for each in answer] == [*nearest.values()]
    assert {each.output for each in gallery.identify_embedding(query, "ir", among="rgb", top_k=90)} == {"rgb"}


def test_streams_fusions_and_several_walks(gallery, walks):
    pair = {name: walks[name][0] for name in ("depth", "rgb_sils")}
    assert gallery.enroll("a", **pair) == 2
    assert gallery.enroll("a", **pair) == 0
    assert gallery.enroll("b", outputs="depth+rgb_sils", **{name: walks[name][:2] for name in pair}) == 2
    assert gallery.people == {"a": {"depth": 1, "rgb_sils": 1}, "b": {"rgb_sils+depth": 2}}
    answer = gallery.identify(**pair)
    assert (answer.output, answer[0].name, answer[0].output) == ("rgb_sils+depth", "b", "rgb_sils+depth")
    assert gallery.identify(output="depth", **pair)[0].name == "a"


@pytest.mark.parametrize("family", ["multigaitpp", "gaitgraph2"])
def test_other_families_even_in_training_mode(family, tmp_path):
    model = tiny_model(family).train()
    gallery, walks = Gallery(model, model.config.make_processor()), walks_for(model.config, [8, 8])
    first, second = ({name: both[row] for name, both in walks.items()} for row in (0, 1))
    gallery.enroll("first", **first)
    gallery.enroll("second", **second)
    gallery.save(tmp_path / "gallery")
    best = Gallery.load(tmp_path / "gallery", model).identify(**second)[0]
    assert (best.name, best.distance, model.training) == ("second", pytest.approx(0, abs=1e-5), True)
    with pytest.raises(MMGaitError, match="not loaded from a folder"):
        Gallery.load(tmp_path / "gallery")


def test_names_that_look_the_same_are_one_person(gallery, noise):
    gallery.enroll_embeddings(["Zoe\u0308 ", "Zo\u00eb", "0220", "220"], noise(4), "depth")
    assert gallery.people == {"0220": {"depth": 1}, "220": {"depth": 1}, "Zo\u00eb": {"depth": 2}}


def test_the_gallery_keeps_its_own_copy(gallery, noise):
    rows = noise(1)
    query = rows[0].clone()
    gallery.enroll_embeddings(["a"], rows, "depth")
    rows += 1
    assert gallery.identify_embedding(query, "depth")[0].distance == 0


def test_mistakes_are_explained_and_change_nothing(gallery, walks, noise):
    sils = walks["rgb_sils"]
    with pytest.raises(MMGaitError, match="empty"):
        gallery.identify(rgb_sils=sils[0])
    gallery.enroll("a", rgb_sils=sils[0])
    mistakes = [
        ("line of text", lambda: gallery.enroll(220, rgb_sils=sils[1])),
        ("line of text", lambda: gallery.enroll("\x1b[2J", rgb_sils=sils[1])),
        ("Name each stream", lambda: gallery.enroll("b")),
        ("Did you mean 'rgb_sils'", lambda: gallery.enroll("b", rgb_sil=sils[1])),
        ("depth: got shape", lambda: gallery.enroll("b", rgb_sils=sils[1], depth=np.zeros((3, 2)))),
        ("blank", lambda: gallery.enroll("b", rgb_sils=[sils[1], np.zeros_like(sils[1])])),
        ("blank", lambda: gallery.identify(rgb_sils=np.zeros_like(sils[1]))),
        ("too short", lambda: gallery.enroll("b", rgb_sils=sils[1], depth=walks["depth"][1][:5])),
        ("too short", lambda: gallery.identify(rgb_sils=sils[1][:5])),
        ("too short", lambda: gallery.identify(rgb_sils=sils[1][:2].repeat(10, axis=0))),
        ("too short", lambda: gallery.calibrate(["b", "c"], false_accept_rate=0.5, rgb_sils=[sils[1], sils[2][:1]])),
        ("Unknown output", lambda: gallery.identify(ir=walks["ir"][0], depth=walks["depth"][0])),
        ("top_k", lambda: gallery.identify(rgb_sils=sils[1], top_k=0)),
        ("holds: rgb_sils", lambda: gallery.identify(rgb_sils=sils[1], among="depth")),
        ("have the shape", lambda: gallery.enroll_embeddings(["b"], noise(1), "depth")),
        ("NaN", lambda: gallery.enroll_embeddings(["b"], noise(1) * np.nan, "depth")),
        ("Enrolled: a", lambda: gallery.remove("b")),
    ]
    for message, mistake in mistakes:
        with pytest.raises(MMGaitError, match=message):
            mistake()
    assert gallery.people == {"a": {"rgb_sils": 1}}


def test_pooled_walks_each_find_their_own_nearest_entry(gallery, noise):
    entries, queries = noise(30), noise(3)
    gallery.enroll_embeddings([f"p{row // 3}" for row in range(30)], entries, "depth")
    distances = (entries[:, None] - queries).norm(dim=-1).mean(-1).view(10, 3, 3).amin(1).mean(1)
    answer = gallery.identify_embeddings(queries, "depth", top_k=10)
    assert [each.name for each in answer] == [f"p{person}" for person in distances.argsort()]
    assert [each.distance for each in answer] == pytest.approx(distances.sort().values.tolist())
    assert "3 walks pooled" in str(answer)
    assert not answer.warnings
    gallery.enroll_embeddings(["other"], queries[:1], "ir")
    assert "different streams (depth, ir)" in str(gallery.identify_embeddings(queries, "depth", top_k=11))


def test_a_list_of_walks_is_pooled_and_changes_are_said(gallery, walks, caplog):
    sils = walks["rgb_sils"]
    gallery.enroll("a", rgb_sils=sils[0])
    assert not caplog.text
    alone = [gallery.identify(rgb_sils=walk)[0].distance for walk in sils[1:]]
    assert gallery.identify(rgb_sils=sils[1:])[0].distance == pytest.approx(np.mean(alone), rel=1e-4)
    assert gallery.enroll("a", rgb_sils=255 - sils[0]) == 0
    assert "Changed 1 rgb_sils" in caplog.text


def test_two_people_in_one_array_are_not_enrolled():
    model = tiny_model("gaitgraph")
    gallery, poses = Gallery(model, model.config.make_processor()), walks_for(model.config, [30, 30])["pose2d"]
    with pytest.raises(MMGaitError, match=r"\(30, 2, 17, 3\)"):
        gallery.enroll("a", pose2d=np.stack(poses, axis=1))
    assert not gallery.people


def test_a_drawing_that_the_model_does_not_know_is_left_out_unless_asked_for(walks, caplog):
    gallery, pair = Gallery(*load_model("demo")), {name: walks[name][0] for name in ("depth", "rgb_sils")}
    assert gallery.enroll("a", **pair) == 1
    assert gallery.identify(**pair).output == "rgb_sils"
    assert "Left out: depth" in caplog.text
    with pytest.raises(MMGaitError, match="knows it only"):
        gallery.enroll("a", outputs="depth", **pair)


def test_the_pipeline_embeds_and_saves_a_plain_folder(model_folder, loaded, walks, tmp_path):
    embedder = pipeline("gait-embedding", model=str(model_folder), device="cpu")
    rows = [{name: walks[name][row] for name in ("rgb_sils", "depth")} for row in range(4)]
    assert list(embedder(rows[0])) == ["rgb_sils", "depth"]
    fused = torch.stack([each["depth+rgb_sils"] for each in embedder(rows, outputs="depth+rgb_sils", batch_size=3)])
    assert_same_embeddings({"depth+rgb_sils": fused}, embed(loaded[0], walks, ["depth+rgb_sils"]))
    assert len(list(embedder(row for row in rows))) == 4
    with pytest.raises(MMGaitError, match="name its streams"):
        embedder(walks["depth"][0])
    with pytest.raises(MMGaitError, match="one walk"):
        embedder({"depth": walks["depth"]})
    embedder.save_pretrained(tmp_path)
    assert "custom_pipelines" not in (tmp_path / "config.json").read_text()
    assert load_model(tmp_path)[1].to_dict()["streams"] == loaded[1].streams


def test_the_core_imports_neither_gradio_nor_datasets():
    code = "import sys, mmgait_hf; sys.exit(bool({'gradio', 'datasets'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
