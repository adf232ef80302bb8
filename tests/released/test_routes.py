"""Every HTTP route of 0.1.0, with its request fields and answer keys, on a running `hvdb serve`."""

import json
import os
import subprocess
import sys
from io import BytesIO

import httpx
import pytest
from PIL import Image
from released import shapes
from released.shapes import Each, check
from released.shop import PROMPTS, fill, photo

TOKEN = "a-token-for-tests"
PROMPT_CHOICES = [{"prompts": PROMPTS}, {"preset": "colors", "subject": "hat"}]
NOTION_CHOICES = [{"notions": {"look": 1}}, *PROMPT_CHOICES]


@pytest.fixture(scope="module")
def http(shop_files, tmp_path_factory):
    db = tmp_path_factory.mktemp("served") / "db"
    fill(db, shop_files).close()
    environment = os.environ | {"HVDB_TOKEN": TOKEN}
    command = [sys.executable, "-m", "hvdb_cli", "serve", "--db", db, "--port", "0", "--json"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


@pytest.fixture
def upload(http, shop_files):
    return answer(http.post("/api/uploads", content=photo(shop_files, 5).read_bytes()))["upload"]


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def assert_is_jpeg(response):
    assert (response.status_code, response.headers["content-type"]) == (200, "image/jpeg")
    assert Image.open(BytesIO(response.content)).format == "JPEG"


def test_the_page_and_the_description(http):
    assert http.get("/").headers["content-type"].startswith("text/html")
    assert "post" in answer(http.get("/openapi.json"))["paths"]["/api/search"]


def test_a_token_is_needed_and_a_browser_gives_it_once(http):
    with httpx.Client(base_url=http.base_url, follow_redirects=True, trust_env=False) as browser:
        check(answer(browser.get("/api/info"), 401), {"detail": str})
        browser.get("/", params={"token": TOKEN})
        assert answer(browser.get("/api/info"))["points"] == 25


def test_info_and_presets(http):
    check(answer(http.get("/api/info")), shapes.INFO)
    check(answer(http.get("/api/presets")), Each([str]))


def test_points(http):
    query = {"where": ["style=hat", "stock<10"], "limit": 3}
    first = answer(http.get("/api/points", params=query))
    check(first, {"hits": [shapes.HIT], "cursor": str})
    last = answer(http.get("/api/points", params=query | {"cursor": first["cursor"]}))
    assert last["cursor"] is None
    assert sorted(hit["id"] for hit in first["hits"] + last["hits"]) == ["S00", "S02", "S04", "S06", "S08"]
    check(answer(http.get("/api/point", params={"id": "S00"})), shapes.HIT)


def test_images(http, upload):
    assert_is_jpeg(http.get("/api/image", params={"id": "S00"}))
    assert_is_jpeg(http.get("/api/image", params={"id": "S00", "large": "true"}))
    assert_is_jpeg(http.get(f"/api/uploads/{upload}"))


def test_search(http, upload):
    def hits(**request):
        found = answer(http.post("/api/search", json=request))
        check(found, {"hits": [shapes.HIT]})
        return found["hits"]

    assert hits(upload=upload)[0]["id"] == "S05"
    assert len(hits(text="plain")) == 10
    assert len(hits(id="S00", k=3, ignore="look", rerank="hyperbolic")) == 3
    assert [hit["id"] for hit in hits(id="S00", where=["stock=7"], rerank="none")] == ["S07"]
    for choice in NOTION_CHOICES:
        check(hits(id="S00", **choice), [{"prompt": str}])


@pytest.mark.parametrize("choice", NOTION_CHOICES)
def test_prompts_and_explain(http, upload, choice):
    (nearest,) = answer(http.post("/api/prompts", json={"id": "S00", **choice})).values()
    assert [list(map(type, pair)) for pair in nearest] == [[str, float]] * 3
    for subject in ({"id": "S00"}, {"upload": upload}):
        explained = answer(http.post("/api/explain", json=subject | choice))
        assert explained["saliency"].startswith("data:image/jpeg;base64,")


def test_notions(http):
    first, second = ({"name": "mine", **choice} for choice in PROMPT_CHOICES)
    check(answer(http.post("/api/notions", json=first), 201), shapes.NOTION)
    check(answer(http.post("/api/notions", json=second), 409), {"detail": str})
    assert "hat" in answer(http.post("/api/notions", json=second | {"replace": True}), 201)["prompts"][0]
    check(answer(http.get("/api/notions")), [shapes.NOTION])


def test_dupes(http):
    found = answer(http.get("/api/dupes", params={"threshold": 0.99, "tolerance": 1, "limit": 1}))
    check(found, {"groups": [shapes.DUPLICATES], "total": int})
    assert answer(http.get("/api/dupes", params={"where": "style=hat"}))["total"] == 0
    for out_of_range in ({"threshold": 2}, {"tolerance": -1}, {"limit": 0}):
        answer(http.get("/api/dupes", params=out_of_range), 422)


def test_errors(http):
    for response, status in [
        (http.get("/api/point", params={"id": "missing"}), 404),
        (http.post("/api/search", json={"id": "S00", "notions": {"missing": 1}}), 404),
        (http.post("/api/search", json={"id": "S00", "text": "plain"}), 400),
        (http.post("/api/search", json={"id": "S00", "k": 0}), 422),
        (http.post("/api/uploads", content=b"not a picture"), 415),
    ]:
        check(answer(response, status), {"detail": str})
