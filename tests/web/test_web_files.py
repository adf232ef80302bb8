"""Videos, downloads and the page's own files, over HTTP."""

import csv
import json
import mimetypes
import os
import shutil
import sys
import zipfile
from io import BytesIO, StringIO

import pytest
from helpers import picture, save_pictures
from web.making import client_of

import hvdb


def download(http, ids, content="files"):
    body = json.dumps({"hits": [{"id": id} for id in ids], "content": content})
    prepared = http.post("/api/downloads", content=body, headers={"content-type": "application/json"})
    return prepared, prepared.is_success and http.get(f"/api/downloads/{prepared.json()['download']}")


def test_static_types_do_not_depend_on_the_system(album, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".svg"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("app.js")[0] == "text/plain"
    types = [
        client_of(album).get(path).headers["content-type"] for path in ("/app.js", "/style.css", "/icon.svg")
    ]
    assert [each.partition(";")[0] for each in types] == ["text/javascript", "text/css", "image/svg+xml"]


def test_a_video_is_sent_by_ranges(album, album_folder):
    http, query = client_of(album), {"id": str(album_folder / "clip.webm")}
    whole = (album_folder / "clip.webm").read_bytes()
    for wanted, status, expected in [
        ("", 200, whole),
        ("bytes=0-", 206, whole),
        ("bytes=10-19", 206, whole[10:20]),
        ("bytes=-7", 206, whole[-7:]),
        ("bytes=100-99999999", 206, whole[100:]),
        ("bytes=0-1,5-6", 200, whole),
        (f"bytes={len(whole)}-", 416, b""),
    ]:
        response = http.get("/api/video", params=query, headers={"range": wanted})
        assert (response.status_code, response.content) == (status, expected)
    assert http.get("/api/video", params={"id": "hat"}).status_code == 404


def test_a_picture_without_a_version_is_checked_each_time(quick, tmp_path):
    (path,) = save_pictures(tmp_path, 1)
    quick.ingest(path)
    http, query = client_of(quick), {"id": str(path)}
    first = http.get("/api/image", params=query)
    assert "no-cache" in first.headers["cache-control"]
    known = {"if-none-match": first.headers["etag"]}
    assert http.get("/api/image", params=query, headers=known).status_code == 304
    picture(5).save(path)
    assert http.get("/api/image", params=query, headers=known).status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse the names")
def test_names_stay_names_and_only_pictures_leave(quick, tmp_path):
    odd = [
        "a/x.jpg",
        "b/X.JPG",
        'b/up\\..\\:"\r\n.jpg',
        os.fsdecode(b"b/\xff.jpg"),
        "b/gone.jpg",
        "b/secret.jpg",
    ]
    paths = [tmp_path / name for name in odd]
    for seed, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        picture(seed).save(path, "JPEG")
    quick.ingest(tmp_path / "a", tmp_path / "b")
    paths[4].unlink()
    paths[5].write_text("a secret")
    http, ids = client_of(quick), list(map(str, paths))

    prepared, response = download(http, [*ids, "removed"])
    assert [each["path"] for each in prepared.json()["skipped"]] == ["removed", *ids[4:]]
    assert response.headers["content-disposition"] == 'attachment; filename="hvdb-files.zip"'
    archive = zipfile.ZipFile(BytesIO(response.content))
    assert archive.namelist() == ["x.jpg", "X (2).JPG", "up_..____r_n.jpg", "_xff.jpg"]
    assert list(map(archive.read, archive.namelist())) == [path.read_bytes() for path in paths[:4]]
    assert download(http, ids[4:])[0].status_code == 404

    table = download(http, ids[2:4], "table")[1].content.decode("utf-8-sig")
    assert [row["path"] for row in csv.DictReader(StringIO(table, newline=""))] == [
        ids[2],
        f"{tmp_path}/b/\\xff.jpg",
    ]


def test_a_table_keeps_formulas_and_clashing_columns_apart(quick, tmp_path):
    (path,) = save_pictures(tmp_path, 1)
    quick.ingest(
        path, metadata=hvdb.Metadata([{"sku": "@a", "image": str(path), "score": 7, "=x": "+y"}], "sku")
    )
    table = download(client_of(quick), ["@a"], "table")[1].content.decode("utf-8-sig")
    (row,) = csv.DictReader(StringIO(table))
    assert [row[name] for name in ("id", "score", "_score", "'=x")] == ["'@a", "", "7", "'+y"]


def test_downloads_have_limits(quick, tmp_path, monkeypatch):
    paths = save_pictures(tmp_path, 2)
    quick.ingest(paths)
    http = client_of(quick)
    assert download(http, [str(paths[0])] * 1001)[0].status_code == 422
    monkeypatch.setattr("hvdb_cli.web.downloads.MAX_BYTES", sum(path.stat().st_size for path in paths) - 1)
    assert download(http, [str(paths[0])])[0].status_code == 201
    assert "more than the limit" in download(http, list(map(str, paths)))[0].json()["message"]


def test_duplicates_read_a_file_again_only_once_it_changes(quick, tmp_path):
    originals = save_pictures(tmp_path / "photos", 2)
    copies = [shutil.copy(path, path.with_stem(f"{path.stem} copy")) for path in originals]
    (tmp_path / "photos/other bytes.jpg").write_bytes(originals[0].read_bytes() + b"x")
    quick.ingest(tmp_path / "photos")
    http, opened, listening = client_of(quick), set(), [True]
    sys.addaudithook(lambda event, details: listening and event == "open" and opened.add(str(details[0])))

    def look():
        opened.clear()
        groups = http.get("/api/dupes").json()["groups"]
        read = {os.path.basename(path) for path in opened.copy() if path.startswith(str(tmp_path / "photos"))}
        return [len(group["members"]) for group in groups], read

    try:
        sizes, read = look()
        assert (sizes, len(read)) == ([3, 2], 5)
        assert look() == ([3, 2], set())
        picture(9).save(copies[1])
        assert look() == ([3], {"1.jpg", "1 copy.jpg"})
        os.remove(copies[0])
        assert look() == ([2], set())
    finally:
        listening.clear()  # a hook cannot be taken off
