"""CSV and prompt files as people save them, and vectors made elsewhere."""

import os

import numpy as np
import pytest
from helpers import counts, everything, ingest_array, save_pictures

import hvdb
from hvdb import Metadata, Prompts
from hvdb.errors import InputError, ModelError
from hvdb.tables.catalogue import Catalog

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
    "PowerShell": (
        "#TYPE System.Object\n"
        + "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.split("\n"))
    ).encode(),
}


def read(tmp_path, data, **options):
    (tmp_path / "c.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    return Catalog(Metadata(tmp_path / "c.csv", **options), {}, needs_paths=False)


def column(tmp_path, cells, separator=";", **options):
    lines = [f"id{separator}x", *(f'{number}{separator}"{cell}"' for number, cell in enumerate(cells))]
    return [row.columns["x"] for row in read(tmp_path, "\n".join(lines), id_column="id", **options).rows]


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_catalogue_reads_the_same_however_it_was_saved(tmp_path, data):
    rows = read(tmp_path, data, id_column="sku").rows
    assert repr([row.columns for row in rows]) == repr(EXPECTED)
    assert [(row.id, row.path) for row in rows] == [("00123", "img/0.jpg"), ("00124", "img/1.jpg")]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", "", "N/A"], [1, -20, None, None]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["12E3", "45E1"], ["12E3", "45E1"]),
        (["1,234.50", "2"], [1234.5, 2.0]),
        (["1.234,50", "1.234"], [1234.5, 1234.0]),
        (["1 234", "0,125"], [1234.0, 0.125]),
        (["$1,200.50", "$3", "#DIV/0!"], [1200.5, 3.0, None]),
        (["1\xa0200,50\xa0€", "３ €"], [1200.5, 3.0]),
        (["$5", "€5"], ["$5", "€5"]),
        (["TRUE", "false"], [True, False]),
        (["38", "XL"], ["38", "XL"]),
        (["1.2.3", "1.10.2"], ["1.2.3", "1.10.2"]),
        (["2024-04-03", "2024/4/5 10:30"], ["2024-04-03", "2024-04-05T10:30:00"]),
        (["03/04/2024", "25/04/2024"], ["2024-04-03", "2024-04-25"]),
        (["03/04/2024", "4/25/2024 1:05 PM"], ["2024-03-04", "2024-04-25T13:05:00"]),
        (["03.04.2024"], ["2024-04-03"]),
        (["3 Apr 2024", "April 5, 2024", "06-Apr-24"], ["2024-04-03", "2024-04-05", "2024-04-06"]),
    ],
)
def test_columns_are_typed(tmp_path, cells, values):
    assert repr(column(tmp_path, cells)) == repr(values)


def test_a_stray_cell_is_named_and_a_row_of_units_spoils_no_type(tmp_path, caplog):
    assert column(tmp_path, ["1", "about 2", "3"]) == ["1", "about 2", "3"]
    assert "line 3 has 'about 2'" in caplog.text
    (tmp_path / "c.csv").write_text("path,price\n,USD\na.jpg,5")
    catalog, problems = Catalog(Metadata(tmp_path / "c.csv"), {}, needs_paths=True), []
    catalog.match([], problems)
    assert (catalog.kinds, problems[0].reason) == ({"price": "integer"}, "c.csv, line 2: the path is blank")


def test_ambiguous_values_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match=r"line 3: '03/04/2024'.*--date-order dmy\|mdy"):
        column(tmp_path, ["01/01/2024", "03/04/2024"])
    assert column(tmp_path, ["03/04/2024"], date_order="mdy") == ["2024-03-04"]
    with pytest.raises(InputError, match="--decimal-mark"):
        column(tmp_path, ["1.234"])
    assert column(tmp_path, ["1.234"], decimal_mark="comma") == [1234]
    assert column(tmp_path, ["1.234"], separator=",") == [1.234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,x\n1,a,b\n", "line 2: 3 values for 2 columns"),
        ('id,x\n1,"a\n2,b\n', "line 2: a quote"),
        ("id,X,x\n1,2,3", "two columns are named"),
        ("idd,x\n1,2", "Did you mean 'idd'"),
        (b"PK\x03\x04\x14\0\0\0\x08\0" * 9, "not a text file"),
    ],
)
def test_broken_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, id_column="id")


@pytest.mark.parametrize(
    "data",
    [
        b"a red car\r\n\r\n  a blue, shiny  car \r\nA Red Car\r\n# a comment",
        "a red car\r\na blue, shiny car\r\n".encode("utf-16"),
        "a red car\ra blue, shiny car".encode("utf-8-sig"),
        b'My prompts\nPrompt\na red car;;\n;;\n"a blue, shiny car";;',
        b'id,Prompt\n1,a red car\n2,"a blue, shiny car"',
    ],
)
def test_a_prompt_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "colors.txt").write_bytes(data)
    assert Prompts.from_file(tmp_path / "colors.txt") == Prompts.of(
        ["a red car", "a blue, shiny car"], "colors"
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("красная машина\nсиняя машина\nзелёная машина", "cp1251"), ("a crème car\na café car", "cp1252")],
)
def test_prompts_in_windows_code_pages(tmp_path, text, encoding):
    (tmp_path / "p.txt").write_bytes(text.encode(encoding))
    assert Prompts.from_file(tmp_path / "p.txt").labels == tuple(text.split("\n"))


