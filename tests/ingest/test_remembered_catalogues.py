"""A folder remembers its catalogues, and an id the one that brought it."""

import os
from pathlib import Path

import pytest
from helpers import counts, everything, named, picture, save_pictures

import hvdb
from hvdb.errors import InputError

ROWS = [f"S{n},lib/{n}.jpg,{10 + n}" for n in range(5)]


def table(*rows, name="shop.csv", header="sku,image,price"):
    Path(name).write_text("\n".join([header, *rows]))
    return hvdb.Metadata(name, "sku")


def prices(photos):
    return {os.path.basename(key): hit.payload.get("price") for key, hit in everything(photos).items()}


@pytest.fixture
def shop(quick, tmp_path):
    save_pictures(tmp_path / "lib", 5)
    assert counts(quick.ingest("lib", metadata=table(*ROWS))) == {"added": 5}
    return quick


def test_skus_that_share_a_photo_keep_their_rows_without_the_id_column(quick, tmp_path):
    save_pictures(tmp_path / "lib", 1)
    rows = [f"{sku},lib/0.jpg,{n}" for n, sku in enumerate("ABC")]
    quick.ingest("lib", metadata=table(*rows))
    before = everything(quick)
    assert counts(quick.ingest("lib", metadata="shop.csv")) == {"unchanged": 3}
    quick.ingest("lib", metadata=table(*rows, name="unknown.csv").file)
    assert everything(quick) == before
    quick.ingest("lib", metadata=[{"image": "lib/0.jpg", "price": 7}])
    assert prices(quick) == {"A": 7, "B": 7, "C": 7}


def test_a_bare_ingest_reads_the_changed_catalogue_with_its_options(cli, quick, tmp_path):
    save_pictures(tmp_path / "lib", 2)
    table("A,lib/0.jpg,1.250", "B,lib/1.jpg,2.000")
    quick.ingest("lib", metadata=hvdb.Metadata("shop.csv", "sku", decimal_mark="comma"))
    table("A,lib/0.jpg,1.500", "B,lib/1.jpg,2.000")
    plan = quick.refresh(dry_run=True)
    assert (counts(plan), plan.planned) == ({"updated": 1, "unchanged": 1}, [hvdb.Planned("A", "changed")])
    assert cli("ingest", "--json").json["updated"] == 1
    assert prices(quick) == {"A": 1500, "B": 2000}
    os.rename("lib/1.jpg", "lib/renamed.jpg")
    table("A,lib/0.jpg,1.500", "B,lib/1.jpg,3.000")
    quick.refresh()
    assert (prices(quick), named(quick)["B"]) == ({"A": 1500, "B": 3000}, "lib/renamed.jpg")
    table("A,lib/0.jpg,1.500", "B,lib/1.jpg,2.000")
    quick.refresh()
    assert prices(quick)["B"] == 2000


def test_only_the_rows_that_were_edited_apply_again(shop):
    shop.ingest("lib", metadata=table("S0,1", "S1,2", name="updates.csv", header="sku,price"))
    picture(9).save("lib/0.jpg")
    table(ROWS[0], "S1,lib/1.jpg,50", *ROWS[2:])
    shop.refresh()
    assert (prices(shop)["S0"], prices(shop)["S1"]) == (1, 50)
    table("S0,1", "S1,2", "S2,3", name="updates.csv", header="sku,price")
    shop.refresh()
    assert [prices(shop)[f"S{n}"] for n in range(3)] == [1, 50, 3]
    shop.ingest("lib", metadata="shop.csv")
    assert [prices(shop)[f"S{n}"] for n in range(3)] == [10, 50, 12]


def test_an_unchanged_catalogue_undoes_no_update_and_names_a_late_photo(shop):
    shop.ingest("lib", metadata=table(*ROWS, "LATE,lib/9.jpg,9"))
    updates = table("S1,1", "UNKNOWN,2", name="updates.csv", header="sku,price")
    assert counts(shop.ingest("lib", metadata=updates)) == {"updated": 1, "unchanged": 4}
    picture(9).save("lib/9.jpg")
    assert counts(shop.refresh()) == {"added": 1, "unchanged": 5}
    assert (prices(shop)["S1"], prices(shop)["LATE"]) == (1, 9)


def test_dropped_rows_go_with_their_photos_until_they_are_listed_again(shop):
    table(*ROWS[:3])
    assert counts(shop.refresh()) == {"unchanged": 5}
    plan = shop.refresh(prune=True, dry_run=True)
    assert [(each.state, each.path) for each in plan.planned] == [("gone", "S3"), ("gone", "S4")]
    assert counts(shop.refresh(prune=True)) == counts(plan) == {"unchanged": 3, "removed": 2}
    os.rename("lib/4.jpg", "lib/renamed.jpg")
    assert counts(shop.ingest("lib")) == {"unchanged": 3}
    table(*ROWS[:4])
    shop.refresh()
    assert prices(shop) == {f"S{n}": 10 + n for n in range(4)}


