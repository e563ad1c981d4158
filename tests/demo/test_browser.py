"""The page, as visitors use it."""

import gc
import os
import re
import stat
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

import painted_people
from demo.screenshot import CHROMIUM, choose, chromium, open_tab, visit
from extraction.conftest import Film
from mmgait_hf.demo.exhibit import Exhibit
from mmgait_hf.demo.server import serve
from mmgait_hf.demo.visitors import Visitor
from mmgait_hf.modalities import Walk
from model_zoo import tiny_model

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

NAME = "<b id=bold>Zoë</b> ${1+1} {{x}}"


@pytest.fixture(scope="module")
def exhibit():
    model = tiny_model("omnigait", streams=["rgb", "rgb_sils", "depth", "lidar_depth"])
    return Exhibit(model, model.config.make_processor(), people=3, views=2)


@pytest.fixture(scope="module")
def open_page(exhibit):
    with pytest.MonkeyPatch.context() as patch, serve(exhibit) as app, chromium() as browser:
        patch.setenv("GRADIO_HEARTBEAT_INTERVAL", "0.5")  # how soon a closed page is noticed
        assert app.local_url.startswith("http://127.0.0.1:")
        assert not (app.share or app.analytics_enabled)
        yield lambda: visit(browser, app.local_url)


@pytest.fixture(scope="module")
def page(open_page):
    page = open_page()
    yield page
    assert page.faults == []


def upload(page, clip, camera="Colour, by background subtraction"):
    open_tab(page, "Own clips")
    page.get_by_label("has agreed").check()
    page.get_by_label(camera, exact=True).check()
    page.locator("#upload input[type=file]").set_input_files(clip)


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def test_a_cross_modal_query(page, exhibit):
    expect(page.locator("#provenance")).to_contain_text("These people are simulated")
    choose(page, "Person", "0002")
    choose(page, "Query stream", "RGB silhouette + Depth")
    choose(page, "Gallery stream", "RGB")
    hits = exhibit.run(exhibit.search, Walk("0002", "NM-02", "072"), "rgb_sils+depth", "rgb", "252")
    marks = ["Right" if hit.walk.subject == "0002" else "Wrong" for hit in hits]
    cards = [
        f"{mark}\\s+Person {hit.walk.subject}RGBDistance {hit.distance:.3f}"
        for mark, hit in zip(marks, hits, strict=True)
    ]
    expect(page.locator("#results .hit")).to_have_text([re.compile(card) for card in cards])
    page.wait_for_function("[...document.querySelectorAll('#results img')].filter(i => i.naturalWidth).length == 5")


def test_exploring(page):
    open_tab(page, "Explore")
    expect(page.locator("#streams img")).to_have_count(13)
    expect(page.locator("#summary .matrix td")).to_have_count(4 * 4)
    expect(page.locator("#summary circle")).to_have_count(2 * 3 * 2 * 4)
    canvas = page.locator("#cloud canvas")
    canvas.drag_to(canvas, source_position={"x": 40, "y": 90}, target_position={"x": 120, "y": 90})
    expect(canvas).to_have_attribute("data-yaw", "1.50")
    assert canvas.evaluate("canvas => canvas.getContext('2d').getImageData(0, 0, 640, 640).data.some(Boolean)")


def test_a_clip_with_nobody_in_it_is_explained(page, tmp_path):
    open_tab(page, "Own clips")
    expect(page.locator("#upload input[type=file]")).to_have_count(0)
    upload(page, Film.save(tmp_path / "empty.mp4", Film().frames(14, people=())))
    alert = page.locator("#extracted").get_by_role("alert")
    expect(alert).to_be_visible()
    expect(alert).to_have_text(re.compile(r"Nobody was found walking[^-]*keep the camera still[^-]*$"))


def test_a_clip_gives_whole_people_by_default(page, tmp_path, pose_weights):
    upload(page, Film.encode(tmp_path / "walk.mkv", painted_people.film([painted_people.Walker()], 14)), "Colour")
    expect(page.locator("#extracted")).to_contain_text("Track 1: 0.0 to 1.4 s, quality")
    expect(page.locator("#extracted img")).to_have_count(6)


def test_own_clips_are_private_and_leave_nothing(page, open_page, tmp_path):
    red = Film.save(tmp_path / "red.mp4", Film().frames(14))
    blue = Film.save(tmp_path / "blue.mp4", Film().frames(20, [(0, 210, -5, (30, 30, 160))]))
    for clip, name, seconds in ((red, NAME, "1.4 s"), (blue, "Blue", "2.0 s")):
        upload(page, clip)
        expect(page.locator("#extracted")).to_contain_text(seconds)
        expect(page.locator("#extracted img")).to_have_count(3)
        page.get_by_label("Name", exact=True).fill(name)
        press(page, "Enrol under this name")
        expect(page.locator("#roster")).to_contain_text(name)
    press(page, "Who is this?")
    expect(page.locator("#answer bdi")).to_have_text(["Blue", NAME])
    expect(page.locator("#answer")).to_contain_text("only a ranking")
    expect(page.locator("#bold")).to_have_count(0)

    stranger = open_page()
    upload(stranger, red)
    expect(stranger.locator("#extracted img")).to_have_count(3)
    press(stranger, "Who is this?")
    expect(stranger.locator("#answer")).to_contain_text("The gallery is empty")
    assert "Zoë" not in stranger.content()

    uploads = Path(os.environ["GRADIO_TEMP_DIR"])
    assert stat.S_IMODE(uploads.stat().st_mode) == 0o700
    assert [file for file in uploads.rglob("*") if file.is_file() and file.stat().st_size] == []

    press(page, "Remove")
    expect(page.locator("#roster bdi")).to_have_text(["Blue"])
    press(page, "Erase my clip and gallery")
    expect(page.locator("#roster")).to_contain_text("Nobody is enrolled")
    expect(page.locator("#extracted img")).to_have_count(0)

    def clips_in_memory():
        return sum(type(each) is Visitor and bool(each.clip) for each in gc.get_objects())

    gc.collect()
    assert clips_in_memory() == 1
    stranger.context.close()
    deadline = time.monotonic() + 60
    while clips_in_memory() and time.monotonic() < deadline:
        time.sleep(0.5)
        gc.collect()
    assert not clips_in_memory()
