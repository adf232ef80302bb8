"""A bucket on a real S3 server behaves as a folder does, whatever the server does."""

import os
import threading
import traceback
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import servers
from helpers import PIXELS, counts, everything, picture, save_pictures
from media.makers import encoded, exif, write_dng, write_video, xmp
from PIL import Image

import hvdb
from hvdb import registry
from hvdb.errors import ImageError, InputError, NotFoundError
from hvdb.ports import Layout, Points, VectorSpec
from hvdb.sources.remote import reading
from hvdb.storage.sources import Source, remember_sources


def jpeg(seed):
    return encoded(picture(seed), "JPEG")


def put_pictures(s3, url, *names, start=0):
    for seed, name in enumerate(names, start):
        s3.put(f"{url}/{name}", jpeg(seed))


def names_in(photos, url):
    return sorted(hit.path.removeprefix(f"{url}/") for hit in everything(photos).values())


def is_listing(request):
    return "list-type=2" in request


def described(photos, root):
    """All that is stored, apart from where the files are and when they were written."""
    root, assets = str(root), {}
    for key in everything(photos):
        payloads = [part.payload for part in photos.parts(key)]
        for own in (payload["_hvdb"] for payload in payloads):
            own.update({name: own[name].removeprefix(root) for name in ("key", "path", "root")}, mtime_ns=0)
        assets[key.removeprefix(root)] = payloads
    return assets


def test_a_bucket_gives_what_the_same_folder_gives(s3, url, quick, tmp_path):
    folder, shot = tmp_path / "photos", "2011:03:04 05:06:07"
    save_pictures(folder / "trip" / "day 1", 2)
    save_pictures(folder / "private", 1, start=2)
    save_pictures(folder / "@eaDir", 1, start=3)
    for seed, name in enumerate(
        ["50% a+b #1?.jpg", "café ☕.JPG", "a::b.jpg", ".hidden.jpg", "[x]*.jpg"], 10
    ):
        (folder / name).write_bytes(jpeg(seed))
    picture(20).save(folder / "raw.jpg", exif=exif({"DateTimeOriginal": shot}))
    write_dng(folder / "raw.dng", picture(20), taken=shot)
    (folder / "raw.xmp").write_bytes(xmp('xmp:Rating="4"'))
    write_video(folder / "film.mp4", [picture(21), picture(22)])
    (folder / "a::b.xmp").touch()
    (folder / "broken.jpg").write_bytes(b"no picture")
    (folder / "empty.jpg").touch()
    (folder / "notes.txt").write_text("left out")
    s3.upload(folder, url)
    s3.put(f"{url}/made in a console/", b"")

    with hvdb.open(tmp_path / "local", model=PIXELS) as local:
        expected = local.ingest(folder, exclude=["private"])
        report = quick.ingest(f"{url}/", exclude=["private"])
        assert counts(report) == counts(expected) == {"added": 8, "failed": 2}
        assert report.skipped == expected.skipped
        assert [each.reason for each in report.failed] == [each.reason for each in expected.failed]
        assert described(quick, url) == described(local, folder)
    assert not [each for each in s3.proxy.requests if "private" in each or "eaDir" in each]
    assert list(everything(quick, "rating=4")) == [f"{url}/raw.jpg"]
    for where in ("folder=trip", f"folder={url}/trip/"):
        assert len(everything(quick, where)) == 2
    assert len(everything(quick, "folder=bucket")) == 8

    s3.delete(f"{url}/broken.jpg")
    s3.proxy.reset()
    assert counts(quick.refresh()) == {"unchanged": 8, "failed": 1}
    assert all(map(is_listing, s3.proxy.requests))
    s3.put(f"{url}/raw.xmp", xmp('xmp:Rating="2"'))
    assert counts(quick.refresh()) == {"unchanged": 7, "updated": 1, "failed": 1}
    assert list(everything(quick, "rating=2")) == [f"{url}/raw.jpg"]