def test_rows_find_their_files_and_problems_have_line_numbers(library, tmp_path):
    save_pictures(tmp_path / "img/deep", 6)
    paths = [
        r"img\deep\0.jpg",
        "1.jpg",
        r"C:\Users\x\deep\2.jpg",
        "./IMG/deep/3.JPG",
        "img/none.jpg",
        "img/deep/4.jpg",
        "img/deep/0.jpg",
    ]
    skus = ["a", "b", "c", "d", "e", "a", "f"]
    (tmp_path / "c.csv").write_text(
        "\n".join(["Image File;SKU", *map(";".join, zip(paths, skus, strict=True))])
    )
    report = library.ingest("img", metadata=Metadata("c.csv", "sku"))
    assert sorted(each.reason for each in report.failed) == [
        "c.csv, line 6: no such image among the ingested files",
        "c.csv, line 7: the id 'a' is already on line 2",
    ]
    files = {os.path.basename(key): os.path.basename(hit.path) for key, hit in everything(library).items()}
    assert files == {
        "a": "0.jpg",
        "b": "1.jpg",
        "c": "2.jpg",
        "d": "3.jpg",
        "f": "0.jpg",
        "4.jpg": "4.jpg",
        "5.jpg": "5.jpg",
    }


def test_a_catalogue_changes_with_no_new_embedding(library, tmp_path):
    save_pictures(tmp_path / "img", 2)
    library.ingest("img")

    def ingest(text):  # with this limit, any file that had to be decoded would fail
        (tmp_path / "c.csv").write_text(text, encoding="utf-8")
        return counts(library.ingest("img", metadata=Metadata("c.csv", "sku"), max_pixels=1))

    assert ingest(CLEAN) == {"updated": 2}
    assert ingest(CLEAN) == {"unchanged": 2}
    assert counts(library.ingest("img")) == {"unchanged": 2}
    assert list(everything(library, ["price>=10", "Year=2012", "name=crème brûlée für zwei"])) == ["00123"]
    assert ingest(CLEAN.replace("12.5", "9")) == {"updated": 1, "unchanged": 1}
    os.rename("img/0.jpg", "img/moved.jpg")
    assert counts(library.ingest("img", prune=True, max_pixels=1)) == {"moved": 1, "unchanged": 1}
    hit = library.get("00123")
    assert (hit.path, hit.payload["price"], library.info().points) == (str(tmp_path / "img/moved.jpg"), 9, 2)
    ingest("path,sku,year\nimg/1.jpg,00124,unknown")
    assert list(everything(library, "year=2012")) == ["00123"]
    assert library.get("00124").payload["name"] == "Café naïve"


def test_a_users_column_wins_a_clash(db, tmp_path):
    with hvdb.open(db) as photos:
        ingest_array(
            photos, np.eye(3), tmp_path, width=["wide", "narrow", "wide"], color=["Red", "blue", "green"]
        )
        assert sorted(everything(photos, "width=wide")) == ["p0", "p2"]
        assert sorted(everything(photos, "color=red,blue")) == ["p0", "p1"]
        assert sorted(everything(photos, "color!=red")) == ["p1", "p2"]


def test_vectors_without_a_model(cli, tmp_path):
    np.save("v.npy", np.array([[1, 0], [9, 1], [0, 1]], np.float16))
    (tmp_path / "v.csv").write_text("id\n007\nb\nc\n")
    arguments = ["ingest", "--vectors", "v.npy", "--metadata", "v.csv", "--id-column", "id", "--json"]
    assert cli(*arguments).json["added"] == 3
    assert cli(*arguments).json["unchanged"] == 3
    assert [(hit["id"], hit["path"]) for hit in cli("search", "--id", "007", "--json").json["hits"]] == [
        ("b", None),
        ("c", None),
    ]
    assert "has no model" in cli("search", "--text", "x", status=1).err
    assert "384 are needed" in cli(*arguments, "-c", "other", "--model", "lite", status=1).err


def test_vectors_with_a_model_can_be_searched_by_text(library, tmp_path):
    from hvdb import registry
    from hvdb.ports import Runtime

    ingest_array(library, registry.open_encoder("lite", Runtime()).embed_texts(["a dog", "a boat"]), tmp_path)
    assert library.search(text="a ship")[0].id == "p1"


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[1, 0], [np.nan, 1]], r"Vector 1 \(id 'b'\) holds NaN"),
        ([[1, 0], [0, 0]], "all zeros"),
        ([[1, 0, 0], [0, 1, 0]], "3 dimensions"),
        ([[1, 0]], "1 vectors.*2 rows"),
        ([1, 0], "shape"),
        (np.array([[{}, {}], [{}, {}]], object), "not a .npy file of numbers"),
    ],
)
def test_bad_vectors_are_refused_before_any_write(db, tmp_path, vectors, message):
    np.save("v.npy", np.array(vectors))
    (tmp_path / "v.csv").write_text("id\na\nb")
    with hvdb.open(db) as photos:
        ingest_array(photos, np.eye(2), tmp_path)
        with pytest.raises(InputError, match=message):
            photos.ingest_vectors("v.npy", Metadata("v.csv", "id"))
        assert photos.info().points == 2
        with pytest.raises(ModelError, match="has no model"):
            photos.ingest(tmp_path)
