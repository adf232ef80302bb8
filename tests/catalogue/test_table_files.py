"""Tables as people and programs save them."""

import csv
import io
import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hvdb.catalogue import table
from hvdb.catalogue.table import read_table
from hvdb.errors import InputError

CLEAN = """path,sku,name,price,year
img/0.jpg,00123,Crème brûlée für zwei,12.5,2012
img/1.jpg,00124,Café naïve,3,
"""
EXPECTED = [
    {"sku": "00123", "name": "Crème brûlée für zwei", "price": 12.5, "year": 2012},
    {"sku": "00124", "name": "Café naïve", "price": 3.0, "year": None},
]
SAVED = {
    "clean": CLEAN.encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows code page": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "semicolons": CLEAN.replace(",", ";").replace("12.5", "12,5").encode(),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "header case": CLEAN.replace("path,sku,name", " Path , SKU,Name").encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,,\n\n").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "title": f"Products, spring; 2024\n\n{CLEAN}".encode(),
    "separator line": f"sep=,\n{CLEAN}".encode(),
    "pandas' index": b"".join(
        b"%s,%s\n" % pair for pair in zip([b"", b"0", b"1"], CLEAN.encode().splitlines(), strict=True)
    ),
    "joined exports": CLEAN.replace("img/1", "\ufeffpath,sku,name,price,year\nimg/1").encode(),
    "pasted from a chat": f"```csv\n{CLEAN}```\n".encode(),
    "guarded": CLEAN.replace("00123", "'00123").replace("00124", '="00124"').encode(),
    "PowerShell": (
        "#TYPE System.Object\n"
        + "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.split("\n"))
    ).encode(),
}


ROWS = [{"Path": f"img/{number}.jpg"} | row for number, row in enumerate(EXPECTED)]
NUMBERED = ["0.jpg", "1.jpg"]


def assert_clean(matched):
    assert repr([each.columns for each in matched.listings]) == repr(EXPECTED)
    assert (matched.files, matched.problems) == ([("00123", "0.jpg"), ("00124", "1.jpg")], [])


