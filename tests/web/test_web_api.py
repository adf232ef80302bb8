"""The HTTP API and its guards, in process."""

import os
import shutil
import sys
from io import BytesIO

import pytest
from fastapi.testclient import TestClient
from helpers import picture
from PIL import Image

from hvdb_cli.web.guard import Access
from hvdb_cli.web.server import make_app


@pytest.fixture
def http(demo):
    return TestClient(make_app(demo, Access()), base_url="http://127.0.0.1")


@pytest.fixture
def cat(demo_photos):
    return str(demo_photos / "cat-red.jpg")


def test_browsing_reaches_every_point_once(http):
    seen, cursor = [], ""
    while cursor is not None:
        page = http.get("/api/points", params={"limit": 20, "cursor": cursor}).json()
        seen, cursor = seen + [hit["id"] for hit in page["hits"]], page["cursor"]
    assert len(seen) == len(set(seen)) == 48
    assert "/api/search" in http.get("/openapi.json").json()["paths"]


def test_searching_and_saving_a_notion(http, demo, cat):
    hits = http.post("/api/search", json={"id": cat, "notions": {"colors": 1}}).json()["hits"]
    assert [hit["id"] for hit in hits] == [hit.id for hit in demo.search(cat, notion="colors")]
    with open(cat, "rb") as file:
        upload = http.post("/api/uploads", content=file.read()).json()
    assert http.post("/api/search", json=upload).json()["hits"][0]["id"] == cat
    new = {"name": "mine", "prompts": ["a cat", "a rocket", "coins"]}
    assert [http.post("/api/notions", json=new).status_code for _ in range(2)] == [201, 409]
    assert http.post("/api/prompts", json={"id": cat, "notions": {"mine": 1}}).json()["mine"][0][0] == "a cat"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"text": "x", "k": 501}, 422),
        ({"text": "x", "prompts": list(map(str, range(501)))}, 422),
        ({"text": "x", "prompts": "/etc/hostname"}, 422),
        ({"path": "/etc/hostname"}, 422),
        ({"text": "x" * (2 << 20)}, 413),
        ({}, 400),
        ({"text": "x", "where": ["nothing=1"]}, 404),
        ({"upload": "forgotten"}, 404),
    ],
)
def test_limits(http, body, status):
    response = http.post("/api/search", json=body)
    assert response.status_code == status
    assert isinstance(response.json()["detail"], str)


def test_no_path_is_read_from_a_request(http, demo, tmp_path):
    picture(0).save(tmp_path / "private.jpg")
    demo.export_notion("colors", tmp_path / "c.notion")
    assert http.get("/api/image", params={"id": str(tmp_path / "private.jpg")}).status_code == 404
    for body in (
        {"id": str(tmp_path / "private.jpg")},
        {"text": "x", "notions": {"c.notion": 1}},
        {"text": "x", "ignore": "c.notion"},
    ):
        assert http.post("/api/search", json=body).status_code == 404
    assert http.get("/%2e%2e/server.py").status_code == 404
    assert http.post("/api/uploads", content=b"http://127.0.0.1/x.jpg").status_code == 415
    assert http.post("/api/uploads", headers={"content-length": str(200 << 20)}).status_code == 413


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse the name")
def test_images_are_served_only_while_they_decode(http, demo, tmp_path):
    import pillow_heif

    path = tmp_path / os.fsdecode(b"\xff.heic")
    pillow_heif.from_pillow(picture(0, (900, 600))).save(tmp_path / "plain.heic")
    shutil.move(tmp_path / "plain.heic", path)
    demo.ingest(path)
    url = f"/api/image?id={tmp_path}/%FF.heic"
    assert Image.open(BytesIO(http.get(url).content), formats=["JPEG"]).size == (320, 213)
    assert (
        http.post(
            "/api/search",
            content=f'{{"id": "{tmp_path}/\\udcff.heic"}}',
            headers={"content-type": "application/json"},
        ).status_code
        == 200
    )
    path.write_text("a secret")
    assert http.get(url).status_code == 415


def test_other_sites_are_kept_out(http):
    assert http.get("/api/info", headers={"host": "rebound.example"}).status_code == 400
    for headers in ({"origin": "http://other.example"}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}):
        assert (
            http.post("/api/notions", json={"name": "x", "preset": "scenes"}, headers=headers).status_code
            == 403
        )
    assert (
        http.post("/api/search", json={"text": "x"}, headers={"origin": "http://127.0.0.1"}).status_code
        == 200
    )
    assert "default-src 'self'" in http.get("/").headers["content-security-policy"]


def test_another_address_needs_a_token(cli, demo):
    assert "--token" in cli("serve", "--host", "0.0.0.0", status=1).err
    http = TestClient(
        make_app(demo, Access("0.0.0.0", "secret", ["photos.example"])), base_url="http://photos.example"
    )
    assert [http.get(url).status_code for url in ("/", "/api/info", "/?token=wrong")] == [401] * 3
    assert http.get("/api/info", headers={"authorization": "Bearer secret"}).status_code == 200
    assert http.get("/?token=secret").url == "http://photos.example/"
    assert http.get("/api/info").status_code == 200
    assert http.get("/api/info", headers={"host": "rebound.example"}).status_code == 400
