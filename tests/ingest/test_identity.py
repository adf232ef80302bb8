"""A picture keeps its key and columns."""

import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_vectors_are_the_files,
    catalogue_of,
    counts,
    everything,
    named,
    picture,
    save_pictures,
    swap,
)
from killing import run_until

import hvdb


@pytest.fixture
def shop(quick, tmp_path):
    """Five pictures in lib, with the ids S0 to S4 and a price each."""
    save_pictures(tmp_path / "lib", 5)
    rows = [{"sku": f"S{n}", "image": f"lib/{n}.jpg", "price": 10 + n} for n in range(5)]
    assert counts(quick.ingest("lib", metadata=hvdb.Metadata(rows, "sku"))) == {"added": 5}
    return quick


def prices(photos):
    return {os.path.relpath(hit.path): hit.payload.get("price") for hit in everything(photos).values()}


def test_identical_files_keep_their_ids_when_their_folder_is_renamed(quick):
    os.makedirs("lib/a")
    for n in range(7):
        picture(0).save(f"lib/a/{n}.jpg")
    quick.ingest("lib", metadata=catalogue_of(**{f"S{3 * n % 7}": f"lib/a/{n}.jpg" for n in range(7)}))
    os.rename("lib/a", "lib/b")
    assert counts(quick.ingest("lib")) == {"moved": 7}
    assert named(quick) == {f"S{3 * n % 7}": f"lib/b/{n}.jpg" for n in range(7)}


def test_ids_follow_a_renumbering(shop):
    for n in reversed(range(5)):
        os.rename(f"lib/{n}.jpg", f"lib/{n + 1}.jpg")
    assert counts(shop.ingest("lib", max_pixels=1)) == {"moved": 5}  # so nothing was decoded
    assert named(shop) == {f"S{n}": f"lib/{n + 1}.jpg" for n in range(5)}
    assert_vectors_are_the_files(shop)


def test_ingesting_one_file_of_a_renumbering_follows_the_whole_chain(shop):
    for n in reversed(range(5)):
        os.rename(f"lib/{n}.jpg", f"lib/{n + 1}.jpg")
    shop.ingest("lib/5.jpg")
    assert named(shop) == {f"S{n}": f"lib/{n + 1}.jpg" for n in range(5)}


def test_columns_without_ids_follow_a_swap_of_files_with_one_size_and_time(quick):
    os.mkdir("lib")
    for n in range(2):
        picture(n).save(f"lib/{n}.bmp")
        os.utime(f"lib/{n}.bmp", (1, 1))
    quick.ingest("lib", metadata=[{"image": f"lib/{n}.bmp", "price": n} for n in range(2)])
    swap("lib/0.bmp", "lib/1.bmp")
    assert counts(quick.ingest("lib")) == {"moved": 2}
    assert prices(quick) == {"lib/0.bmp": 1, "lib/1.bmp": 0}
    assert all(key == hit.path for key, hit in everything(quick).items())
    assert_vectors_are_the_files(quick)


@pytest.mark.parametrize("is_ingested_between", [False, True])
def test_a_stale_catalogue_overrules_a_swap_only_with_a_yes(shop, caplog, is_ingested_between):
    swap("lib/0.jpg", "lib/1.jpg")
    if is_ingested_between:
        shop.ingest("lib")
    stale = hvdb.Metadata([{"sku": f"S{n}", "image": f"lib/{n}.jpg", "price": n} for n in range(2)], "sku")
    shop.ingest("lib", metadata=stale)
    assert "as files were renamed: 2" in caplog.text
    assert (named(shop)["S0"], named(shop)["S1"]) == ("lib/1.jpg", "lib/0.jpg")
    assert (prices(shop)["lib/1.jpg"], prices(shop)["lib/0.jpg"]) == (0, 1)
    shop.ingest("lib", metadata=stale, confirm=True)
    assert named(shop) == {f"S{n}": f"lib/{n}.jpg" for n in range(5)}
    assert_vectors_are_the_files(shop)


def test_a_corrected_catalogue_needs_no_yes(shop, caplog):
    swap("lib/0.jpg", "lib/1.jpg")
    shop.ingest("lib", metadata=catalogue_of(NEW="lib/1.jpg", S0="lib/1.jpg", S1="lib/0.jpg"))
    assert "renamed" not in caplog.text
    assert [named(shop)[sku] for sku in ("NEW", "S0", "S1")] == ["lib/1.jpg", "lib/1.jpg", "lib/0.jpg"]


def test_a_correction_that_is_stale_before_it_is_ingested_moves_no_id(shop):
    picture(9).save("lib/9.jpg")
    os.rename("lib/0.jpg", "lib/renamed.jpg")
    shop.ingest("lib")
    swap("lib/renamed.jpg", "lib/9.jpg")
    shop.ingest("lib", metadata=catalogue_of(S0="lib/renamed.jpg"))
    assert named(shop)["S0"] == "lib/9.jpg"