def test_more_keys_than_a_page_and_a_second_page_that_fails(s3, url, quick, tmp_path):
    (tmp_path / "many").mkdir()
    for number in range(1010):
        (tmp_path / "many" / f"{number:04}.jpg").write_bytes(jpeg(number % 3) + bytes(str(number), "ascii"))
    s3.upload(tmp_path / "many", f"{url}/many")
    put_pictures(s3, url, "top.jpg")
    assert counts(quick.ingest(url)) == {"added": 1011}
    assert any("continuation-token" in each for each in s3.proxy.requests)
    assert sum(not is_listing(each) for each in s3.proxy.requests if each.endswith("/0500.jpg")) == 1

    s3.delete(f"{url}/many/1005.jpg")
    s3.proxy.fault = lambda request: 500 if "continuation-token" in request else None
    assert counts(quick.ingest(url, prune=True, confirm=True)) == {"unchanged": 1, "failed": 1}
    s3.proxy.reset()
    assert counts(quick.ingest(url, prune=True)) == {"unchanged": 1010, "removed": 1}
    assert all(map(is_listing, s3.proxy.requests))


def test_changes_moves_and_deletions(s3, url, quick):
    names = ["a.bmp", "b.bmp", "c.bmp", "old/d.bmp", "last/e.bmp", "f.bmp"]
    content = [encoded(picture(seed), "BMP") for seed in range(7)]  # all of one size
    for name, data in zip(names, content, strict=False):
        s3.put(f"{url}/{name}", data)
    rows = [{"sku": Path(name).stem.upper(), "image": name} for name in names]
    quick.ingest(url, metadata=hvdb.Metadata(rows, "sku"))
    for name, seed in (("a.bmp", 1), ("b.bmp", 0), ("c.bmp", 6), ("new/d.bmp", 3)):
        s3.put(f"{url}/{name}", content[seed])
    s3.delete(f"{url}/old/d.bmp")
    s3.delete(f"{url}/last/e.bmp")

    assert quick.check().notes == [
        "Files that are missing: 2.",
        "Files that are changed since they were ingested: 3.",
    ]
    s3.proxy.reset()
    planned = {(each.state, each.path) for each in quick.refresh(prune=True, dry_run=True).planned}
    assert planned >= {
        ("new", f"{url}/new/d.bmp"),
        ("gone", f"{url}/last/e.bmp"),
        ("changed", f"{url}/c.bmp"),
    }
    assert all(map(is_listing, s3.proxy.requests))
    assert counts(quick.refresh(prune=True)) == {"moved": 3, "updated": 1, "unchanged": 1, "removed": 1}
    paths = {key: hit.path.removeprefix(f"{url}/") for key, hit in everything(quick).items()}
    assert paths == {"A": "b.bmp", "B": "a.bmp", "C": "c.bmp", "D": "new/d.bmp", "F": "f.bmp"}
    assert quick.remove(f"{url}/new/", confirm=True) == 1
    assert quick.remove(url, confirm=True) == 4
    assert quick.info().folders == {}


@pytest.mark.parametrize("fault", [403, 404, 500, 503, "cut"])
def test_a_failed_listing_is_never_taken_for_deleted_files(s3, url, quick, fault, caplog):
    put_pictures(s3, url, "a.jpg", "b.jpg", "sub/c.jpg", "sub/deep/d.jpg")
    quick.ingest(url)
    s3.proxy.fault = lambda request: fault if "/sub/" in request else None
    report = quick.ingest(url, prune=True, confirm=True)
    assert counts(report) == {"unchanged": 2, "failed": 1}
    assert report.failed[0].path == f"{url}/sub"

    s3.proxy.fault = lambda request: fault
    if fault == 404:  # as from a wrong endpoint
        assert counts(quick.ingest(url, prune=True, confirm=True)) == {}
    else:
        with pytest.raises(InputError, match=f"Cannot read {url}"):
            quick.ingest(url, prune=True, confirm=True)
    assert counts(quick.refresh(prune=True, confirm=True)) == {"failed": 1}
    assert f"Passing over {url}" in caplog.text
    assert quick.check().notes == ["Files that are out of reach: 4."]
    assert quick.info().points == 4


def test_an_emptied_folder_is_pruned_only_when_confirmed(s3, url, quick):
    put_pictures(s3, url, "a.jpg")
    quick.ingest(url)
    s3.delete(f"{url}/a.jpg")
    assert quick.refresh(prune=True, confirm=True).removed == 0
    with pytest.raises(InputError, match="Nothing was pruned"):
        quick.ingest(url, prune=True)
    assert counts(quick.ingest(url, prune=True, confirm=True)) == {"removed": 1}


