"""The page in headless Chromium, against a real `hvdb serve`."""

import json
import re
import shutil
import subprocess

import pytest
from helpers import HVDB, picture
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture
def page(demo):
    with subprocess.Popen([*HVDB, "serve", "--port", "0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            url, problems = json.loads(server.stdout.readline())["url"], []
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
                page.on("pageerror", lambda error: problems.append(error))
                page.on(
                    "request", lambda request: request.url.startswith(url) or problems.append(request.url)
                )
                page.goto(url)
                yield page
            assert not problems
        finally:
            server.terminate()


def first_hit(page, panel):
    return page.locator(".panel", has=page.get_by_role("heading", name=panel)).locator(".tile > a").first


def test_search_create_a_notion_blend_and_go_back(page, demo):
    page.get_by_role("link", name="Search with cat-blue.jpg").click()
    expect(first_hit(page, "Plain search")).to_have_attribute("title", re.compile("^cat-"))
    page.get_by_role("checkbox", name="colors").check()
    expect(first_hit(page, "By colors")).to_have_attribute("title", re.compile("-blue"))

    page.get_by_role("checkbox", name="colors").uncheck()
    page.get_by_label("Prompts, one on each line").fill("a cat\na rocket\ncoins\na man\na cup")
    expect(first_hit(page, "By your prompts")).to_have_attribute("title", re.compile("^cat-"))
    page.get_by_label("Name of the new notion").fill("subject")
    page.keyboard.press("Enter")
    expect(first_hit(page, "By subject")).to_be_visible()
    assert demo.info().notions == ["colors", "subject"]

    page.get_by_label("Weight of colors").fill("0.25")
    expect(first_hit(page, "By subject 80% + colors 20%")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Weight of colors")).to_have_value("0.25")
    page.go_back()
    expect(page.get_by_role("checkbox", name="colors")).not_to_be_checked()

    first_hit(page, "By subject").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Nearest in subject")
    expect(page.get_by_alt_text("Saliency map")).to_be_visible()


def test_uploads_filters_errors_and_new_images(page, demo_photos, tmp_path):
    markup = "<img src=x onerror=boom()>"
    picture(1).save(tmp_path / f"{markup}.jpg")
    shutil.copy(tmp_path / f"{markup}.jpg", tmp_path / "twin.jpg")
    expect(page.locator(".tile")).to_have_count(48)
    subprocess.run([*HVDB, "ingest", tmp_path / f"{markup}.jpg", "twin.jpg"], check=True)
    page.get_by_role("link", name="Duplicates").click()
    expect(page.locator(".panel")).to_contain_text(markup)

    page.locator("#file").set_input_files(demo_photos / "coins-red.jpg")
    expect(first_hit(page, "Plain search")).to_have_attribute("title", "coins-red.jpg")
    for where, message in [("width<5", "Nothing matches"), ("colour=red", "Unknown field")]:
        page.get_by_label("Filter", exact=True).fill(where)
        page.keyboard.press("Enter")
        expect(page.get_by_role("main")).to_contain_text(message)
        page.get_by_label(f"Remove the filter {where}").click()

    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_label("Describe an image").fill("a rocket")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="a rocket")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