def test_a_table_of_updates_prunes_nothing_and_keeps_no_dropped_id(shop):
    for row in ("S1,lib/1.jpg,1", "S4,lib/4.jpg,4"):
        report = shop.ingest("lib", metadata=table(row, name="updates.csv"), prune=True, confirm=True)
        assert counts(report) == {"updated": 1, "unchanged": 4}
    table(*ROWS[:4])
    assert shop.refresh(prune=True).removed == 1
    assert counts(shop.refresh()) == {"unchanged": 4}


def test_dropping_most_rows_needs_a_yes(shop):
    with pytest.raises(InputError, match=r"4 of the 5 ids from .*shop.csv would go"):
        shop.ingest("lib", metadata=table(ROWS[0]), prune=True)
    assert len(named(shop)) == 5
    assert shop.refresh(prune=True, confirm=True).removed == 4


def test_a_prune_with_one_catalogue_keeps_the_ids_of_another(shop):
    other = table("X,lib/0.jpg,1", "Y,lib/1.jpg,2", name="other.csv")
    for dry_run in (True, False):
        assert shop.ingest("lib", metadata=other, prune=True, dry_run=dry_run).removed == 0
    table("X,lib/0.jpg,1", "Z,lib/1.jpg,2", name="other.csv")
    for dry_run in (True, False):
        assert shop.ingest("lib", metadata=other, prune=True, dry_run=dry_run).removed == 1
    assert named(shop) == {f"S{n}": f"lib/{n}.jpg" for n in range(5)} | {"X": "lib/0.jpg", "Z": "lib/1.jpg"}


def test_a_catalogue_takes_on_the_ids_of_one_that_is_gone(shop, caplog):
    os.rename("shop.csv", "new.csv")
    assert counts(shop.refresh(prune=True)) == {"unchanged": 5}
    assert "shop.csv, which is missing" in caplog.text
    for rows in (ROWS[:2], ROWS[1:2]):  # too few to take them on
        assert shop.ingest("lib", metadata=table(*rows, name="updates.csv"), prune=True).removed == 0
    assert counts(shop.ingest("lib", metadata=hvdb.Metadata("new.csv", "sku"))) == {"unchanged": 5}
    shop.remove("shop.csv")
    caplog.clear()
    table(*ROWS[:4], name="new.csv")
    assert (shop.refresh(prune=True).removed, caplog.text) == (1, "")


def test_a_remembered_catalogue_that_cannot_be_read_fails_and_prunes_nothing(shop):
    Path("shop.csv").write_text("")
    report = shop.refresh(prune=True, confirm=True)
    assert (counts(report), report.failed[0].path) == (
        {"unchanged": 5, "failed": 1},
        os.path.abspath("shop.csv"),
    )


def test_each_share_gets_the_new_prices(shop):
    table(*(f"S{n},lib/{n}.jpg,{n}" for n in range(5)))
    for number in (1, 2, 3):
        shop.refresh(shard=(number, 3))
    assert prices(shop) == {f"S{n}": n for n in range(5)}


def test_rows_with_no_picture_are_counted_apart_from_failures(cli, shop):
    table(*ROWS, "BLANK,,1", *(f"N{n},lib/none{n}.jpg,1" for n in range(40)))
    report = cli("ingest", "--strict", "--json").json
    assert (report["failed"], report["skipped"]) == ([], {"a row with no picture": 41})
    assert shop.ingest("lib/0.jpg").skipped == {}


def test_a_removed_product_stays_out_until_its_photo_is_named(shop):
    shared = table(*ROWS, "TWIN,lib/0.jpg,1")
    shop.ingest("lib", metadata=shared)
    shop.remove("S1", "TWIN")
    assert counts(shop.refresh()) == counts(shop.ingest("lib", metadata=shared)) == {"unchanged": 4}
    shop.ingest("lib/0.jpg", "lib/1.jpg")
    assert prices(shop) == {f"S{n}": 10 + n for n in range(5)} | {"TWIN": 1}


def test_a_removed_photo_stays_out_of_its_product(shop):
    catalogue = table(*ROWS[:3], "S3,lib/3.jpg lib/4.jpg,13")
    shop.ingest("lib", metadata=catalogue, prune=True)
    shop.remove("lib/4.jpg")
    assert counts(shop.ingest("lib", metadata=catalogue)) == {"unchanged": 4}
    assert shop.info().parts == 4


def test_a_mistyped_cell_turns_no_stored_column_into_text_without_a_yes(shop):
    mistyped = table(*ROWS[:4], "S4,lib/4.jpg,1O")
    assert "'price' into text" in shop.refresh().failed[0].reason
    with pytest.raises(InputError, match="'price' into text"):
        shop.ingest("lib", metadata=mistyped)
    assert list(everything(shop, "price<11")) == ["S0"]
    shop.ingest("lib", metadata=mistyped, confirm=True)
    assert prices(shop)["S4"] == "1O"
