"""Fetching weights, from a small hub on the loopback address."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

WEIGHTS = np.random.default_rng(0).bytes(3_000_000)
FILES = {"config.json": b"{}", "model.safetensors": WEIGHTS}
COMMIT = "c" * 40
FETCH = """
import logging
from hvdb.training import hub
logging.basicConfig()
logging.getLogger("hvdb").setLevel("INFO")
print(hub.weights_digest(hub.fetch("maker/model", "optional.json")))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        """A missing file gets a bare 404, as from a mirror."""
        whole = FILES.get(self.path.rpartition("/")[2])
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        body = (whole or b"")[start:]
        self.send_response(404 if whole is None else 206 if start else 200)
        self.send_header("Content-Length", len(body))
        if whole:
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{hashlib.sha256(whole).hexdigest()}"')
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        self.server.sent += len(body)
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.sent = 0
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def fetch_after_a_cut(hub, home, part):
    """Fetch, into a cache where an earlier attempt left a part of the weights."""
    blobs = home / "models--maker--model/blobs"
    blobs.mkdir(parents=True, exist_ok=True)
    if part:
        (blobs / f"{hashlib.sha256(WEIGHTS).hexdigest()}.partial").write_bytes(part)
    address = f"http://127.0.0.1:{hub.server_port}"
    environment = os.environ | {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(home), "NO_PROXY": "127.0.0.1"}
    return subprocess.run([sys.executable, "-c", FETCH], env=environment, capture_output=True, text=True)


def test_a_cut_download_resumes(hub, tmp_path):
    done = fetch_after_a_cut(hub, tmp_path, WEIGHTS[:2_000_000])
    assert done.stdout.strip() == hashlib.sha256(WEIGHTS).hexdigest(), done.stderr
    assert "1 MB to go" in done.stderr
    assert hub.sent == 1_000_000 + len(FILES["config.json"])


def test_a_damaged_download_is_not_kept(hub, tmp_path):
    assert "arrived damaged" in fetch_after_a_cut(hub, tmp_path, bytes(2_000_000)).stderr
    assert fetch_after_a_cut(hub, tmp_path, None).stdout.strip() == hashlib.sha256(WEIGHTS).hexdigest()