def test_a_known_folder_that_vanishes_under_another_is_no_failure(s3, url, quick):
    put_pictures(s3, url, "a.jpg", "b.jpg", "sub/c.jpg")
    quick.ingest(url, f"{url}/sub")
    s3.delete(f"{url}/sub/c.jpg")
    assert counts(quick.refresh(prune=True)) == {"unchanged": 2, "removed": 1}


def test_passing_faults_are_retried_and_lasting_ones_lose_nothing(s3, url, quick):
    put_pictures(s3, url, *(f"{number}.jpg" for number in range(40)))
    s3.put(f"{url}/7.xmp", xmp('xmp:Rating="4"'))
    faults = [503, "cut", 429, None]
    s3.proxy.fault = lambda request: (
        500 if "7.xmp" in request else faults[min(s3.proxy.requests.count(request) - 1, 3)]
    )
    assert counts(quick.ingest(url)) == {"added": 39, "failed": 1}
    s3.proxy.fault = lambda request: None if is_listing(request) else 503
    with pytest.raises(InputError, match="s3://bucket has stopped answering"):
        quick.ingest(url, reread=True)
    s3.proxy.reset()
    assert counts(quick.ingest(url)) == {"added": 1, "unchanged": 39}
    assert list(everything(quick, "rating=4")) == [f"{url}/7.jpg"]


def test_files_are_fetched_side_by_side(s3, url, quick):
    put_pictures(s3, url, *(f"{number}.jpg" for number in range(12)))
    quick.ingest(url, precision="fp32")
    all_at_once = threading.Barrier(12)

    def wait_for_the_others(request):
        if not is_listing(request):
            all_at_once.wait(30)

    s3.proxy.fault = wait_for_the_others
    assert counts(quick.ingest(url, reread=True)) == {"unchanged": 12}


def test_a_file_that_changes_after_the_listing_is_left_for_the_next_ingest(s3, url, quick):
    put_pictures(s3, url, "a.jpg")

    def grow(request):
        if not is_listing(request):
            s3.put(f"{url}/a.jpg", jpeg(0) + b"more")

    s3.proxy.fault = grow
    assert [each.reason for each in quick.ingest(url, precision="fp32").failed] == [
        "it changed while it was read"
    ]
    assert counts(quick.ingest(url, precision="fp32")) == {"added": 1}


def test_a_catalogue_in_the_bucket_or_beside_a_local_copy(s3, url, cli, quick, tmp_path):
    save_pictures(tmp_path / "photos", 3)
    s3.upload(tmp_path / "photos", url)
    table = f"sku,image,color\nA,photos/0.jpg,red\nB,{url}/1.jpg,blue\nC,2.jpg,green\n"
    (tmp_path / "rows.csv").write_text(table)
    remote_table = url.replace("photos", "rows.csv")
    s3.put(remote_table, table.replace("red", "pink").encode())
    for source, color in (("rows.csv", "red"), (remote_table, "pink")):
        cli("ingest", url, "--metadata", source, "--id-column", "sku", "--model", PIXELS, "--strict")
        assert [quick.get(sku).path for sku in "ABC"] == [f"{url}/{number}.jpg" for number in range(3)]
        assert quick.get("A").payload["color"] == color
    s3.put(f"{url}/bad.xlsx", b"no workbook")
    assert f"{url}/bad.xlsx" in cli("ingest", url, "--metadata", f"{url}/bad.xlsx", status=1).err


