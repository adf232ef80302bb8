"""`hvdb serve` with the token that it makes itself."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from helpers import HVDB
from playwright.sync_api import expect

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and a terminal")


@pytest.fixture
def serve(album_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HVDB_CONFIG", str(tmp_path / "settings"))

    @contextmanager
    def run(port=0, stdout=subprocess.PIPE):
        command = [*HVDB, "serve", "--db", album_folder.with_name("db"), "--port", str(port)]
        with subprocess.Popen(command, stdout=stdout, text=True) as server:
            try:
                yield server
            finally:
                server.terminate()

    return run


def test_only_the_token_lets_in_and_no_log_shows_it(serve, tmp_path):
    with serve() as server:
        printed = server.stdout.readline() + server.stdout.readline()
        url, file = re.search(r"at (\S+).*\nThe token is in (.*)", printed).groups()
        token = Path(file).read_text().strip()
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
            assert http.get("/api/image?id=hat").status_code == 401
            assert http.delete("/api/notions/any").status_code == 401
            assert http.get("/api/image?id=hat", headers={"authorization": f"Bearer {token}"}).is_success
    assert len(token) >= 32 and token not in printed
    assert os.stat(file).st_mode & 0o777 == 0o600


def test_the_browser_opens_signed_in_and_a_bookmark_outlasts_restarts(serve, browser, tmp_path, monkeypatch):
    os.mkfifo(opened := tmp_path / "opened")
    (script := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    script.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(script))
    screen, terminal = os.openpty()
    with serve(stdout=terminal), browser.new_context() as first_session:
        argument = opened.read_text().strip()
        page = first_session.new_page()
        page.goto(argument, wait_until="commit")
        expect(page.locator(".tile").first).to_be_visible()
        bookmark = page.url + "?id=hat"
        lasting_cookies = [cookie for cookie in first_session.cookies() if cookie["expires"] > 0]
    os.close(screen)
    os.close(terminal)
    token = (tmp_path / "settings/serve-token.txt").read_text().strip()
    assert token not in argument + bookmark

    with serve(httpx.URL(bookmark).port) as server, browser.new_context() as second_session:
        server.stdout.readline()
        second_session.add_cookies(lasting_cookies)
        page = second_session.new_page()
        page.goto(bookmark)
        expect(page.locator(".tile").first).to_be_visible()
