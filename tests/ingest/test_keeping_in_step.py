"""A bare ingest, a watch, a dry run and a second reading."""

import os
import queue
import shutil
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import PIXELS, counts, everything, own_scores, picture, save_pictures

import hvdb
from hvdb import registry
from hvdb.errors import InputError
from hvdb.media.sketch import sketch
from hvdb.ports import Points

SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="{}"/></rdf:RDF></x:xmpmeta>"""


def stored_files(photos):
    return sorted(os.path.relpath(hit.path) for hit in everything(photos).values())


def test_a_bare_ingest_refreshes_each_known_folder_with_its_own_excludes(cli, quick, tmp_path):
    save_pictures(tmp_path / "a", 2)
    save_pictures(tmp_path / "b", 2, start=2)
    quick.ingest("a", exclude=["*9.jpg"])
    quick.ingest("b")
    picture(9).save("a/9.jpg")
    picture(19).save("b/19.jpg")
    os.rename("a/0.jpg", "b/0.jpg")
    report = cli("ingest", "--json").json
    assert (report["added"], report["moved"], sum(report["skipped"].values())) == (1, 1, 1)
    assert stored_files(quick) == ["a/1.jpg", "b/0.jpg", "b/19.jpg", "b/2.jpg", "b/3.jpg"]
    quick.remove("b")
    assert counts(quick.refresh()) == {"unchanged": 1}


def test_a_refresh_never_prunes_an_unplugged_drive(quick, tmp_path, caplog):
    save_pictures(tmp_path / "a", 3)
    save_pictures(tmp_path / "drive", 3, start=3)
    quick.ingest("a", "drive")
    os.rename("drive", "elsewhere")
    os.remove("a/0.jpg")
    assert counts(quick.refresh(prune=True, confirm=True)) == {"unchanged": 2, "removed": 1}
    assert "drive, which is missing" in caplog.text


def test_a_collection_with_no_folders_on_record_says_where_its_files_are(quick, tmp_path):
    quick.ingest(save_pictures(tmp_path / "a", 1))
    with pytest.raises(InputError, match=f"no folders on record.*{tmp_path / 'a'}"):
        quick.refresh()


def test_a_dry_run_lists_everything_and_changes_nothing(cli, db, quick, tmp_path):
    save_pictures(tmp_path / "a", 3)
    assert counts(quick.ingest("a", dry_run=True)) == {"added": 3}
    assert not db.exists()
    quick.ingest("a")
    picture(7).save("a/0.jpg")
    picture(8).save("a/8.jpg")
    os.remove("a/1.jpg")
    Path("a/notes.txt").touch()
    before = everything(quick)
    lines = cli("ingest", "a", "--dry-run", "--prune").out.splitlines()
    assert [line.split()[:2] for line in lines[:-1]] == [
        ["changed", "a/0.jpg"],
        ["new", "a/8.jpg"],
        ["gone", "a/1.jpg"],
        ["skipped", "a/notes.txt"],
    ]
    assert everything(quick) == before
    assert "txt" in cli("ingest", "a").err


def test_repeated_problems_are_summarised(cli, tmp_path):
    save_pictures(tmp_path / "a", 1)
    Path("c.csv").write_text("\n".join(["sku,image", *(f"S{n},a/0.jpg{',x' * (n > 0)}" for n in range(300))]))
    done = cli("ingest", "a", "--metadata", "c.csv", "--id-column", "sku", "--model", PIXELS, "--json")
    assert len(done.json["failed"]) == 299
    assert len(done.err.splitlines()) < 10
    assert "294 more" in done.err


def test_a_changed_sidecar_is_noticed_without_embedding(quick, tmp_path):
    (path,) = save_pictures(tmp_path / "a", 1)
    quick.ingest("a")
    for rating in (3, 5):
        Path("a/0.xmp").write_text(SIDECAR.format(rating) + " " * rating)
        assert counts(quick.ingest("a", max_pixels=1)) == {"updated": 1}
        assert quick.get(path).payload["_hvdb"]["rating"] == rating
    os.remove("a/0.xmp")
    assert counts(quick.ingest("a")) == {"updated": 1}
    assert "rating" not in quick.get(path).payload["_hvdb"]


def test_a_second_reading_updates_facts_and_embeds_only_what_decodes_differently(quick, db, tmp_path):
    """The stored points are made to look as an earlier reader left them."""
    paths = [str(path) for path in save_pictures(tmp_path / "a", 3)]
    quick.ingest("a")
    store = registry.open_store(db, "default", hvdb.Connection())
    points = next(store.scroll(vectors=["image"]))
    own = {payload["_hvdb"]["path"]: payload["_hvdb"] for payload in points.payloads}
    own[paths[0]]["width"] = 1
    own[paths[1]]["sketch"] = sketch(picture(50))
    store.upsert(Points(points.ids, points.payloads, {"image": -points.vectors["image"]}))
    store.close()

    assert counts(quick.ingest("a")) == {"unchanged": 3}
    assert counts(quick.ingest("a", reread=True)) == {"updated": 2, "unchanged": 1}
    assert quick.get(paths[0]).payload["_hvdb"]["width"] == 96
    assert [score for _, score in sorted(own_scores(quick))] == pytest.approx([-1, 1, -1], abs=0.01)


@contextmanager
def watching(photos, *paths, **options):
    """Yields a function that waits for the next report in which something happened."""
    reports, stop = queue.Queue(), threading.Event()
    watch = photos.watch(*paths, stop=stop, **options)
    thread = threading.Thread(target=lambda: [reports.put(report) for report in watch])
    thread.start()

    def next_change():
        while not (changes := counts(reports.get(timeout=60))).keys() - {"unchanged"}:
            pass
        return {name: number for name, number in changes.items() if name != "unchanged"}

    try:
        yield next_change
    finally:
        stop.set()
        thread.join()


def test_a_watch_waits_for_whole_files_and_spares_an_unplugged_drive(quick, tmp_path, monkeypatch):
    monkeypatch.setattr("hvdb.ingest.refresh.QUIET_SECONDS", 1.0)
    save_pictures(tmp_path / "a", 2)
    save_pictures(tmp_path / "drive", 2, start=2)
    (whole,) = save_pictures(tmp_path / "outside", 1, start=9)
    quick.ingest("a", "drive")
    with watching(quick, prune=True, confirm=True) as next_change:
        data = whole.read_bytes()
        with open("a/slow.jpg", "wb", buffering=0) as file:
            for start in range(0, len(data), len(data) // 40):
                file.write(data[start : start + len(data) // 40])
                time.sleep(0.05)
        assert next_change() == {"added": 1}
        os.rename("drive", "unplugged")
        os.remove("a/0.jpg")
        assert next_change() == {"removed": 1}
        shutil.copy(whole, "unplugged/new.jpg")
        os.rename("unplugged", "drive")
        assert next_change() == {"added": 1}
    assert stored_files(quick) == ["a/1.jpg", "a/slow.jpg", "drive/2.jpg", "drive/3.jpg", "drive/new.jpg"]


def test_files_that_are_gone_get_a_word(cli, quick, tmp_path):
    save_pictures(tmp_path / "a", 3)
    quick.ingest("a")
    os.remove("a/0.jpg")
    assert "Stored files that are gone: 1" in cli("ingest").err
