"""Catalogues through a whole ingest, of photos and of vectors made elsewhere."""

import os

import numpy as np
import pytest
from helpers import PIXELS, counts, everything, ingest_array, save_pictures

import hvdb
from hvdb import Metadata
from hvdb.errors import InputError, ModelError

CLEAN = """path,sku,name,price,year
img/0.jpg,00123,Crème brûlée für zwei,12.5,2012
img/1.jpg,00124,Café naïve,3,
"""


def test_rows_find_their_files_and_problems_have_line_numbers(quick, tmp_path):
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
    report = quick.ingest("img", metadata=Metadata("c.csv", "sku"))
    assert [each.reason for each in report.failed] == ["c.csv, line 7: the id 'a' is already on line 2"]
    assert report.skipped_paths == [hvdb.Skipped("c.csv, line 6", "a row with no picture")]
    files = {os.path.basename(key): os.path.basename(hit.path) for key, hit in everything(quick).items()}
    assert files == {
        "a": "0.jpg",
        "b": "1.jpg",
        "c": "2.jpg",
        "d": "3.jpg",
        "f": "0.jpg",
        "4.jpg": "4.jpg",
        "5.jpg": "5.jpg",
    }


def test_a_catalogue_changes_with_no_new_embedding(quick, tmp_path):
    save_pictures(tmp_path / "img", 2)
    quick.ingest("img")

    def ingest(text):  # with this limit, any file that had to be decoded would fail
        (tmp_path / "c.csv").write_text(text, encoding="utf-8")
        return counts(quick.ingest("img", metadata=Metadata("c.csv", "sku"), max_pixels=1, confirm=True))

    assert ingest(CLEAN) == {"updated": 2}
    assert ingest(CLEAN) == {"unchanged": 2}
    assert counts(quick.ingest("img")) == {"unchanged": 2}
    assert list(everything(quick, ["price>=10", "Year=2012", "name=crème brûlée für zwei"])) == ["00123"]
    assert ingest(CLEAN.replace("12.5", "9")) == {"updated": 1, "unchanged": 1}
    os.rename("img/0.jpg", "img/moved.jpg")
    assert counts(quick.ingest("img", prune=True, max_pixels=1)) == {"moved": 1, "unchanged": 1}
    hit = quick.get("00123")
    assert (hit.path, hit.payload["price"], quick.info().points) == (str(tmp_path / "img/moved.jpg"), 9, 2)
    ingest("path,sku,year\nimg/1.jpg,00124,unknown")
    assert list(everything(quick, "year=2012")) == ["00123"]
    assert quick.get("00124").payload["name"] == "Café naïve"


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
    assert "12 are needed" in cli(*arguments, "-c", "other", "--model", PIXELS, status=1).err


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


SHOP = """Handle,Title,Price,Tags,Added,Image Src
mug,Mug,9.50 USD,"sale, kitchen",2024-01-05,https://shop.example/0.jpg?v=1
mug,,,,,https://shop.example/1.jpg?v=1
cap,Cap,"1,200.00 USD",sale,0000-00-00,https://shop.example/2.jpg
"""


def test_a_shops_export_is_filtered_by_its_values_and_stays_as_it_is(quick, tmp_path, save):
    save_pictures(tmp_path / "img", 3)
    shop = Metadata(save(SHOP), "handle")
    assert not quick.ingest("img", metadata=shop).failed
    assert set(counts(quick.ingest("img", metadata=shop))) == {"unchanged"}
    found = {
        where: sorted(everything(quick, where))
        for where in ("tags=sale", "tags=kitchen", "price>10", "added=2024")
    }
    assert found == {
        "tags=sale": ["cap", "mug"],
        "tags=kitchen": ["mug"],
        "price>10": ["cap"],
        "added=2024": ["mug"],
    }
    (best,) = quick.search(tmp_path / "img/2.jpg")  # the mug's two photos are one hit
    assert (best.id, best.payload["title"], quick.info().points) == ("mug", "Mug", 2)


def test_rows_in_memory(quick, tmp_path):
    first, second = save_pictures(tmp_path / "img", 2)
    quick.ingest("img", metadata=({"path": path, "n": n} for n, path in enumerate([first, second])))
    assert list(everything(quick, "n=1")) == [str(second)]


def test_a_catalogue_that_matches_nothing_fails(cli, tmp_path, save):
    save_pictures(tmp_path / "img", 1)
    outcome = cli("ingest", "img", "--metadata", save("id,x\n77,a"), "--model", PIXELS, status=1)
    assert "Tried 'id' (such as '77')" in outcome.err
