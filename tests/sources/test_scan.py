"""A scan takes each file, or says why it doesn't."""

import os
import random
import time
from pathlib import Path

import pytest

from hvdb.sources.folders import Scan


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.touch()


def excluding(pattern):
    return lambda path: "excluded" if Path(path).match(pattern) else None


def outcome(*paths, **options):
    """The names of each picture's sidecars, and the reason for all else."""
    scan = Scan(paths or ["."], **options)
    taken = {os.path.relpath(file.path): list(map(os.path.basename, file.sidecars)) for file in scan}
    return taken, {os.path.relpath(each.path): each.reason for each in scan.skipped}


def test_all_that_is_left_out_has_its_reason():
    apple = "Photos Library.photoslibrary"
    kept = ["a.jpg", "trash/b.jpg", "resources/c.jpg", f"{apple}/originals/A/d.heic"]
    left_out = {
        "a.cr2": "a RAW file beside its own JPEG or HEIC",
        "a.xmp": "a sidecar",
        "orphan.xmp": "extension .xmp",
        "notes.TXT": "extension .txt",
        "README": "no extension",
        "film.mkv": "videos were not asked for",
        "._a.jpg": "hidden",
        "draft.jpg": "excluded",
    }
    folders = {
        "@eaDir": "a system folder",
        ".Trash-1000": "hidden",
        f"{apple}/resources": "Apple Photos' previews",
        "Catalog Previews.lrdata": "Lightroom's previews",
        "db": "hvdb's own data",
    }
    touch(*kept, *left_out, *(f"{folder}/x.jpg" for folder in folders), "db/.hvdb-data")
    os.symlink("trash", "alias")
    taken, skipped = outcome(why_left_out=excluding("draft*"))
    assert sorted(taken) == sorted(kept)
    assert skipped == left_out | folders | {"alias": "a folder already reached by another link"}


@pytest.mark.parametrize("seed", range(20))
def test_every_file_is_accounted_for_once(seed):
    chance = random.Random(seed)
    suffixes = ["jpg", "HEIC", "png", "nef", "MOV", "mkv", "xmp", "jpg.xmp", "jpg.json", "txt"]
    names = {
        os.path.join(
            chance.choice(["", "sub"]), f"{chance.choice(['a', 'b', '.c'])}.{chance.choice(suffixes)}"
        )
        for _ in range(25)
    }
    touch(*names)
    scan = Scan(
        [".", "sub", *chance.sample(sorted(names), 3)],
        why_left_out=excluding("b.n*"),
        videos=seed % 2 == 0,
        belong_together=lambda photo, other: chance.random() < 0.5,
    )
    for _ in range(2):
        accounted = [file.path for file in scan] + [each.path for each in scan.skipped]
        assert sorted(map(os.path.relpath, accounted)) == sorted(names)


def test_companions_are_left_out_only_if_they_belong():
    touch("a.heic", "a.mov", "b.jpg", "b_HEVC.MOV", "b.nef", "b.xmp")
    taken, skipped = outcome(videos=True)
    assert taken == {"a.heic": [], "b.jpg": ["b.xmp"]}
    assert skipped["a.mov"] == skipped["b_HEVC.MOV"] == "a Live Photo's clip"
    taken, _ = outcome(videos=True, belong_together=lambda photo, other: False)
    assert taken == {"a.heic": [], "a.mov": [], "b.jpg": [], "b_HEVC.MOV": [], "b.nef": ["b.xmp"]}


LONG = "Screenshot_20230607-080910_Some_Long_App_Name_Here"


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("a.JPG", "a.jpg.xmp"),
        ("a.b.jpg", "a.b.XMP"),
        ("cafe\u0301.jpg", "café.xmp"),
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a.mp4", "a.mp4.supplemental-me.json"),
        ("a.jpg", "a.jpg..json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a(1).jpg.json"),
        ("a(2).jpg", "a.jpg.supplemental-metadata(2).json"),
        ("a-edited.jpg", "a.jpg.json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
    ],
)
def test_the_names_of_sidecars(name, sidecar):
    touch(name, sidecar, "ab.jpg", "a(3).jpg")
    assert outcome(videos=True)[0] == {name: [sidecar], "ab.jpg": [], "a(3).jpg": []}
    assert outcome(name, videos=True)[0] == {name: [sidecar]}


def test_a_changed_sidecar_is_noticed():
    def stamp():
        return next(iter(Scan(["."]))).sidecar_stamp

    touch("a.jpg")
    sidecar = Path("a.xmp")
    sidecar.write_text("rating 3")
    first, status = stamp(), sidecar.stat()
    assert first is not None and stamp() == first
    time.sleep(0.02)  # a tick of the file system's clock
    sidecar.write_text("rating 4")
    os.utime(sidecar, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert stamp() != first
    sidecar.unlink()
    assert stamp() is None


def test_a_file_carries_its_status():
    Path("a.jpg").write_text("content")
    (file,), status = Scan(["."]), os.stat("a.jpg")
    assert (file.size, file.mtime_ns) == (7, status.st_mtime_ns)
    assert (file.inode, file.ctime_ns) == (status.st_ino, status.st_ctime_ns)
