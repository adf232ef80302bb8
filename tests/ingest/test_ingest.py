"""Real folders, and keeping in step with them."""

import os
import shutil
import sys

import pytest
from helpers import counts, everything, picture, save_pictures
from PIL import Image

import hvdb
from hvdb.errors import InputError, NotFoundError
from hvdb.sources.folders import Scan


@pytest.fixture
def paths(library, tmp_path):
    paths = save_pictures(tmp_path / "a", 6)
    assert counts(library.ingest("a")) == {"added": 6}
    return paths


def found(*roots, exclude=()):
    return sorted(os.path.relpath(file.path) for file in Scan(roots, exclude))


def test_clutter_is_skipped(db, tmp_path):
    for folder in (
        "a",
        "a/b",
        "a/.hidden",
        "a/@eaDir",
        "a/$RECYCLE.BIN",
        "a/#recycle",
        "a/.Trash-1000",
        "a/own",
        "a/raw/x",
    ):
        save_pictures(tmp_path / folder, 1)
    for name in ("._0.jpg", "notes.txt", "own/.hvdb-data", "UPPER.JPEG"):
        (tmp_path / "a" / name).touch()
    assert found("a", "a/b", "a/0.jpg") == ["a/0.jpg", "a/UPPER.JPEG", "a/b/0.jpg", "a/raw/x/0.jpg"]
    assert found("a", exclude=["*.jpeg", "raw/", "./a/b"]) == ["a/0.jpg"]


def test_links_are_followed_once(db, tmp_path):
    save_pictures(tmp_path / "a/real", 1)
    save_pictures(tmp_path / "outside", 1)
    for name, target in {"a/real/loop": "..", "a/alias": "real", "a/out": "../outside"}.items():
        os.symlink(target, name)
    assert found("a") == ["a/out/0.jpg", "a/real/0.jpg"]


def test_bad_files_are_named_and_the_run_goes_on(cli, tmp_path):
    good, truncated = save_pictures(tmp_path / "a", 2)
    truncated.write_bytes(truncated.read_bytes()[:900])
    (tmp_path / "a/empty.jpg").touch()
    (tmp_path / "a/text.png").write_text("not an image")
    os.mkfifo("a/pipe.jpg")
    os.symlink("nowhere", "a/dangling.jpg")
    done = cli("ingest", "a", "--model", "lite", "--json")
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


def test_an_unreadable_folder_is_reported_and_not_pruned(library, paths, tmp_path, monkeypatch):
    save_pictures(tmp_path / "a/locked", 1, start=9)
    library.ingest("a")

    def denying(real):  # root ignores permissions, so the system's refusal is played
        def call(path, *arguments, **options):
            if "/locked" in str(path):
                raise PermissionError(13, "Permission denied")
            return real(path, *arguments, **options)

        return call

    for name in ("scandir", "lstat"):
        monkeypatch.setattr(os, name, denying(getattr(os, name)))
    report = library.ingest("a", prune=True)
    assert (counts(report), report.failed[0].reason) == ({"unchanged": 6, "failed": 1}, "Permission denied")
    with pytest.raises(InputError, match="unreadable"):
        library.ingest("a/locked", prune=True)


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
    assert cli("ingest", ".", "--model", "lite", "--json").json["added"] == len(names)
    assert cli("ingest", ".", "--json").json["unchanged"] == len(names)
    assert set(cli("search", "--text", "x", "-0").out.split("\0")[:-1]) == paths
    assert {hit["path"] for hit in cli("search", "--text", "x", "--json").json["hits"]} == paths
    table = cli("search", "--text", "x").out
    assert "\x1b" not in table
    assert all(shown in table for shown in ("[bold red]x[", r"new\nline", r"caf\xe9\xff"))
    assert cli("remove", names[4] + ".jpg", "--json").json == {"removed": 1}


