"""Cells that look like numbers and are none, and stored columns whose kind is put right."""

from pathlib import Path

import openpyxl
import pytest
from helpers import PIXELS, counts, everything, save_pictures
from msgspec.structs import replace
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

import hvdb
from hvdb import registry
from hvdb.errors import InputError
from hvdb.storage.columns import change_kind
from hvdb.storage.sources import known_sources, remember_sources


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("sku", ["90.750", "90.75"], ["90.750", "90.75"]),
        ("Part No.", ["1,200", "10.11.12"], ["1,200", "10.11.12"]),
        ("productId", ["1.200", "7"], ["1.200", "7"]),
        ("ean", ["4006381333931.0", ""], [4006381333931, None]),
        ("gtin", ["4,006,381,333,931", "4 006 381 333 948"], [4006381333931, 4006381333948]),
        ("Article", ["90.750", "90.75"], ["90.750", "90.75"]),
        ("model", ["90.750", "90.75"], ["90.750", "90.75"]),
        ("Supplier style", ["12.100", "12.1"], ["12.100", "12.1"]),
        ("Cost per item", ["9.5", "9.50"], [9.5, 9.5]),
        ("mean", ["90.750", "90.75"], [90.75, 90.75]),
        ("added", ["45376", "45376,5"], ["2024-03-25", "2024-03-25T12:00:00"]),
        ("Release date", ["45376", "26.03.2024"], ["2024-03-25", "2024-03-26"]),
        ("created_at", ["1711368000", "1711368000123"], ["2024-03-25T12:00:00"] * 2),
        ("date", ["20240325", ""], ["2024-03-25", None]),
        ("date", ["1968", "2012"], [1968, 2012]),
        ("units added", ["45376", "45377"], [45376, 45377]),
        ("date id", ["45376", "45377"], [45376, 45377]),
    ],
)
def test_a_columns_name_tells_codes_and_dates_from_numbers(match, name, cells, values):
    text = f"image;{name}\nmug.jpg;{cells[0]}\ncap.jpg;{cells[1]}"
    assert repr(match(text).column(name.lower())) == repr(values)


def test_ids_are_codes_under_any_name(match):
    assert match("image,x\nmug.jpg,90.750\ncap.jpg,90.75", "x").column("x") == ["90.750", "90.75"]


@pytest.mark.parametrize("cut", ["4.00638E+12", "4,00638E+12", "4E+12"])
def test_a_code_that_a_spreadsheet_cut_is_named(match, caplog, cut):
    text = f"image;ean\nmug.jpg;96385074\ncap.jpg;{cut}"
    assert match(text).column("ean") == ["96385074", cut]
    assert f"line 3: a spreadsheet has cut the digits of {cut!r}" in caplog.text
    with pytest.raises(InputError, match="line 3: a spreadsheet has cut the digits"):
        match(text, "ean")


