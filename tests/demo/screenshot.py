"""Driving the page in headless Chromium. As a script, it retakes the manual's picture with the packaged model."""

import io
import shutil
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
expect.set_options(timeout=90_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


def visit(browser, url, width=1320):
    """A page in a browser profile of its own. Its `faults` are script errors, and the requests that it was denied."""
    page = browser.new_context(viewport={"width": width, "height": 640}).new_page()
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.route(
        lambda address: urlsplit(address).hostname != "127.0.0.1",
        lambda route: (page.faults.append(route.request.url), route.abort()),
    )
    page.goto(url)
    expect(page.locator("#results .verdict")).to_be_visible()
    return page


def choose(page, label, option):
    page.get_by_label(label, exact=True).locator("visible=true").click()
    page.get_by_role("option", name=option, exact=True).click()
    expect(page.get_by_role("option")).to_have_count(0)  # the list fades out


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def photograph(page, top, bottom):
    """The page's full width, from above one element to below another."""
    page.wait_for_timeout(700)  # for Gradio's fades
    first, last = page.locator(top).bounding_box(), page.locator(bottom).bounding_box()
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    return picture.crop((0, int(first["y"]) - 12, picture.width, int(last["y"] + last["height"]) + 8))


def retake(path):
    from mmgait_hf import load_model
    from mmgait_hf.demo.exhibit import Exhibit
    from mmgait_hf.demo.server import serve

    with serve(Exhibit(*load_model())) as app, chromium() as browser:
        page = visit(browser, app.local_url)
        retrieve = photograph(page, "#header", "#results")
        open_tab(page, "Explore")
        expect(page.locator("#summary .matrix")).to_be_visible()
        explore = photograph(page, "#streams", "#summary")
    both = Image.new("RGB", (retrieve.width, retrieve.height + explore.height))
    both.paste(retrieve)
    both.paste(explore, (0, retrieve.height))
    both.quantize(method=Image.Quantize.FASTOCTREE).save(path, optimize=True)


if __name__ == "__main__":
    retake(sys.argv[1])