def test_every_reader_works_in_a_later_process(s3, url, cli, quick, new_process, tmp_path):
    put_pictures(s3, url, "a.jpg", "b.jpg", "sub/a.jpg")
    s3.put(f"{url}/copy of b.jpg", jpeg(1))
    s3.put("s3://bucket/query", encoded(picture(2), "PNG"))
    quick.ingest(url)
    new_process()

    thumbnail = Image.open(BytesIO(quick.thumbnail(f"{url}/a.jpg", 96)))
    assert np.abs(np.asarray(thumbnail, float) - np.asarray(picture(0))).mean() < 5
    s3.proxy.reset()
    quick.thumbnail(f"{url}/a.jpg", 96)
    assert [each.split()[0] for each in s3.proxy.requests] == ["HEAD"]
    (group,) = quick.duplicates()
    assert group.extras in ([f"{url}/copy of b.jpg"], [f"{url}/b.jpg"])
    assert quick.search(id=f"{url}/a.jpg", crop=(0, 0, 1, 1))
    with hvdb.open(tmp_path / "other") as other:
        assert quick.copy_to(other, model=PIXELS).copied == 4
    cli("list", "--copy-to", "out")
    copies = sorted(file.read_bytes() for file in (tmp_path / "out").iterdir())
    assert copies == sorted(map(jpeg, (0, 1, 1, 2)))
    for command in (["list", "--copy-to", url], ["export", "--metadata", f"{url}/rows.csv"]):
        assert "writes only to local" in cli(*command, status=1).err

    assert cli("search", "s3://bucket/query", "-k", 1, "--paths").out == f"{url}/sub/a.jpg\n"
    assert cli("search", "--like", "s3://bucket/query:2", "-k", 1, "--paths").out == f"{url}/sub/a.jpg\n"
    assert cli("search", f"{url}/b.jpg", "-k", 1, "--paths").out == f"{url}/copy of b.jpg\n"
    signed = s3.client.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "query"})
    assert cli("search", signed, "-k", 1, "--paths").out == f"{url}/sub/a.jpg\n"
    assert "does not exist" in cli("search", f"{url}/none.jpg", status=1).err


def test_a_large_video_is_read_in_pieces(s3, url, quick, tmp_path, monkeypatch):
    film = write_video(tmp_path / "film.mp4", [picture(1), picture(2)])
    s3.put(f"{url}/film.mp4", film.read_bytes())
    monkeypatch.setattr(reading, "LARGEST_PIECE", 3000)
    monkeypatch.setattr(reading, "_FIRST_PIECE", 1000)
    quick.ingest(film, f"{url}/film.mp4")
    local, remote = (quick.parts(key) for key in (str(film), f"{url}/film.mp4"))
    assert len(remote) == 2
    assert remote[0].payload["_hvdb"]["hash"] == local[0].payload["_hvdb"]["hash"]
    assert quick.thumbnail(f"{url}/film.mp4", part=1) == quick.thumbnail(str(film), part=1)
    assert s3.proxy.requests.count(f"GET {url.removeprefix('s3:/')}/film.mp4") > 4


def test_a_named_file_has_its_sidecar_and_opens_no_other(s3, url, quick, new_process):
    put_pictures(s3, url, "a.jpg", "b.jpg")
    s3.put(f"{url}/a.xmp", xmp('xmp:Rating="4"'))
    assert counts(quick.ingest(f"{url}/a.jpg")) == {"added": 1}
    assert list(everything(quick, "rating=4")) == [f"{url}/a.jpg"]
    new_process()
    assert quick.thumbnail(f"{url}/a.jpg")
    (failure,) = hvdb.copy_files([hvdb.Hit("b", f"{url}/b.jpg", 0, {})], "out").failed
    assert "only from places that you have ingested" in failure.reason


def test_a_watch_lists_again(s3, url, quick, monkeypatch):
    monkeypatch.setattr("hvdb.ingest.refresh._REMOTE_RESCAN_SECONDS", 0)
    put_pictures(s3, url, "a.jpg", "b.jpg")
    reports = quick.watch(url, prune=True)
    assert counts(next(reports)) == {"added": 2}
    s3.proxy.fault = lambda request: 503
    assert counts(next(reports)) == {}
    s3.proxy.reset()
    s3.delete(f"{url}/a.jpg")
    put_pictures(s3, url, "c.jpg", start=2)
    assert counts(next(reports)) == {"added": 1, "unchanged": 1, "removed": 1}


