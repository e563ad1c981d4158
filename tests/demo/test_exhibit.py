import base64
import io
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import yaml
from packaging.requirements import Requirement
from PIL import Image

from extraction.conftest import Film
from mmgait_hf import STREAMS, MMGaitError
from mmgait_hf.demo import visitors
from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.demo.overview import Overview
from mmgait_hf.demo.views import animate, cloud_frames, render
from mmgait_hf.demo.widgets import PAGE_FILES
from mmgait_hf.evaluation.benchmark import evaluate_model
from mmgait_hf.modalities import Walk
from model_zoo import tiny_model

ROOT = Path(__file__).parents[2]


def exhibit_of(family, *data, **options):
    model = tiny_model(family)
    return Exhibit(model, model.config.make_processor(), *data, **options)


def finished(exhibit):
    overview = Overview(exhibit)
    overview.start()
    overview.done.result(timeout=120)
    return overview


def test_the_matrix_and_the_searches_of_a_dataset_are_the_benchmarks(people):
    exhibit = exhibit_of("crossmodal", people)
    results = evaluate_model(exhibit.model, exhibit.processor, people, all_walks=True).results
    matrix = finished(exhibit).matrix
    assert {f"{probe}->{gallery}": cell for (probe, gallery), cell in matrix.items()} == {
        task: pytest.approx(conditions["NM"]) for task, conditions in results.items()
    }
    queries = [walk for walk in exhibit.probes if walk.condition == "NM-02" and exhibit.has("rgb_sils", walk)]
    rates = [
        np.mean(
            [
                exhibit.search(q, "rgb_sils", "depth", other)[0].walk.subject == q.subject
                for q in queries
                if q.view == view
            ]
        )
        for view, other in (("000", "180"), ("180", "000"))
    ]
    assert 100 * np.mean(rates) == pytest.approx(results["rgb_sils->depth"]["NM"]["rank1"])
    own = exhibit.gallery[0]
    assert own not in [hit.walk for hit in exhibit.search(own, "depth", "rgb_sils", own.view)]
    with pytest.raises(MMGaitError, match="was not recorded"):
        exhibit.search(Walk("0001", "NM-01", "000"), "depth", "depth", "000")


def test_distractors_count_in_the_matrix_and_a_search_shows_only_templates(people):
    exhibit = exhibit_of("gaitbase", people, protocol="mmgait-v2")
    results = evaluate_model(exhibit.model, exhibit.processor, people, protocol="mmgait-v2").results
    assert finished(exhibit).matrix["rgb_sils", "rgb_sils"] == pytest.approx(results["rgb_sils->rgb_sils"]["BG"])
    hits = exhibit.search(exhibit.probes[0], "rgb_sils", "rgb_sils", "180")
    assert {hit.walk.condition for hit in hits} == {"NM-01", "NM-02"}


def test_only_a_model_that_fuses_any_streams_lets_visitors_combine_them():
    anchored, free = (exhibit_of(name, people=2, views=2) for name in ("omnigaitpp", "omnigait-any"))
    assert (anchored.fuses_any, free.fuses_any) == (False, True)
    assert free.name_output(["pose2d", "rgb_sils", "radar_pcd"]) == "rgb_sils+pose2d+radar_pcd"
    with pytest.raises(MMGaitError, match="Choose one or more streams"):
        free.name_output([])
    summary, styles = render("summary", finished(free)), (PAGE_FILES / "style.css").read_text()
    assert summary.count("<td") == 13 * 13
    assert all(f".{colour} " in styles for colour in re.findall(r'class="(c\d+)"', summary))


def test_a_pose_model_has_an_overview_and_explains_that_it_takes_no_video(tmp_path):
    exhibit = exhibit_of("gaitgraph2", people=2, views=2)
    assert render("summary", finished(exhibit)).count("<circle") == 2 * 4
    with pytest.raises(MMGaitError, match="cannot give pose2d"):
        visitors.Visitors(exhibit).get("me").receive(
            Film.save(tmp_path / "clip.mp4", Film().frames(14)), "Colour, by background subtraction", True
        )


def test_every_stream_moves_and_odd_frames_are_drawn():
    streams = exhibit_of("gaitbase").read(Walk("0001", "NM-01", "072"))
    assert list(streams) == list(STREAMS)
    odd = [("rgb_sils", streams["rgb_sils"][..., 10:54]), ("radar_pcd", [np.zeros((0, 3)), *streams["radar_pcd"]])]
    for name, recording in [*streams.items(), *odd]:
        address = animate(name, recording)
        assert Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).n_frames > 10
    assert 140 < np.ptp(np.array(cloud_frames(streams["lidar_pcd"])[0])[:, 2]) < 210


def test_refused_uploads_are_deleted_too(tmp_path, monkeypatch):
    visitor = visitors.Visitors(exhibit_of("gaitbase")).get("me")
    clip = tmp_path / "clip.mp4"
    for message, limits, has_consent in (
        ("has agreed", {}, False),
        ("limit of 1 seconds", {"MAX_SECONDS": 1}, True),
        ("limit of 0.001 MB", {"MAX_MEGABYTES": 0.001}, True),
    ):
        with monkeypatch.context() as patch, pytest.raises(MMGaitError, match=message):
            for name, limit in limits.items():
                patch.setattr(visitors, name, limit)
            visitor.receive(Film.save(clip, Film().frames(14)), "Colour, by background subtraction", has_consent)
        assert not clip.exists()
    with pytest.raises(MMGaitError, match="Upload a clip first"):
        visitor.identify(0, "rgb_sils")


def test_the_longest_idle_visitor_makes_room(monkeypatch):
    monkeypatch.setattr(visitors, "MAX_VISITORS", 2)
    present = visitors.Visitors(exhibit_of("gaitbase"))
    first, second, *_ = (present.get(session) for session in "abac")
    assert present.get("a") is first
    assert present.get("b") is not second


def test_the_space_installs_what_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = {line for line in project["dependencies"] + extras["video"] + extras["demo"] if "mmgait-hf" not in line}
    assert set(re.findall(r"(?m)^\w.*", (ROOT / "spaces/requirements.txt").read_text())) == needed
    card = yaml.safe_load((ROOT / "spaces/README.md").read_text().split("---")[1])
    (gradio,) = (Requirement(line) for line in needed if line.startswith("gradio"))
    assert card["sdk_version"] in gradio.specifier