def test_a_stale_row_takes_no_namesake_of_its_file(shop, monkeypatch):
    monkeypatch.setattr("hvdb.ingest.defer_swaps._BATCH_JOBS", 1)
    monkeypatch.setattr("hvdb.ingest.runners.usable_cores", lambda: 64)
    save_pictures(Path("lib/new"), 2, start=8)
    os.rename("lib/new/8.jpg", "lib/new/0.jpg")
    os.rename("lib/new/9.jpg", "lib/new/1.jpg")
    os.rename("lib/0.jpg", "lib/renamed.jpg")
    os.remove("lib/1.jpg")
    shop.ingest("lib", metadata=catalogue_of(S0="0.jpg", S1=os.path.abspath("lib/1.jpg")))
    assert (named(shop)["S0"], named(shop)["S1"]) == ("lib/renamed.jpg", "lib/1.jpg")


def test_a_stale_row_never_gives_a_lost_id_the_next_picture(shop):
    os.replace("lib/4.jpg", "lib/3.jpg")
    for _ in range(2):
        shop.ingest("lib", metadata=catalogue_of(S3="lib/3.jpg", S4="lib/4.jpg"), prune=True)
        assert named(shop) == {"S0": "lib/0.jpg", "S1": "lib/1.jpg", "S2": "lib/2.jpg", "S4": "lib/3.jpg"}


def test_stale_rows_without_ids_overwrite_no_columns(quick, tmp_path):
    save_pictures(tmp_path / "lib", 2)
    rows = [{"image": f"lib/{n}.jpg", "price": n} for n in range(2)]
    quick.ingest("lib", metadata=rows)
    swap("lib/0.jpg", "lib/1.jpg")
    quick.ingest("lib", metadata=rows)
    assert prices(quick) == {"lib/0.jpg": 1, "lib/1.jpg": 0}


@pytest.mark.parametrize("first", [1, 2, 3])
def test_each_share_follows_pictures_into_the_others(shop, first):
    for n in reversed(range(5)):
        os.rename(f"lib/{n}.jpg", f"lib/{n + 1}.jpg")
    picture(9).save("lib/0.jpg")
    for number in (first, *{1, 2, 3} - {first}):
        shop.ingest("lib", shard=(number, 3), prune=True, confirm=True)
        assert named(shop) == {f"S{n}": f"lib/{n + 1}.jpg" for n in range(5)}
    assert shop.info().points == 6


def test_a_picture_that_is_edited_while_its_library_moves_keeps_its_id(shop):
    os.rename("lib", "new")
    picture(9).save("new/3.jpg")
    shop.ingest("new")
    shop.remove("lib")
    assert named(shop) == {f"S{n}": f"new/{n}.jpg" for n in range(5)}
    assert_vectors_are_the_files(shop)

    os.renames("new", "all/a")
    shop.ingest("all")
    shop.remove("new")
    os.rename("all/a", "all/b")
    picture(8).save("all/b/2.jpg")
    shop.ingest("all")
    assert shop.ingest("all", prune=True).removed == 0
    assert prices(shop) == {f"all/b/{n}.jpg": 10 + n for n in range(5)}


def test_an_edited_file_keeps_its_id(shop):
    picture(50).save("lib/0.jpg")
    assert counts(shop.ingest("lib")) == {"updated": 1, "unchanged": 4}
    assert (shop.search(picture(50))[0].id, shop.get("S0").payload["price"]) == ("S0", 10)


def test_an_overwritten_picture_keeps_its_id_until_it_turns_up_or_is_pruned(shop, caplog):
    shutil.copy("lib/0.jpg", "kept.jpg")
    os.replace("lib/1.jpg", "lib/0.jpg")
    os.replace("lib/3.jpg", "lib/2.jpg")
    shop.ingest("lib")
    assert named(shop) == {"S0": None, "S1": "lib/0.jpg", "S2": None, "S3": "lib/2.jpg", "S4": "lib/4.jpg"}
    assert "overwritten by other stored pictures: 2" in caplog.text
    os.rename("kept.jpg", "lib/back.jpg")
    assert counts(shop.ingest("lib", prune=True)) == {"moved": 1, "unchanged": 3, "removed": 1}
    assert prices(shop) == {"lib/back.jpg": 10, "lib/0.jpg": 11, "lib/2.jpg": 13, "lib/4.jpg": 14}


@pytest.mark.parametrize("last_step", ["remove", "prune"])
def test_a_renamed_library_keeps_its_ids(shop, last_step):
    os.rename("lib", "new")
    shop.ingest("new")
    shop.remove("lib", confirm=False) if last_step == "remove" else shop.ingest(
        "lib", prune=True, confirm=True
    )
    assert named(shop) == {f"S{n}": f"new/{n}.jpg" for n in range(5)}
    assert prices(shop) == {f"new/{n}.jpg": 10 + n for n in range(5)}
    assert counts(shop.ingest("new")) == {"unchanged": 5}


def test_tags_do_not_keep_a_copy_from_taking_over(shop):
    shop.create_notion("red", ["a", "b", "c"], embeddings=np.eye(12)[:3], method="svd")
    shop.store_tags("red", "shade")
    os.rename("lib", "new")
    shop.ingest("new")
    shop.remove("lib", confirm=False)
    assert named(shop) == {f"S{n}": f"new/{n}.jpg" for n in range(5)}