def test_only_changes_are_embedded(library, paths, tmp_path):
    picture(50).save(paths[0])
    os.utime(paths[1], (1, 1))
    save_pictures(tmp_path / "a/new", 1, start=60)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}
    assert counts(library.ingest("a")) == {"added": 1, "updated": 1, "unchanged": 5}
    assert library.search(picture(50))[0].path == str(paths[0])
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_moves_and_copies_are_recognised_by_content(library, paths, tmp_path):
    (tmp_path / "c.csv").write_text("path,stars\na/0.jpg,5\na/1.jpg,4")
    library.ingest("a", metadata="c.csv")
    (tmp_path / "a/sub").mkdir()
    shutil.copy(paths[0], "a/sub/second.jpg")
    paths[0].rename("a/sub/first.jpg")
    shutil.copy(paths[1], "a/copy.jpg")
    # With this limit, any file that had to be decoded would fail.
    assert counts(library.ingest("a", max_pixels=1)) == {"added": 2, "moved": 1, "unchanged": 5}
    stars = {os.path.basename(key): hit.payload.get("stars") for key, hit in everything(library).items()}
    assert "0.jpg" not in stars
    assert ({stars["first.jpg"], stars["second.jpg"]}, stars["1.jpg"], stars["copy.jpg"]) == (
        {5, None},
        4,
        None,
    )


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_drive_never_empties_the_index(library, paths, leaves_mount_point):
    os.rename("a", "backup")
    if leaves_mount_point:
        os.mkdir("a")
    with pytest.raises(InputError, match="unplugged"):
        library.ingest("a", prune=True)
    assert counts(library.ingest("backup")) == {"added": 6}
    with pytest.raises(InputError, match="unplugged"):
        library.ingest(".", prune=True)
    assert library.info().points == 12
    assert counts(library.ingest("a", prune=True, confirm=True)) == {"removed": 6}


def test_prune_stays_under_the_given_paths(library, paths, tmp_path):
    save_pictures(tmp_path / "ab", 3, start=10)
    library.ingest("ab")
    os.remove("ab/10.jpg")
    paths[0].unlink()
    assert counts(library.ingest("a")) == {"unchanged": 5}
    assert counts(library.ingest("a", prune=True, exclude=["1.jpg"])) == {"unchanged": 4, "removed": 1}
    assert str(tmp_path / "ab/10.jpg") in everything(library)


def test_pruning_most_entries_needs_a_yes(cli, paths):
    for path in paths[1:]:
        path.unlink()
    assert "5 of the 6 entries" in cli("ingest", "a", "--prune", status=1).err
    assert cli("ingest", "a", "--prune", "--yes", "--json").json["removed"] == 5


def test_remove(library, paths):
    for targets in (["a/0.jpg", "a/none.jpg"], [""]):
        with pytest.raises(NotFoundError):
            library.remove(*targets)
    assert (library.remove("a/0.jpg"), library.remove("a"), library.info().points) == (1, 5, 0)
    assert all(path.exists() for path in paths)
    with pytest.raises(InputError, match="is empty"):
        library.create_notion("colors", ["red", "blue"])
    assert library.notions() == []


def test_shards_are_disjoint_and_prune_only_their_own(library, tmp_path):
    save_pictures(tmp_path / "a", 24)
    first = library.ingest("a", shard=(1, 2)).added
    own = set(everything(library))
    assert 0 < first < 24
    assert counts(library.ingest("a", shard=(2, 2))) == {"added": 24 - first}
    os.remove(min(own))
    assert library.ingest("a", shard=(2, 2), prune=True).removed == 0
    assert library.ingest("a", shard=(1, 2), prune=True).removed == 1


def test_filters_on_exif_dimensions_and_folder(library, tmp_path):
    for seed, (name, taken) in enumerate(
        {
            "old/x": "2019:12:31 23:59:59",
            "trips/rome/x": "2024:06:01 12:00:00",
            "trips/y": "0000:00:00 00:00:00",
        }.items()
    ):
        exif = Image.Exif()
        exif.update({271: "Canon", 272: f"Canon EOS {seed}"})
        exif.get_ifd(0x8769)[36867] = taken
        (tmp_path / "a" / name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed, (100 + seed, 50)).save(tmp_path / f"a/{name}.jpg", exif=exif)
    library.ingest("a")
    expected = {
        "taken<2024-06-01": [100], "taken<=2024-06-01": [100, 101], "taken=2019": [100],
        "taken>2019-12": [101],
        "camera=Canon EOS 2": [102], "width>100": [101, 102], "height!=50": [],
        "folder=a/trips/": [101, 102], "folder=rome,old": [100, 101], "path=a/old/x.jpg": [100],
    }  # fmt: skip
    for where, widths in expected.items():
        assert (
            sorted(hit.payload["_hvdb"]["width"] for hit in library.search(picture(0), where=where)) == widths
        ), where
    for where in ("width>wide", "taken<03/04/2024", "camera>x", "width", "width=nan"):
        with pytest.raises(InputError):
            library.search(picture(0), where=where)


def test_reading_makes_no_database(db):
    with hvdb.open(db) as photos, pytest.raises(NotFoundError, match=r"Make it with ingest\(\)"):
        photos.search(text="x")
    assert not db.exists()