def test_a_collection_from_elsewhere_makes_no_request(s3, url, quick, db, new_process, tmp_path, monkeypatch):
    """Its paths and its list of folders name a place that this user never ingested."""
    put_pictures(s3, url, "a.jpg")
    s3.put(f"{url}/copy.jpg", jpeg(0))
    quick.ingest(url)
    monkeypatch.setenv("HVDB_CONFIG", str(tmp_path / "another user"))
    put_pictures(s3, f"{url}-own", "a.jpg")  # the same picture, beside it
    new_process()
    s3.proxy.reset()
    assert counts(quick.ingest(f"{url}-own")) == {"added": 1}
    assert not [each for each in s3.proxy.requests if "photos-own" not in each]
    quick.remove(f"{url}-own")
    store = registry.open_store(db, "default", hvdb.Connection())
    remember_sources(store, [Source("s3://bucket"), Source(f"{url}-own/../photos")])
    store.close()
    s3.proxy.reset()

    hits = list(everything(quick).values())
    for read in (lambda: quick.thumbnail(hits[0].id), lambda: quick.search(id=hits[0].id, crop=(0, 0, 1, 1))):
        with pytest.raises(ImageError, match=r"allowed-urls\.txt"):
            read()
    hvdb.contact_sheet([("", list(map(hvdb.Tile.of, hits)))])
    assert len(hvdb.copy_files(hits, "out").failed) == 2
    assert not any(group.confirmed for group in quick.duplicates())
    assert quick.check().notes == ["Files that are out of reach: 2."]
    assert counts(quick.refresh(prune=True, confirm=True, reread=True)) == {"failed": 3}
    with hvdb.open(tmp_path / "other") as other:
        assert len(quick.copy_to(other, model=PIXELS).failed) == 2
    assert quick.remove(hits[1].id) == 1
    assert s3.proxy.requests == []

    (tmp_path / "another user/allowed-urls.txt").write_text(f"\ufeff# mine\r\n {url}/ ", "utf-8")
    assert quick.thumbnail(hits[0].id)


def test_an_attached_collection_makes_no_request(s3, url):
    from qdrant_client import QdrantClient

    put_pictures(s3, url, "a.jpg")
    client, paths = QdrantClient(":memory:"), [f"{url}/a.jpg", f"{s3.proxy.url}/bucket/ready"]
    store = registry.open_store(client, "default", hvdb.Connection())
    store.create({"image": VectorSpec(12, "cosine")}, Layout(), {})
    store.upsert(Points([1, 2], [{"path": path} for path in paths], {"image": np.eye(2, 12, dtype="f")}))
    with hvdb.open(client, model=PIXELS) as photos:
        assert photos.attach().images_checked == 0
        for id in (1, 2):
            with pytest.raises(ImageError, match="only from places that you have ingested"):
                photos.thumbnail(id)
        photos.duplicates()
    assert s3.proxy.requests == []


def test_no_credential_is_stored_or_shown(s3, url, cli, quick, db, tmp_path, monkeypatch):
    import s3fs

    put_pictures(s3, url, "a.jpg")
    quick.ingest(url)
    quick.close()
    stored = [file for folder in (db, tmp_path / "settings") for file in folder.rglob("*") if file.is_file()]
    assert any(url.encode() in file.read_bytes() for file in stored)
    for secret in (servers.KEY, servers.SECRET):
        assert not any(secret.encode() in file.read_bytes() for file in stored)

    cases = [
        ({"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, "access was refused"),
        ({"AWS_ACCESS_KEY_ID": f"{servers.KEY}\nX"}, "Cannot read"),  # the library quotes the header
        ({"AWS_SECRET_ACCESS_KEY": ""}, f"{url}: Partial credentials"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "no credentials were found"),
    ]
    try:
        for settings, cause in cases:
            s3fs.S3FileSystem.clear_instance_cache()
            with monkeypatch.context() as changed, hvdb.open(db) as photos:
                for name, value in settings.items():
                    changed.setenv(name, value)
                assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
                with pytest.raises(InputError, match=cause) as raised:
                    photos.ingest(url)
            shown = "".join(traceback.format_exception(raised.value))
            assert not any(secret in shown for secret in (servers.KEY, servers.SECRET, "a-wrong-secret"))
    finally:
        s3fs.S3FileSystem.clear_instance_cache()


def test_mistyped_urls(s3, url, quick):
    put_pictures(s3, url, "a.jpg")
    for typed, advice in (
        (url[:-1], "Did you mean 'photos'"),
        (f"{url}/*.jpg", "patterns are not expanded"),
        (f"{url}/b.jpg", "does not exist"),
        ("s3://no-such-bucket/photos", "no such bucket"),
    ):
        with pytest.raises(NotFoundError, match=advice):
            quick.ingest(typed)
    with pytest.raises(InputError, match="give it as a str"):
        quick.ingest(Path(url))
    assert counts(quick.ingest(url.replace("s3", "S3", 1) + "//")) == {"added": 1}
    assert names_in(quick, url) == ["a.jpg"]
