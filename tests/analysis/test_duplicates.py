"""Duplicates."""

import shutil

import numpy as np
from helpers import ingest_array
from PIL import Image

import hvdb


def test_duplicates(cli, demo, demo_photos, tmp_path):
    (tmp_path / "a").mkdir()
    cat = Image.open(demo_photos / "cat-red.jpg")
    cat.resize((120, 120)).save("a/small.png")
    cat.save("a/rough.webp", quality=30)
    shutil.copy(demo_photos / "coins-blue.jpg", "a/same.jpg")
    demo.ingest("a")
    groups = cli("dupes", "--json", "--sheet", "dupes.png").json["groups"]
    assert [
        (group["exact"], [hit["path"].rpartition("/")[2] for hit in group["members"]]) for group in groups
    ] in (
        [(False, ["cat-red.jpg", "rough.webp", "small.png"]), (True, pair)]
        for pair in (["coins-blue.jpg", "same.jpg"], ["same.jpg", "coins-blue.jpg"])
    )
    assert [group.exact for group in demo.duplicates(threshold=1)] == [True]
    assert len(demo.duplicates(threshold=0.9, tolerance=255)[0].members) > 3
    assert demo.info().points == 51
    sheet = np.asarray(Image.open("dupes.png"), int)
    red, blue = (sheet[60:170, left : left + 110].mean(axis=(0, 1)) for left in (30, 670))  # a group each
    assert (red.argmax(), blue.argmax()) == (0, 2)


def test_duplicates_among_bare_vectors(db, tmp_path, factors):
    with hvdb.open(db) as photos:
        ingest_array(
            photos,
            np.vstack([factors.vectors, factors.vectors[:1] + 0.01, *[factors.vectors[1:2]] * 30]),
            tmp_path,
        )
        assert [len(group.members) for group in photos.duplicates()] == [31, 2]
