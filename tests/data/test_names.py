"""Names with markup, quotes, formulas or terminal codes stay text, from a folder's name to each place that shows it."""

import json
import pickle
from html.parser import HTMLParser

import numpy as np
import pytest
from typer.testing import CliRunner

from mmgait_cli import app
from mmgait_hf import Gallery
from mmgait_hf.data.store import GaitStore
from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.demo.overview import Overview
from mmgait_hf.demo.views import render
from mmgait_hf.modalities import Walk
from mmgait_hf.models.saving import save_model
from model_zoo import tiny_model

NAMES = ["=1+1", "\"><img id=x onerror='y'>", "[bold red]{{7*7}}&amp;", "\x1b[2Jwipe\u202e"]
SHOWN = [*NAMES[:3], "\\x1b[2Jwipe\\u202e"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.attributes = "", set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, color=True).output


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("names"), np.random.default_rng(0)
    for name in NAMES:
        for walk in ("NM-01/0", "NM-01/<i>", "NM-02/0", "NM-02/<i>"):
            (files := folder / "release" / name / walk).mkdir(parents=True)
            (files / "rgb_sils.pkl").write_bytes(pickle.dumps(random.integers(0, 256, (6, 64, 64), np.uint8)))
    for name in NAMES[1:]:
        (folder / "release" / name / "NM-01/0/ir.pkl").write_bytes(b"")
    save_model(model := tiny_model("gaitbase"), folder / "model", "A test model.")
    summary = run("prepare", folder / "release", folder / "data", "--train-subjects", 0, "--source", NAMES[1])
    return folder, (model, model.config.make_processor()), summary


def test_in_the_terminal(study):
    folder, _, summary = study
    assert {walk.subject for walk in GaitStore(folder / "data", "test").walks} == set(SHOWN)
    gallery, walk = folder / "gallery", folder / "release/=1+1/NM-02/0"
    run("enroll", gallery, "--data", folder / "data", "--model", folder / "model")
    for text in (summary, run("gallery", gallery), run("identify", gallery, walk)):
        assert all(name in text for name in SHOWN[1:])
        assert all(line.isprintable() for line in text.splitlines())
    answer = json.loads(run("identify", gallery, walk, "--json"))
    assert {candidate["name"] for candidate in answer["candidates"]} == set(SHOWN)


def test_in_the_demo(study):
    folder, loaded, _ = study
    exhibit, gallery = Exhibit(*loaded, folder / "data"), Gallery(*loaded)
    query = Walk(NAMES[1], "NM-02", "<i>")
    for name in SHOWN:
        gallery.enroll(name, **exhibit.read(Walk(name, "NM-01", "0"), "rgb_sils"))
    (overview := Overview(exhibit)).start()
    overview.done.result(timeout=120)
    hits = exhibit.search(query, "rgb_sils", "rgb_sils", "0")
    for html, names in (
        (render("header", exhibit), NAMES[1:2]),
        (render("retrieval", exhibit, query, "rgb_sils", "rgb_sils", hits, 5), [*SHOWN, "<i>"]),
        (render("summary", overview), SHOWN),
        (render("roster", gallery.people), SHOWN),
        (render("ranking", gallery.identify(**exhibit.read(query, "rgb_sils"))), SHOWN),
        (render("problem", NAMES[1]), NAMES[1:2]),
    ):
        page = Page(html)
        assert all(name in page.text for name in names)
        assert "onerror" not in page.attributes
    exhibit.close()