def test_removing_a_folder_needs_a_yes_if_its_ids_go(cli, shop):
    shutil.copytree("lib", "backup")
    shop.ingest("backup")
    with pytest.raises(hvdb.HvdbError, match="Nothing was removed"):
        shop.remove("lib")
    assert "ids or columns go with them: 5" in cli("remove", "lib", status=1).err
    assert (len(named(shop)), len(shop.info().folders)) == (5, 2)
    cli("remove", "lib", "--yes")
    assert (named(shop), shop.info().points) == ({}, 5)


def test_a_file_that_a_catalogue_lets_go_becomes_an_asset(shop):
    picture(9).save("lib/9.jpg")
    shop.ingest("lib", metadata=catalogue_of(S0="lib/9.jpg"))
    assert (prices(shop)["lib/9.jpg"], prices(shop)["lib/0.jpg"]) == (10, None)


def test_swaps_during_an_ingest_leave_nothing_wrong(quick, tmp_path):
    paths = save_pictures(tmp_path / "lib", 40)
    contents = {f"S{n}": path.read_bytes() for n, path in enumerate(paths)}
    quick.ingest("lib", metadata=catalogue_of(**{f"S{n}": str(path) for n, path in enumerate(paths)}))
    stop, random = threading.Event(), np.random.default_rng(0)

    def keep_swapping():
        while not stop.wait(0.001):
            swap(*(paths[n] for n in random.choice(len(paths), 2, replace=False)))

    swapper = threading.Thread(target=keep_swapping)
    swapper.start()
    try:
        for _ in range(8):
            quick.ingest("lib")
    finally:
        stop.set()
        swapper.join()
    quick.ingest("lib")
    assert {key: Path(hit.path).read_bytes() for key, hit in everything(quick).items()} == contents
    assert_vectors_are_the_files(quick)


@pytest.mark.parametrize(
    ("method", "calls"), [("write_document", 1), ("write_document", 2), ("upsert", 1), ("delete", 1)]
)
def test_a_kill_during_a_renumbering_loses_no_column(quick, tmp_path, method, calls):
    save_pictures(tmp_path / "lib", 3)
    quick.ingest("lib", metadata=[{"image": f"lib/{n}.jpg", "price": n} for n in range(3)])
    for n in reversed(range(3)):
        os.rename(f"lib/{n}.jpg", f"lib/{n + 1}.jpg")
    run_until(method, calls, "ingest", "lib")
    quick.ingest("lib")
    assert prices(quick) == {f"lib/{n + 1}.jpg": n for n in range(3)}
    assert (quick.check().problems, quick.check().notes) == ([], [])


def test_a_vector_over_a_photo_keeps_its_file(shop):
    vector = np.eye(12)[:1]
    assert counts(shop.ingest_vectors(vector, hvdb.Metadata([{"sku": "S0"}], "sku"))) == {"updated": 1}
    os.rename("lib/0.jpg", "lib/moved.jpg")
    assert counts(shop.ingest("lib")) == {"moved": 1, "unchanged": 4}
    best = shop.search(vector[0])[0]
    assert (best.id, os.path.relpath(best.path), best.payload["price"]) == ("S0", "lib/moved.jpg", 10)
    assert best.score == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("order", [("lib", "link"), ("link", "lib")])
def test_a_link_to_a_folder_stores_nothing_twice(quick, tmp_path, order):
    save_pictures(tmp_path / "lib/sub", 3)
    os.symlink("lib", "link")
    first, second = order
    quick.ingest(first)
    assert counts(quick.ingest(second)) == {"unchanged": 3}
    picture(9).save("lib/sub/0.jpg")
    os.remove("lib/sub/1.jpg")
    assert counts(quick.ingest(f"{second}/sub", prune=True)) == {"updated": 1, "unchanged": 1, "removed": 1}
    assert sorted(prices(quick)) == [f"{first}/sub/0.jpg", f"{first}/sub/2.jpg"]
    assert quick.remove(second) == 2


def test_a_link_to_the_folder_of_named_files_stores_nothing_twice(quick, tmp_path):
    quick.ingest(iter(save_pictures(tmp_path / "lib", 3)))
    os.symlink("lib", "link")
    assert counts(quick.ingest("link")) == {"moved": 3}


def test_floats_that_qdrant_rounds_do_not_count_as_changes(quick, tmp_path):
    save_pictures(tmp_path / "lib", 2)
    (tmp_path / "c.csv").write_text("image,x\nlib/0.jpg,0.9186240724578147\nlib/1.jpg,2.5121414902323312e-09")
    with hvdb.open("backup") as backup:
        quick.ingest("lib")
        quick.copy_to(backup)
        assert counts(quick.ingest("lib", metadata="c.csv")) == {"updated": 2}
        quick.close()
        assert counts(quick.ingest("lib", metadata="c.csv")) == {"unchanged": 2}
        assert (quick.copy_to(backup).copied, quick.copy_to(backup).copied) == (2, 0)
