"""Assets with several pictures: products and videos."""

import os
import tarfile

import av
import pytest
from helpers import (
    PIXELS,
    assert_vectors_are_the_files,
    catalogue_of,
    counts,
    everything,
    keys,
    picture,
    save_pictures,
)
from killing import run_until

import hvdb


def files_of(photos, key):
    return [os.path.relpath(part.path) for part in photos.parts(key)]


def save_video(path, seeds):
    """Each picture stays for two seconds."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=2, options={"g": "1"}, width=96, height=64)
        for seed in seeds:
            for _ in range(4):
                container.mux(stream.encode(av.VideoFrame.from_image(picture(seed))))
        container.mux(stream.encode())


@pytest.fixture
def shop(quick, tmp_path):
    save_pictures(tmp_path / "lib", 6)
    rows = [
        {"sku": "mug", "image": ["lib/0.jpg", "lib/1.jpg", "lib/2.jpg"], "price": 5},
        {"sku": "cap", "image": ["lib/3.jpg", "lib/4.jpg"], "price": 7},
    ]
    assert counts(quick.ingest("lib", metadata=hvdb.Metadata(rows, "sku"))) == {"added": 3}
    return quick


def test_a_product_is_found_once_by_its_best_photo(shop):
    hits = shop.search(picture(2))
    assert (hits[0].id, os.path.relpath(hits[0].path), hits[0].payload["price"]) == ("mug", "lib/2.jpg", 5)
    assert len(hits) == len(set(keys(hits))) == shop.info().points == len(everything(shop)) == 3
    assert keys(shop.search(picture(4), where="price<6")) == ["mug"]
    assert "mug" not in keys(shop.search(id="mug")) + keys(shop.search("lib/1.jpg"))
    assert shop.info().parts == 6
    assert shop.thumbnail("mug", part=2) != shop.thumbnail("mug")


def test_a_search_widens_past_one_asset_with_many_near_parts(quick, tmp_path):
    save_pictures(tmp_path / "lib", 5)
    for n in range(60):
        picture(0, (96 + n, 64)).save(f"lib/same{n}.jpg")
    quick.ingest("lib", metadata=catalogue_of(many=[f"lib/same{n}.jpg" for n in range(60)]))
    assert len(set(keys(quick.search(picture(0), k=5)))) == 5


def test_pages_give_each_asset_once(shop):
    seen, cursor = [], None
    for _ in range(3):
        hits, cursor = shop.browse(limit=1, cursor=cursor)
        seen += keys(hits)
    assert (cursor, len(set(seen))) == (None, 3)


def test_a_product_follows_its_files_without_the_catalogue(shop):
    assert counts(shop.ingest("lib")) == {"unchanged": 3}
    os.rename("lib/1.jpg", "lib/side.jpg")
    os.remove("lib/0.jpg")
    assert counts(shop.ingest("lib", prune=True)) == {"moved": 1, "unchanged": 2}
    assert files_of(shop, "mug") == ["lib/side.jpg", "lib/2.jpg"]
    assert_vectors_are_the_files(shop)
    assert shop.check().problems == []


def test_a_catalogue_gathers_and_regroups_stored_photos(shop):
    regrouped = catalogue_of(mug=["lib/2.jpg", "lib/5.jpg"], cap=["lib/4.jpg", "lib/3.jpg", "lib/0.jpg"])
    assert counts(shop.ingest("lib", metadata=regrouped)) == {"added": 1, "updated": 2}
    assert files_of(shop, "mug") == ["lib/2.jpg", "lib/5.jpg"]
    assert files_of(shop, "cap") == ["lib/4.jpg", "lib/3.jpg", "lib/0.jpg"]
    assert set(everything(shop)) == {"mug", "cap", os.path.abspath("lib/1.jpg")}
    assert counts(shop.ingest("lib", metadata=regrouped)) == {"unchanged": 3}
    assert_vectors_are_the_files(shop)


def test_ingesting_one_folder_keeps_a_products_photos_in_another(quick, tmp_path):
    save_pictures(tmp_path / "front", 1)
    save_pictures(tmp_path / "back", 1, start=1)
    for folder in ("front", "back", "front"):
        quick.ingest(folder, metadata=catalogue_of(mug=["front/0.jpg", "back/1.jpg"]))
    assert files_of(quick, "mug") == ["front/0.jpg", "back/1.jpg"]


def test_remove_takes_a_whole_asset_by_its_id_and_one_photo_by_its_path(shop):
    assert (shop.remove("cap"), shop.remove("lib/0.jpg")) == (1, 1)
    assert (files_of(shop, "mug"), shop.info().parts) == (["lib/1.jpg", "lib/2.jpg"], 3)


def test_a_kill_leaves_no_half_product(shop, tmp_path):
    (tmp_path / "c.csv").write_text("sku,image\nmug,lib/2.jpg")
    run_until("delete", 1, "ingest", "lib", "--metadata", "c.csv", "--id-column", "sku")
    shop.ingest("lib")
    assert (files_of(shop, "mug"), shop.info().points, shop.check().problems) == (["lib/2.jpg"], 5, [])


def test_a_video_is_one_asset_and_a_hit_gives_its_time(cli, quick, tmp_path):
    save_pictures(tmp_path / "lib", 2)
    save_video("lib/clip.mp4", [10, 11, 12])
    assert counts(quick.ingest("lib")) == {"added": 3}
    os.rename("lib/clip.mp4", "lib/moved.mp4")
    assert counts(quick.ingest("lib", max_pixels=1)) == {"moved": 1, "unchanged": 2}
    hits = quick.search(picture(11))
    assert (len(hits), os.path.relpath(hits[0].path)) == (3, "lib/moved.mp4")
    assert 2 <= hits[0].time < 4
    picture(12).save("query.png")
    assert "00:0" in cli("search", "query.png").out.splitlines()[1]
    assert (quick.remove("lib/moved.mp4"), quick.info().parts) == (1, 2)


def test_a_collection_of_the_first_release_takes_videos_only_when_asked(db, tmp_path):
    with tarfile.open(PIXELS.with_name("collection.tar.xz")) as archive:
        archive.extractall(db, filter="data")
    os.mkdir("lib")
    save_video("lib/a.mp4", [10])
    with hvdb.open(db, model=PIXELS) as photos:
        report = photos.ingest("lib")
        assert (counts(report), sum(report.skipped.values())) == ({}, 1)
        assert counts(photos.ingest("lib", videos=True)) == {"added": 1}
        save_video("lib/b.mp4", [11])
        assert counts(photos.refresh()) == {"added": 1, "unchanged": 1}
