"""An earlier release's collection is migrated in memory for a reader, and for good at the first write."""

import json
import os
import shutil
import subprocess
import tarfile
from contextlib import closing

import numpy as np
import pytest
from helpers import HVDB, PIXELS, ROOT, counts, everything, keys, picture, save_pictures
from killing import run_until
from msgspec.structs import replace
from PIL import Image

import hvdb
from hvdb import registry
from hvdb.schema.payload import OWN
from hvdb.storage.record import FORMAT, Attachment, decode_record

FORMAT_1 = ROOT / "tests/fixtures/format-1"
HITS = json.loads((FORMAT_1 / "hits.json").read_text())


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")


def documents(db):
    with closing(registry.open_store(db, "default", hvdb.Connection())) as store:
        return {name: store.read_document(name) for name in store.documents()}


def stored_format(db):
    return json.loads(documents(db)["record"])["format"]


def assert_answers_as_it_did(photos):
    for name, hits in HITS.items():
        assert (
            keys(photos.search(id="000", k=5, **({"notion": name} if name else {"rerank": "none"}))) == hits
        )


@pytest.fixture
def old(db):
    unpack(FORMAT_1 / "collection.tar.xz", db)
    with hvdb.open(db, model=PIXELS) as photos:
        yield photos
    shutil.rmtree(db)  # large, and nearly all zeros


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"format": 1}, ("fp32", False, False, None)),
        ({"format": 1, "precision": "auto", "videos": True}, ("auto", True, False, None)),
        ({"format": 1, "adoption": {"path_field": "img"}}, ("fp32", False, False, Attachment("img"))),
        ({"format": 2, "precision": "auto", "videos": True}, ("auto", True, True, None)),
    ],
)
def test_a_record_keeps_its_meaning(stored, expected):
    record = decode_record(json.dumps({"dim": 2, "model": None, **stored}).encode())
    assert (record.precision, record.videos, record.has_parts, record.attachment) == expected


def test_a_reader_changes_no_document(old, db):
    save_pictures(db.with_name("new"), 1)
    before = documents(db)
    assert_answers_as_it_did(old)
    assert old.check().is_sound
    assert counts(old.ingest("new", dry_run=True)) == {"added": 1}
    assert documents(db) == before


def test_it_is_searched_on_a_read_only_disk(old):
    mount = 'mount --bind db db; mount -o remount,bind,ro db; exec "$@"'
    read_only = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", mount, "-"]
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount file systems")
    removal, search = (
        subprocess.run([*read_only, *HVDB, *command.split()], capture_output=True, text=True)
        for command in ("remove 000", "search --id 000 --notion red -k 5 --json")
    )
    assert removal.returncode == 1 and "read-only" in removal.stderr
    assert [hit["id"] for hit in json.loads(search.stdout)["hits"]] == HITS["red"]


@pytest.mark.parametrize("write", ["remove", "delete_notion", "ingest"])
def test_the_first_write_migrates_the_record_and_no_notion(old, db, write):
    save_pictures(db.with_name("new"), 1)
    before = documents(db)
    getattr(old, write)({"remove": "011", "delete_notion": "ball", "ingest": "new"}[write])
    after = documents(db)
    assert stored_format(db) == FORMAT
    record = decode_record(after["record"])
    assert replace(record, has_words=False) == decode_record(before["record"])
    assert record.has_words == (write == "ingest")
    assert after["notion.red"] == before["notion.red"]


@pytest.mark.parametrize(("killed_before", "left_in"), [("write_document", 1), ("delete", FORMAT)])
def test_a_kill_leaves_the_old_format_or_the_new(old, db, killed_before, left_in):
    run_until(killed_before, 1, "remove", "011")
    assert stored_format(db) == left_in
    assert_answers_as_it_did(old)
    assert (old.remove("011"), stored_format(db), old.check().problems) == (1, FORMAT, [])


def test_new_notions_are_balanced(old):
    notion = old.create_notion("new", ["a", "b", "c"], embeddings=np.eye(12)[:3])
    assert (notion.method, old.notion("red").method) == ("balanced", "svd")


def test_fields_that_no_point_has_yet_can_be_filtered_by(db, tmp_path):
    unpack(ROOT / "tests/released/stored/photos.tar.xz", tmp_path)
    rome = ["/photos/trips/rome/3.png", "/photos/trips/rome/4.png"]
    expected = {
        "color=GRUN": ["C"], "color~lu": ["B-large", "B-small"], "camera=pinHOLE": rome, "folder=Rome": rome,
        "folder=e\u0301te\u0301": ["/photos/trips/été/5.png"], "name=2": ["C"], "taken!=": rome,
        "kind=video": [], "place=rome": [], "keyword~a": [], "rating>=1": [],
    }  # fmt: skip
    with hvdb.open(db) as photos:
        assert {where: sorted(everything(photos, where)) for where in expected} == expected
        for where in ("kind=photo", "place=", "rating=", "keyword!=sea"):
            assert everything(photos, where) == everything(photos)
    shutil.rmtree(db)


def test_what_a_point_lacks_is_read_at_the_next_ingest(old, db):
    exif = Image.Exif()
    exif[0x4746] = 4
    exif.get_ifd(0x8825).update({1: "N", 2: (38.0, 43.0, 59.0), 3: "W", 4: (109.0, 35.0, 33.0)})
    picture(50).save("arches.jpg", exif=exif)
    old.ingest("arches.jpg")
    with closing(registry.open_store(db, "default", hvdb.Connection())) as store:
        (points,) = store.scroll()
        newer = ("rating", "place", "latitude", "longitude", "inode", "ctime_ns")
        for payload in points.payloads:
            payload[OWN] = {name: value for name, value in payload[OWN].items() if name not in newer}
        store.set_payloads(points.ids, points.payloads)
    where = ["place=utah", "rating>=4"]
    assert not everything(old, where)
    assert counts(old.ingest("arches.jpg")) == {"updated": 1}
    assert list(everything(old, where)) == [os.path.abspath("arches.jpg")]
    assert old.ingest("arches.jpg", dry_run=True).planned == []
