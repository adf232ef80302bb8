"""One file as several pictures or as a turned one, and what an earlier reader stored of it."""

import os
import shutil
from contextlib import closing
from io import BytesIO
from itertools import pairwise
from pathlib import Path

import pytest
from helpers import PIXELS, counts, everything, keys, picture
from media.makers import difference, write_dng, xmp
from PIL import Image

import hvdb
from hvdb import registry
from hvdb.media.sketch import sketch
from hvdb.media.squares import squares_of
from hvdb.ports import Points

SQUARES = [picture(seed, (72, 72)) for seed in range(10, 14)]
LAST = (0.0, 0.75, 1.0, 0.25)
PHOTO = picture(0, (96, 72))
TURNED = PHOTO.transpose(Image.Transpose.ROTATE_270)
SIDECAR = xmp('xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"')


@pytest.fixture
def photos(quick):
    os.mkdir("a")
    PHOTO.save("a/0.png")
    picture(1).save("a/1.png")
    Path("a/0.xmp").write_bytes(SIDECAR)
    screenshot = Image.new("RGB", (72, 288))
    for number, square in enumerate(SQUARES):
        screenshot.paste(square, (0, 72 * number))
    screenshot.save("a/long.png")
    assert counts(quick.ingest("a")) == {"added": 3}
    return quick


def assert_finds_both(photos):
    square, turned = (photos.search(query)[0] for query in (SQUARES[-1], TURNED))
    assert (Path(square.path).name, square.region, Path(turned.path).name) == ("long.png", LAST, "0.png")
    assert min(square.score, turned.score) > 0.999
    assert (photos.info().points, photos.info().parts) == (3, 8)


@pytest.mark.parametrize(
    ("size", "count"), [((1080, 2520), 0), ((900, 8), 0), ((500, 200), 3), ((64, 9000), 32)]
)
def test_squares_cover_a_long_picture(size, count):
    along = size[1] > size[0]
    spans = [(square[along], square[along] + square[2 + along]) for square in squares_of(*size)]
    assert len(spans) == count
    if spans:
        assert (spans[0][0], spans[-1][1]) == pytest.approx((0, 1), abs=1e-5)
        assert all(before[1] > after[0] for before, after in pairwise(spans))


def test_hits_thumbnails_and_counts(photos, cli):
    assert_finds_both(photos)
    assert len(photos.search(SQUARES[0])) == len(everything(photos)) == 3
    assert photos.search("a/long.png", k=5) == photos.search(id="a/long.png", k=5)
    shown = [Image.open(BytesIO(photos.thumbnail("a/long.png", part=part))) for part in (0, 5)]
    assert shown[0].size == (72, 288)
    assert difference(shown[1], SQUARES[-1]) < 6
    assert difference(Image.open(BytesIO(photos.thumbnail("a/0.png"))), TURNED) < 6
    SQUARES[-1].save("query.png")
    photos.close()
    assert "75–100% from the top" in cli("search", "query.png", "--model", PIXELS).out


def test_copies_moves_and_removal(photos):
    shutil.copy("a/long.png", "a/copy.png")
    SQUARES[0].save("a/square.png")
    assert counts(photos.ingest("a")) == {"added": 2, "unchanged": 3}
    (group,) = photos.duplicates()
    assert sorted((Path(hit.path).name, hit.region) for hit in group.members) == [
        ("copy.png", None),
        ("long.png", None),
    ]
    os.renames("a/copy.png", "a/b/moved.png")
    assert counts(photos.ingest("a")) == {"moved": 1, "unchanged": 4}
    assert [hit.region for hit in photos.parts("a/b/moved.png")] == [None, *squares_of(72, 288)]
    assert photos.remove("a/b") == 1
    assert photos.check().problems == []


def test_a_turn_follows_the_sidecar_and_not_the_content(photos):
    shutil.copy("a/0.png", "a/twin.png")
    photos.ingest("a")
    assert keys(photos.search(PHOTO, k=1)) == [os.path.abspath("a/twin.png")]
    os.rename("a/0.xmp", "a/twin.xmp")
    assert counts(photos.ingest("a")) == {"updated": 2, "unchanged": 2}
    assert keys(photos.search(TURNED, k=1)) == [os.path.abspath("a/twin.png")]


def test_an_export_comes_back_whole(photos):
    photos.export(vectors="vectors.npy", metadata="rows.csv")
    with hvdb.open("imported", model=PIXELS) as imported:
        imported.ingest_vectors("vectors.npy", hvdb.Metadata("rows.csv", "id"))
        assert_finds_both(imported)
        assert imported.thumbnail("a/0.png") == photos.thumbnail("a/0.png")


def test_embedding_again_keeps_the_squares_and_the_turn(photos):
    with hvdb.open("other", model=PIXELS) as other:
        assert photos.copy_to(other, model=PIXELS).copied == 8
        assert_finds_both(other)
        assert photos.copy_to(other, model=PIXELS).unchanged == 8


def test_the_next_ingest_corrects_an_earlier_readers_work_and_embeds_only_what_changes(photos, db):
    """The stored vectors are negated, which shows those that are kept."""
    picture(2).save("a/IMG-20210314-WA0003.jpg")
    write_dng("a/IMG-20210314-WA0003.dng", picture(2))
    photos.ingest(["a", "a/IMG-20210314-WA0003.dng"])
    assert counts(photos.ingest("a", prune=True)) == {"unchanged": 4}
    before = {key: photos.vector(key) for key in everything(photos, "name!~dng")}
    with closing(registry.open_store(db, "default", hvdb.Connection())) as store:
        points = next(store.scroll(vectors=["image"]))
        for own in (payload["_hvdb"] for payload in points.payloads):
            for name in ("reader_version", "parts", "turn", "taken"):
                own.pop(name, None)
            if own["path"].endswith("1.png"):
                own["sketch"] = sketch(picture(50))
        store.upsert(Points(points.ids, points.payloads, {"image": -points.vectors["image"]}))
        store.delete(
            [id for id, each in zip(points.ids, points.payloads, strict=True) if "region" in each["_hvdb"]]
        )

    assert counts(photos.ingest("a", prune=True)) == {"updated": 4, "removed": 1}
    assert len(everything(photos, "taken=2021-03-14")) == 1
    signs = {Path(key).stem: photos.vector(key) @ vector for key, vector in before.items()}
    assert signs == pytest.approx({"0": 1, "1": 1, "long": -1, "IMG-20210314-WA0003": -1}, abs=0.01)
    assert photos.search(SQUARES[-1])[0].region == LAST
    assert photos.refresh(dry_run=True).planned == []
