import shutil
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
from web.making import make_album, serving

import hvdb

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="session")
def album_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("album") / "photos"
    make_album(folder, folder.with_name("db"))
    return folder


@pytest.fixture(scope="module")
def album(album_folder):
    """Shared, so not to be changed."""
    with hvdb.open(album_folder.with_name("db")) as photos:
        yield photos


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser):
    """Opens a collection's page. A script's error, or a request to any other host, fails the test."""
    faults = []
    with ExitStack() as stack:

        def open_page(photos, query=(), *, token=None, **options):
            url = stack.enter_context(serving(photos, token))
            page = stack.enter_context(browser.new_context(locale="en-US", **options)).new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on(
                "console",
                lambda message: "Content Security Policy" in message.text and faults.append(message),
            )
            page.on(
                "request",
                lambda each: each.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(each),
            )
            page.goto(url + (f"?{urlencode(query)}" if query else ""))
            return page

        yield open_page
    assert not faults
