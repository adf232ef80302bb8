"""The HTTP API and its guards, in process."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from fastapi.testclient import TestClient
from helpers import keys, picture
from PIL import Image
from web.making import client_of

import hvdb
from hvdb_cli.web.guard import Access
from hvdb_cli.web.server import make_app


@pytest.fixture
def http(demo):
    return client_of(demo)


@pytest.fixture(scope="module")
def reader(demo_database):
    """For requests that change nothing, and so need no copy of the database."""
    with hvdb.open(demo_database) as photos:
        yield client_of(photos)


@pytest.fixture
def cat(demo_photos):
    return str(demo_photos / "cat-red.jpg")


def test_browsing_reaches_every_point_once(reader):
    seen, cursor = [], ""
    while cursor is not None:
        page = reader.get("/api/points", params={"limit": 20, "cursor": cursor}).json()
        seen, cursor = seen + [hit["id"] for hit in page["hits"]], page["cursor"]
    assert len(seen) == len(set(seen)) == 48
    assert "/api/search" in reader.get("/openapi.json").json()["paths"]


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
        ({"text": "x", "crop": [0, 0, 2, 2]}, 422),
        ({"text": "x", "like": [{"id": "/etc/hostname"}]}, 404),
        ({"text": "x", "draft": {"text": "/etc/hostname"}}, 400),
        ({"text": "x", "draft": {"text": "a\nb"}, "preset": "colors"}, 400),
    ],
)
def test_limits(reader, body, status):
    response = reader.post("/api/search", json=body)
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
    assert "needs a token" in cli("serve", "--host", "0.0.0.0", "--no-token", status=1).err
    assert "either" in cli("serve", "--token", "secret", "--no-token", status=2).err
    http = TestClient(
        make_app(demo, Access("0.0.0.0", "secret", ["photos.example"])), base_url="http://photos.example"
    )
    assert [http.get(url).status_code for url in ("/", "/api/info", "/?token=wrong")] == [401] * 3
    assert http.get("/api/info", headers={"authorization": "Bearer secret"}).status_code == 200
    assert http.get("/?token=secret").url == "http://photos.example/"
    assert http.get("/api/info").status_code == 200
    assert http.get("/api/info", headers={"host": "rebound.example"}).status_code == 400


def test_errors_have_a_wording_for_the_page(http):
    taken = http.post("/api/notions", json={"name": "colors", "preset": "colors"}).json()
    assert "--replace" in taken["detail"] and taken["message"] == "There is already a notion 'colors'."
    unreadable = http.get("/api/count", params={"where": "blue"}).json()
    assert (
        "'year>=2012'" in unreadable["detail"] and unreadable["message"] == "Cannot read the filter 'blue'."
    )


def test_each_answer_has_its_own_warnings(reader):
    def warnings(number):
        return reader.post("/api/search", json={"text": "x", "where": [f"name=no{number}"]}).json()[
            "warnings"
        ]

    with ThreadPoolExecutor(4) as pool:
        for number, (warning,) in enumerate(pool.map(warnings, range(8))):
            assert warning.startswith(f"No value of 'name' is 'no{number}'")


def test_a_draft_is_read_as_a_file_is(http, tmp_path):
    text = "Here you are:\r\n```\r\n# colours\r\n- A Red car\r\n- a red CAR\r\n- Ünï, blue\r\n```\r\n"
    (tmp_path / "prompts.txt").write_bytes(text.encode())
    tried = http.post("/api/drafts", json={"text": text}).json()
    assert (
        tuple(tried["prompts"]) == hvdb.Prompts.from_file("prompts.txt").labels == ("A Red car", "Ünï, blue")
    )
    assert tried["warnings"] == ["Your text: left out 'Here you are:', outside the code block."]


@pytest.mark.parametrize("text", ["red\nblue", "red\nblue\ngreen\nyellow"])
def test_a_draft_ranks_as_it_will_once_saved(http, demo, cat, text):
    tried = http.post("/api/search", json={"id": cat, "draft": {"text": text}}).json()["hits"]
    assert http.post("/api/notions", json={"name": "mine", "draft": {"text": text}}).status_code == 201
    saved = demo.search(id=cat, notion="mine")
    assert [hit["score"] for hit in tried] == pytest.approx([hit.score for hit in saved], abs=0.01)
    assert {hit["id"] for hit in tried[:5]} <= set(keys(saved))
    assert len({round(hit.score, 2) for hit in saved}) > 3


@pytest.mark.parametrize(
    "anywhere", ["edge", pytest.param("your_server", marks=pytest.mark.server)], indirect=True
)
def test_concurrent_saves(anywhere, demo_database, cat):
    """Two servers on one database, as on two machines."""
    texts = ["red\nblue\ngreen", "a cat\na rocket", "coins\nbricks\ngravel\ncoffee", "day\nnight\ndusk"]
    with hvdb.open(demo_database) as source, hvdb.open(*anywhere) as first, hvdb.open(*anywhere) as second:
        source.copy_to(first)
        servers = [client_of(first), client_of(second)]
        for http in servers:
            http.post(
                "/api/drafts", json={"text": texts[0]}
            )  # loads the model, so that the saves start together

        def save_all(names, replace=False):
            def save(number):
                body = {"name": names[number], "draft": {"text": texts[number]}, "replace": replace}
                return servers[number % 2].post("/api/notions", json=body).status_code

            with ThreadPoolExecutor(len(texts)) as pool:
                return list(pool.map(save, range(len(texts))))

        def assert_is_sound(name, number):
            notion = first.notion(name)
            assert notion.indexed and notion.prompts == tuple(texts[number].split("\n"))
            found, expected = (second.search(id=cat, notion=each) for each in (name, notion.unindexed()))
            assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=0.01)

        assert save_all("abcd") == [201] * 4
        for number, name in enumerate("abcd"):
            assert_is_sound(name, number)
        statuses = save_all("eeee")
        assert sorted(statuses) == [201, 409, 409, 409]
        assert_is_sound("e", statuses.index(201))
        statuses = save_all("eeee", replace=True)
        winner = texts.index("\n".join(first.notion("e").prompts))
        assert set(statuses) <= {201, 409} and statuses[winner] == 201
        assert_is_sound("e", winner)