def workbook(file, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_catalogue_reads_the_same_however_it_was_saved(match, data):
    assert_clean(match(data, "sku", files=NUMBERED))


def test_every_format_gives_what_the_csv_does(match, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "c.parquet")
    Path("c.JSONL").write_text("# spring\n" + ",\n\n".join(map(json.dumps, ROWS)))
    grid = [["Spring range"], [], [None, *ROWS[0]], *([None, *row.values()] for row in ROWS)]
    workbook("c.xlsx", notes=[["Read me", "first"], ["a", "b"]], products=grid)
    for source in (Path("c.parquet"), Path("c.JSONL"), Path("c.xlsx"), ROWS, iter(ROWS)):
        assert_clean(match(source, "sku", files=NUMBERED))


def test_python_values_keep_their_meaning(match):
    first = {"file": Path("mug.jpg"), "n": np.int64(3), "x": np.float32(0.1), "price": Decimal("1.234")}
    first |= {"day": date(2024, 4, 3), "sold": np.True_, "of": ["a, b", "c"], "size": {"cm": 1e-300}}
    second = {"file": "cap.jpg", "n": None, "x": float("nan")}
    columns = [each.columns for each in match([first, second]).listings]
    expected = {"n": 3, "x": 0.1, "price": 1.234, "day": "2024-04-03", "sold": True, "of": ["a, b", "c"]}
    assert repr(columns[0]) == repr(expected | {"size.cm": 1e-300})
    assert columns[1] == dict.fromkeys(columns[0])


def test_parquet_types_keep_their_meaning(match, tmp_path):
    columns = {
        "id": [7.0],
        "images": [[{"src": "mug.jpg"}, {"src": "mug2.jpg"}]],
        "x": pyarrow.array([0.1], "float32"),
        "at": pyarrow.array([1_712_145_600_000_000_001], pyarrow.timestamp("ns", "+02:00")),
        "__index_level_0__": [5],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "c.parquet")
    matched = match(tmp_path / "c.parquet", "id")
    assert matched.files == [("7", "mug.jpg", "mug2.jpg")]
    assert matched.listings[0].columns == {"id": 7, "x": 0.1, "at": "2024-04-03T12:00:00"}


def test_a_sheet_is_read_as_it_is_shown(match, tmp_path):
    rows = [
        ["sku", "image", "x", "day", "error"],
        [123, "mug.jpg", 1.234, datetime(2024, 4, 3), "#N/A", "note"],
    ]
    book = openpyxl.load_workbook(workbook(tmp_path / "c.xlsx", only=[*rows, [9, "cap.jpg", 2, None, 4]]))
    book["only"]["A2"].number_format = "00000"
    book.save(tmp_path / "c.xlsx")
    columns = match(tmp_path / "c.xlsx", "sku").listings[0].columns
    assert columns == {"sku": "00123", "x": 1.234, "day": "2024-04-03", "error": None}


@pytest.mark.parametrize(
    "text",
    [
        ",path,kind\n0,mug.jpg,scan\n1,cap.jpg,photo\n",
        "path,kind,\nmug.jpg,scan,\ncap.jpg,photo,\n",
        "shot,kind\nmug.jpg,scan\ncap.jpg,photo\n",
        ",id,kind\n0,mug,scan\n1,cap,photo\n",
        "Photo\nid,kind,n\nmug,scan,1\ncap,photo,2\n",
    ],
)
def test_a_data_row_is_never_the_header(match, text):
    assert match(text).column("kind") == ["scan", "photo"]


def test_stray_quotes_in_a_tsv_are_text(match):
    text = 'image\ttitle\tn\nmug.jpg\t"Big mug\t1\ncap.jpg\t"A" cap\t2\nbag.jpg\tBag 14"\t3\n'
    assert match(text).column("title") == ['"Big mug', '"A" cap', 'Bag 14"']
    assert match(text.replace('"A" cap', "Cap")).column("title") == ['"Big mug', "Cap", 'Bag 14"']
    assert match('image\ttitle\nmug.jpg\t"two\nlines, 3"""\n').column("title") == ['two\nlines, 3"']


@pytest.mark.parametrize(
    ("name", "bad_row", "reason"),
    [
        ("c.csv", "cap.jpg,Cap, blue,B,2", "5 values for 4 columns, which is a cell too many"),
        ("c.csv", 'cap.jpg,"Cap,B,2', "a quote is opened and never closed"),
        ("c.jsonl", '{"image": "cap.jpg", "sku": "B", "n": ', "this is not one whole JSON object"),
    ],
)
def test_a_bad_row_costs_only_itself(match, name, bad_row, reason):
    lines = ["image,name,sku,n", "mug.jpg,Mug,A,1", bad_row, 'bag.jpg,"Bag, big",C,3']
    if name == "c.jsonl":
        first, last = (
            {"image": file, "sku": sku, "n": n} for file, sku, n in [("mug.jpg", "A", 1), ("bag.jpg", "C", 3)]
        )
        lines = ["", json.dumps(first), bad_row, json.dumps(last)]
    matched = match("\n".join(lines), "sku", name=name)
    assert (matched.files, matched.column("n")) == ([("A", "mug.jpg"), ("C", "bag.jpg")], [1, 3])
    (problem,) = matched.problems
    assert problem.startswith(f"{name}, line 3: {reason}")
    assert matched.catalogue.has_id("B"), "or its asset would be pruned"
    assert not matched.catalogue.has_id("D")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("c.csv", "", "is empty"),
        ("c.csv", "id,x\n", "no row that names a file"),
        ("c.csv", "id,x\n1,a,b\n", "line 2: 3 values for 2 columns"),
        ("c.csv", "id,X,x\n1,2,3", "two columns are named"),
        ("c.csv", "idd,x\n1,2", "Did you mean 'idd'"),
        ("c.csv", b"PK\x03\x04\x14\0\0\0\x08\0" * 9, "not a text file"),
        ("c.csv", "id,x\nmug,é".encode("utf-16")[:-1], "a broken character"),
        ("c.csv", b"id,x\n" + b"mug,1\n" * 200 + bytes(4), "holds a NUL"),
        ("c.xlsx", "id,x\n1,2", "cannot be read as an Excel workbook"),
        ("c.parquet", "id,x\n1,2", "cannot be read as Parquet"),
        ("c.jsonl", "id,x\n1,2", "line 1: this is not one whole JSON object"),
        ("c.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99), "Save it as XLSX or CSV"),
        ("c.json", '[{"id": 1}]', "Save it as JSON Lines"),
    ],
)
def test_broken_files_name_the_cause(match, name, data, message):
    with pytest.raises(InputError, match=message):
        match(data, "id", name=name)


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 10), ("MAX_COLUMNS", 2), ("MAX_CELLS", 5)])
def test_limits_are_stated(match, monkeypatch, limit, value):
    monkeypatch.setattr(table, limit, value)
    with pytest.raises(InputError, match="than the limit of"):
        match("id,x,y\nmug,1,2\ncap,3,4")


CELL = st.text('ab é,;|"\t\n', max_size=6).map(str.strip)


@settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_pythons_csv_writes_is_read_back(save, rows, separator, quoting):
    text = io.StringIO()
    numbered = [(f"{number}.jpg", *row) for number, row in enumerate(rows)]
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("path", "x", "y"), *numbered])
    read = read_table(save(text.getvalue()), ["path"])
    assert list(zip(*map(read.values, read.columns), strict=True)) == numbered
