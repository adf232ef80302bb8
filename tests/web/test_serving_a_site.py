"""The API as a shop's site uses it: every option, read-only, from another origin, and under load."""

import asyncio
import dataclasses
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest
from fastapi.testclient import TestClient
from helpers import keys, save_pictures
from web.making import client_of, serving

import hvdb
from hvdb.errors import InputError
from hvdb_cli.web import limits, schema
from hvdb_cli.web.guard import Access
from hvdb_cli.web.server import make_app

SITE = "https://shop.example"


@pytest.fixture
def shop(quick, tmp_path):
    """Six products with a secret column, and two loose photos."""
    files = save_pictures(tmp_path / "private", 8)
    rows = [{"sku": f"S{n}", "path": str(files[n]), "size": n % 2, "supplier": "Hush"} for n in range(6)]
    quick.ingest(tmp_path / "private", metadata=hvdb.Metadata(rows, "sku"))
    return quick


def test_the_api_has_every_option_of_a_search():
    renamed = {"query": "text", "notion": "notions"}
    options = {renamed.get(field.name, field.name) for field in dataclasses.fields(hvdb.SearchRequest)}
    assert options - schema.SearchRequest.model_fields.keys() == {"max_pixels"}  # the server's to set


@pytest.mark.parametrize(
    "options",
    [
        {"same": ["color"], "different": "shape"},
        {"group_by": "year", "offset": 3},
        {"min_score": 0.7, "sort": "-year", "rerank": "none"},
        {"diverse": True, "where": ["year>2010"]},
    ],
)
def test_options_give_what_python_gives(catalogue, options):
    hits = client_of(catalogue).post("/api/search", json={"id": "p0", **options}).json()["hits"]
    assert [hit["id"] for hit in hits] == keys(catalogue.search(id="p0", **options))
    assert hits
    assert keys(catalogue.search(id="p0")) != [hit["id"] for hit in hits]


def test_read_only_shows_no_path_and_no_other_column(shop, tmp_path):
    http = client_of(shop.showing(["Size"]))
    hits = http.post("/api/search", json={"id": "S0"}).json()["hits"]
    loose = next(hit["id"] for hit in hits if not hit["id"].startswith("S"))
    assert {json.dumps(hit["payload"]) for hit in hits} == {'{"size": 0}', '{"size": 1}', "{}"}
    assert http.get("/api/image", params={"id": loose}).headers["content-type"] == "image/jpeg"
    assert http.get("/api/count", params={"where": "size=1"}).json()["count"] == 3
    for file in (tmp_path / "private").iterdir():
        file.unlink()
    answers = [
        http.post("/api/search", json={"id": loose}),
        *(http.get(f"/api/{route}", params={"id": loose}) for route in ("point", "parts", "points", "image")),
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 200, 415]
    probes = [
        *(http.get("/api/count", params={"where": each}) for each in ("supplier=x", "path~a", "folder=x")),
        http.get("/api/facet", params={"field": "supplier"}),
        *(
            http.post("/api/search", json={"id": "S0", each: "supplier"})
            for each in ("same", "sort", "group_by")
        ),
    ]
    assert {answer.status_code for answer in probes} == {404}
    assert not [
        answer.text for answer in answers + probes if "private" in answer.text or "Hush" in answer.text
    ]
    with pytest.raises(InputError, match="paths"):
        shop.showing(["folder"])


def test_read_only_gives_no_prompt_and_describes_only_what_is_open(shop):
    shop.create_notion("maker", ["Hush", "Other"], embeddings=np.eye(2, shop.info().dim))
    assert shop.search(id="S0", notion="maker")[0].prompt
    http = client_of(shop.showing([]))
    hits = http.post("/api/search", json={"id": "S0", "notions": {"maker": 1}}).json()["hits"]
    assert {hit["prompt"] for hit in hits} == {None}
    paths = http.get("/openapi.json").json()["paths"]
    assert "/api/search" in paths and "/api/downloads" not in paths


def test_read_only_closes_every_route_that_changes_or_gives_files(shop):
    http, routes = client_of(shop.showing([])), client_of(shop).get("/openapi.json").json()["paths"]
    still_open = {
        (method, path)
        for path, methods in routes.items()
        for method in methods
        if http.request(method, path).status_code != 403
    }
    assert {path for method, path in still_open if method != "get"} == {"/api/search", "/api/uploads"}
    assert not [
        path for _, path in still_open if any(word in path for word in ("down", "video", "info", "dupes"))
    ]


def test_a_hidden_column_is_not_searched_by_its_words(demo, demo_photos):
    demo.ingest(
        demo_photos, metadata=hvdb.Metadata([{"path": str(demo_photos / "coins-red.jpg"), "x": "zorbix"}])
    )
    seen, hidden = (demo.showing(fields).search(text="zorbix")[0].path for fields in (["x"], []))
    assert seen.endswith("coins-red.jpg")
    assert hidden != seen


def test_only_the_allowed_origin_may_call_and_it_needs_the_token(shop):
    app = make_app(shop.showing([]), Access(token="secret", allowed_origins=[SITE]))
    http, token = TestClient(app, base_url="http://127.0.0.1"), {"Authorization": "Bearer secret"}

    def call(origin, headers):
        answer = http.post("/api/search", json={"id": "S0"}, headers={"Origin": origin, **headers})
        return answer.status_code, answer.headers.get("access-control-allow-origin")

    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    assert http.options("/api/search", headers={"Origin": SITE, **asking}).status_code == 200
    assert [call(SITE, token), call(SITE, {}), call("https://other.example", token)] == [
        (200, SITE),
        (401, SITE),
        (403, None),
    ]
    assert http.get("/health").json() == {"status": "ok"}
    with pytest.raises(InputError, match="An origin is like"):
        Access(allowed_origins=["*"])


def test_a_proxy_on_the_loopback_lets_nobody_in_without_the_token(shop):
    with serving(shop, "secret", allowed_hosts=["shop.example"]) as url:

        class Proxy(BaseHTTPRequestHandler):
            def do_GET(self):
                headers = {**self.headers, "Host": "shop.example", "X-Forwarded-For": "127.0.0.1"}
                self.send_response(httpx.get(url + self.path[1:], headers=headers).status_code)
                self.end_headers()

        with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
            threading.Thread(target=proxy.serve_forever).start()
            through = f"http://127.0.0.1:{proxy.server_port}/api/count"
            try:
                statuses = [
                    httpx.get(through, headers=each).status_code
                    for each in ({}, {"Authorization": "Bearer secret"})
                ]
            finally:
                proxy.shutdown()
    assert statuses == [401, 200]


def test_past_its_load_the_server_refuses_at_once_and_then_recovers():
    async def run():
        may_answer = asyncio.Event()

        async def slow(scope, receive, send):
            await may_answer.wait()
            await send({"type": "http.response.start", "status": 200})
            await send({"type": "http.response.body"})

        async with httpx.AsyncClient(transport=httpx.ASGITransport(limits.shedding_load(slow))) as http:
            calls = [
                asyncio.create_task(http.get("http://127.0.0.1/")) for _ in range(limits.MAX_WAITING + 1)
            ]
            refused = await next(asyncio.as_completed(calls))
            may_answer.set()
            statuses = [answer.status_code for answer in await asyncio.gather(*calls)]
            return refused.status_code, statuses.count(200), (await http.get("http://127.0.0.1/")).status_code

    assert asyncio.run(run()) == (503, limits.MAX_WAITING, 200)
