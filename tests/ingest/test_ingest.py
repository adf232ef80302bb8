"""Ingesting folders: bad files, odd names, changes and shares."""

import os
import shutil
import sys

import numpy as np
import pytest
from helpers import PIXELS, counts, everything, picture, save_pictures

import hvdb
from hvdb.errors import NotFoundError


@pytest.fixture
def paths(quick, tmp_path):
    paths = save_pictures(tmp_path / "a", 6)
    assert counts(quick.ingest("a")) == {"added": 6}
    return paths


def test_bad_files_are_named_and_the_run_goes_on(cli, tmp_path):
    good, truncated = save_pictures(tmp_path / "a", 2)
    truncated.write_bytes(truncated.read_bytes()[:900])
    (tmp_path / "a/empty.jpg").touch()
    (tmp_path / "a/text.png").write_text("not an image")
    os.mkfifo("a/pipe.jpg")
    os.symlink("nowhere", "a/dangling.jpg")
    done = cli("ingest", "a", "--model", PIXELS, "--json")
    reasons = {os.path.basename(each["path"]): each["reason"] for each in done.json["failed"]}
    expected = {
        "1.jpg": "truncated",
        "empty.jpg": "empty",
        "text.png": "not an image",
        "pipe.jpg": "not a regular",
        "dangling.jpg": "link to nothing",
    }
    assert done.json["added"] == 1
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reason and name in done.err for name, reason in reasons.items())
    cli("ingest", "a", "--strict", status=1)
    good.unlink()
    assert "No file could be read" in cli("ingest", "a", status=1).err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_any_name_goes_in_and_comes_out(cli, tmp_path):
    names = [
        "with space",
        "[bold red]x[",
        "new\nline",
        "写真 الصورة",
        os.fsdecode(b"caf\xe9\xff"),
        "\x1b[31mred",
        "back\\slash",
    ]
    paths = {str(tmp_path / f"{name}.jpg") for name in names}
    for seed, path in enumerate(sorted(paths)):
        picture(seed).save(path)
    assert cli("ingest", ".", "--model", PIXELS, "--json").json["added"] == len(names)
    assert cli("ingest", ".", "--json").json["unchanged"] == len(names)
    query = tmp_path / "query.png"
    picture(100).save(query)
    assert set(cli("search", query, "-0").out.split("\0")[:-1]) == paths
    assert {hit["path"] for hit in cli("search", query, "--json").json["hits"]} == paths
    table = cli("search", query).out
    assert "\x1b" not in table
    assert all(shown in table for shown in ("[bold red]x[", r"new\nline", r"caf\xe9\xff"))
    assert cli("remove", names[4] + ".jpg", "--json").json == {"removed": 1}


def test_only_changes_are_embedded(quick, paths, tmp_path):
    picture(50).save(paths[0])
    os.utime(paths[1], (1, 1))
    save_pictures(tmp_path / "a/new", 1, start=60)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}
    assert counts(quick.ingest("a")) == {"added": 1, "updated": 1, "unchanged": 5}
    assert quick.search(picture(50))[0].path == str(paths[0])
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_moves_and_copies_are_recognised_by_content(quick, paths, tmp_path):
    (tmp_path / "c.csv").write_text("path,stars\na/0.jpg,5\na/1.jpg,4")
    quick.ingest("a", metadata="c.csv")
    (tmp_path / "a/sub").mkdir()
    shutil.copy(paths[0], "a/sub/second.jpg")
    paths[0].rename("a/sub/first.jpg")
    shutil.copy(paths[1], "a/copy.jpg")
    # With this limit, any file that had to be decoded would fail.
    assert counts(quick.ingest("a", max_pixels=1)) == {"added": 2, "moved": 1, "unchanged": 5}
    stars = {os.path.basename(key): hit.payload.get("stars") for key, hit in everything(quick).items()}
    assert "0.jpg" not in stars
    assert ({stars["first.jpg"], stars["second.jpg"]}, stars["1.jpg"], stars["copy.jpg"]) == (
        {5, None},
        4,
        None,
    )


def test_shards_are_disjoint_and_prune_only_their_own(quick, tmp_path):
    save_pictures(tmp_path / "a", 24)
    first = quick.ingest("a", shard=(1, 2)).added
    own = set(everything(quick))
    assert 0 < first < 24
    assert counts(quick.ingest("a", shard=(2, 2))) == {"added": 24 - first}
    os.remove(min(own))
    assert quick.ingest("a", shard=(2, 2), prune=True).removed == 0
    assert quick.ingest("a", shard=(1, 2), prune=True).removed == 1


def test_reading_makes_no_database(db):
    with hvdb.open(db) as photos, pytest.raises(NotFoundError, match=r"Make it with ingest\(\)"):
        photos.search(text="x")
    assert not db.exists()


def test_a_photo_too_many_folders_deep_is_refused_and_the_run_goes_on(quick, tmp_path):
    folders = [os.path.join(*["d"] * depth) for depth in range(1, 1001)]
    for folder in folders:
        os.mkdir(folder)
    try:
        picture(0).save(f"{folders[99]}/0.jpg")
        picture(1).save(f"{folders[-1]}/1.jpg")
        report = quick.ingest("d")
    finally:  # pytest's own cleaning is recursive
        os.remove(f"{folders[-1]}/1.jpg")
        os.removedirs(folders[-1])
    assert (report.added, report.failed[0].reason) == (1, "it lies more than 200 folders deep")
    assert list(everything(quick, f"folder={tmp_path / folders[50]}")) == [f"{tmp_path / folders[99]}/0.jpg"]
    row = {"id": "deep", "path": f"{folders[-1]}/1.jpg"}
    assert quick.ingest_vectors(np.eye(12)[:1], hvdb.Metadata([row], "id")).added == 1
    assert quick.remove(row["path"]) == 1
