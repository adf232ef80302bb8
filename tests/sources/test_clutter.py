"""What a walk passes over."""

import os

from helpers import save_pictures

from hvdb.sources.folders import Scan
from hvdb.sources.rules import Excludes


def found(*roots, exclude=()):
    def why_left_out(path):
        return "excluded" if Excludes(exclude).match(path, os.path.abspath(roots[0])) else None

    return sorted(os.path.relpath(file.path) for file in Scan(roots, why_left_out))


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