def test_a_merged_cell_fills_its_rows(match, tmp_path):
    book = openpyxl.Workbook()
    rows = [["Spring"], ["image", "n", "brand"], ["mug.jpg", 1, "Acme"], [], ["cap.jpg", 2], ["bag.jpg", 3]]
    for row in rows:
        book.active.append(row)
    for cells in ("A1:C1", "A3:A4", "C3:C5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "c.xlsx")
    matched = match(tmp_path / "c.xlsx")
    assert (matched.column("brand"), matched.problems) == (["Acme", "Acme", None], [])


@pytest.mark.parametrize(("epoch", "day"), [(WINDOWS_EPOCH, 45376), (MAC_EPOCH, 43914)])
def test_a_day_counts_from_the_workbooks_own_year(match, tmp_path, epoch, day):
    book = openpyxl.Workbook()
    book.epoch = epoch
    for row in (["image", "added", "stock"], ["mug.jpg", day + 0.5, day], ["cap.jpg", 20240326, 1]):
        book.active.append(row)
    book.save(tmp_path / "c.xlsx")
    matched = match(tmp_path / "c.xlsx")
    assert matched.column("added") == ["2024-03-25T12:00:00", "2024-03-26"]
    assert matched.column("stock") == [day, 1]


def sheet(folder, rows, merged=(), formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for column, number_format in (formats or {}).items():
        for cell in book.active[column]:
            cell.number_format = number_format
    book.save(folder / "c.xlsx")
    return folder / "c.xlsx"


@pytest.mark.parametrize(
    ("header", "merged", "names"),
    [
        ([["image", "Size"], [None, "W", "H"]], ["A1:A2", "B1:C1"], ["size.w", "size.h"]),
        ([["image", "Size"], [None, "W", "H"]], ["B1:C1"], ["size.w", "size.h"]),
        ([["Bild", "Size"], [None, "W", "H"]], ["A1:A2", "B1:C1"], ["size.w", "size.h"]),
        (
            [["image", "Size"], [None, "cm"], [None, "W", "H"]],
            ["A1:A3", "B1:C1", "B2:C2"],
            ["size.cm.w", "size.cm.h"],
        ),
        ([["image", "Size"]], ["B1:C1"], ["size", "size 2"]),
        ([["Item", None, "H"], ["image", "W"]], ["A1:B1", "C1:C2"], ["w", "h"]),
        ([["Spring"], ["image", "W", "H"]], ["A1:C1"], ["w", "h"]),
    ],
)
def test_a_merged_heading_names_each_column_under_it(match, tmp_path, header, merged, names):
    matched = match(sheet(tmp_path, [*header, ["mug.jpg", 1, 2], ["cap.jpg", 3, 4]], merged))
    assert [matched.column(name) for name in names] == [[1, 3], [2, 4]]
    assert (matched.problems, matched.without_picture) == ([], [])


def test_only_codes_keep_the_zeros_of_a_number_format(match, tmp_path):
    rows = [
        ["image", "x", "sku", "weight", "ean"],
        ["mug.jpg", 90.75, 100, 1.25, 96385074],
        ["cap.jpg", 90.7555, 1.5, 2, 96385075],
        ["bag.jpg", 7],
    ]
    matched = match(
        sheet(tmp_path, rows, formats={"B": "0.000", "C": "00.00", "D": "0.000", "E": "0.00"}), "x"
    )
    assert [each.id for each in matched.listings] == ["90.750", "90.7555", "7.000"]
    assert matched.column("sku") == ["100.00", "01.50", None]
    assert (matched.column("weight"), matched.column("ean")) == ([1.25, 2, None], [96385074, 96385075, None])


def test_values_under_no_name_are_not_lost_in_silence(match, caplog):
    match(",image,size,,price,\n0,mug.jpg,1,2,5,")
    assert [each.partition(": ")[2] for each in caplog.messages] == [
        "column 4 has values but no name, and is left out."
    ]


def table(name, header, *rows):
    Path(name).write_text("\n".join([header, *rows]))
    return hvdb.Metadata(name, "sku")


def test_a_text_column_takes_a_kind_once_nothing_stands_in_its_way(quick, tmp_path):
    save_pictures(tmp_path / "img", 3)
    header, first = "sku,image,price,due", "A,0.jpg,9.50,25.03.2024"
    quick.ingest("img", metadata=table("shop.csv", header, first, "B,1.jpg,1O,soon"))
    quick.ingest("img", metadata=table("updates.csv", "sku,price", "B,10"))
    assert quick.info().fields["price"] == "text", "or shop.csv could not be read again"
    quick.ingest("img", metadata=hvdb.Metadata([{"sku": "C", "image": "2.jpg", "due": "never"}], "sku"))
    table("shop.csv", header, first, "B,1.jpg,N/A,26.03.2024")
    quick.refresh()
    assert (list(everything(quick, "price<10")), "price" in quick.get("B").payload) == (["A"], False)
    assert quick.get("A").payload["due"] == "25.03.2024", "as C's is no date"
    quick.remove("C", confirm=True)
    quick.refresh()
    assert list(everything(quick, "due>2024-03-25")) == ["B"]


def test_an_unchanged_catalogue_corrects_what_an_earlier_release_stored(photos, client, tmp_path):
    save_pictures(tmp_path / "img", 2)
    rows = ["A,0.jpg,90.750,45376,5", "B,1.jpg,90.75,45377,6"]
    photos.ingest("img", metadata=table("shop.csv", "sku,image,mpn,added,price", *rows))
    photos.ingest("img", metadata=table("updates.csv", "sku,price", "A,4"))
    store = registry.open_store(client, "default", hvdb.Connection())
    change_kind(store, "mpn", "float", float)
    change_kind(store, "added", "integer", {"2024-03-25": 45376, "2024-03-26": 45377}.get)
    for points in store.scroll():
        store.set_payloads(
            points.ids, [each | {"_hvdb": each["_hvdb"] | {"row_stamps": []}} for each in points.payloads]
        )
    (source,) = known_sources(store)
    earlier = tuple(replace(each, checksum=each.checksum.partition(":")[0]) for each in source.catalogues)
    remember_sources(store, [replace(source, catalogues=earlier)])

    assert not photos.refresh(max_pixels=1).failed  # so nothing is embedded again
    assert list(everything(photos, ["mpn=90.750", "added=2024-03-25", "price=4"])) == ["A"]
    assert list(everything(photos, "mpn=90.75")) == ["B"]
    assert counts(photos.refresh()) == {"unchanged": 2}


def test_several_catalogues_are_all_applied(cli, quick, tmp_path):
    save_pictures(tmp_path / "img", 2)
    table("a.csv", "image,size", "0.jpg,38")
    table("b.csv", "image,size", "1.jpg,XL")
    cli("ingest", "img", "--metadata", "a.csv", "--metadata", "b.csv", "--model", PIXELS)
    assert sorted(hit.payload["size"] for hit in everything(quick).values()) == ["38", "XL"]
