"""Relations, groups, pages, crops and copies, each against plain Python over one long search."""

import json
import shutil
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from helpers import Factors, catalogue_of, keys, picture, save_pictures
from rows import make_attached, make_rows

import hvdb
from hvdb.errors import InputError, NotFoundError


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with make_rows(tmp_path_factory.mktemp("rows")) as photos:
        yield photos


def values_of(hit, column):
    value = hit.payload.get(column)
    items = value if isinstance(value, list) else [] if value is None else [value]
    return {item[:10].lower() if isinstance(item, str) else item for item in items}


@pytest.mark.parametrize("column", ["color", "tags", "year", "price", "sale", "added"])
def test_same_and_different_compare_with_each_query_s_own_row(shop, column):
    queries = [hvdb.Id(f"p{number}") for number in (0, 1, 7, 12)]
    same, different = (
        shop.search_many(queries, rerank="none", **{name: column}) for name in ("same", "different")
    )
    for query, whole, alike, unlike in zip(
        queries, shop.search_many(queries, k=600, rerank="none"), same, different, strict=True
    ):
        own = values_of(shop.get(query.key), column)
        assert keys(alike) == [hit.id for hit in whole if own & values_of(hit, column)][:10]
        assert keys(unlike) == [hit.id for hit in whole if not own & values_of(hit, column)][:10]


def test_a_relation_needs_a_stored_query_and_a_stored_column(shop):
    with pytest.raises(InputError, match="no row to compare"):
        shop.search(np.ones(48), same="color")
    with pytest.raises(InputError, match="not a stored column"):
        shop.search(id="p1", same="name")
    with pytest.raises(NotFoundError, match="color"):
        shop.search(id="p1", different="colour")


@pytest.mark.parametrize("notion", [None, "shape"])
@pytest.mark.parametrize("column", ["color", "tags", "year", "rare"])
def test_group_by_gives_the_best_of_each_value(shop, column, notion):
    expected, taken = [], set()
    for hit in shop.search(id="p1", notion=notion, k=600):
        values = values_of(hit, column) or {None}
        if not values & taken:
            expected.append(hit)
            taken |= values
    found = shop.search(id="p1", notion=notion, group_by=column, k=300)
    assert keys(found) == keys(expected)
    assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=1e-5)
    assert keys(shop.search(id="p1", notion=notion, group_by=column, k=2, offset=2)) == keys(expected)[2:4]


@pytest.mark.parametrize("notion", [None, "shape"])
def test_pages_make_one_order(shop, notion):
    pages = [shop.search(id="p1", notion=notion, k=37, offset=start) for start in range(0, 650, 37)]
    assert [hit.id for page in pages for hit in page] == keys(shop.search(id="p1", notion=notion, k=600))


def test_pages_cut_through_ties_without_loss(db):
    vectors = np.repeat(np.random.default_rng(0).normal(size=(4, 50)), 13, axis=0)
    with hvdb.open(db) as photos:
        photos.ingest_vectors(vectors, hvdb.Metadata([{"id": f"{n:02}x"} for n in range(52)], "id"))
        pages = [photos.search(vectors.sum(axis=0), k=3, offset=start) for start in range(0, 54, 3)]
    order = [hit.id for page in pages for hit in page]
    assert len(set(order)) == 52
    assert all(order[start : start + 13] == sorted(order[start : start + 13]) for start in range(0, 52, 13))


@pytest.fixture(scope="module")
def placeholders(tmp_path_factory):
    """300 products that share one picture, among 600 that have their own."""
    factors = Factors()
    vectors = np.vstack([factors.vectors, np.repeat(factors.vectors[:1] + 0.05, 300, axis=0)])
    with hvdb.open(tmp_path_factory.mktemp("ties")) as photos:
        photos.ingest_vectors(vectors, hvdb.Metadata([{"id": f"p{n}"} for n in range(900)], "id"))
        factors.create(photos, "shape")
        factors.create(photos, "shape", "unindexed", index=False)
        yield photos


@pytest.mark.parametrize("notion", [None, "shape", "unindexed"])
@pytest.mark.parametrize("query", ["p0", "p1", "p600"])
def test_pages_give_each_of_300_tied_hits_once(placeholders, query, notion):
    cuts = [0, 10, 20, 50, 120, 190, 210, 290, 400, 650, 900]
    pages = [
        placeholders.search(id=query, notion=notion, k=end - start, offset=start)
        for start, end in pairwise(cuts)
    ]
    paged = [hit.id for page in pages for hit in page]
    assert len(set(paged)) == 899
    assert paged == keys(placeholders.search(id=query, notion=notion, k=900))


def test_pages_give_each_of_300_copies_of_the_query_once(quick, tmp_path):
    (file,) = save_pictures(tmp_path, 1)
    skus = [f"s{number:03}" for number in range(300)]
    quick.ingest(file, metadata=catalogue_of(**dict.fromkeys(skus, str(file))))
    pages = [quick.search(file.read_bytes(), k=30, offset=start) for start in range(0, 330, 30)]
    assert [hit.id for page in pages for hit in page] == skus


def test_min_score_and_sort(shop):
    whole = shop.search(id="p1", k=600)
    least = (whole[449].score + whole[450].score) / 2
    assert keys(shop.search(id="p1", k=600, min_score=least)) == keys(whole[:450])
    priced = [hit for hit in whole[:450] if "price" in hit.payload]
    expected = sorted(priced, key=lambda hit: -hit.payload["price"])
    expected += [hit for hit in whole[:450] if "price" not in hit.payload]
    pages = [shop.search(id="p1", k=250, offset=start, min_score=least, sort="-price") for start in (0, 250)]
    assert keys(pages[0] + pages[1]) == keys(expected)
    by_year = sorted(whole[:10], key=lambda hit: hit.payload["year"])
    assert keys(shop.search(id="p1", sort="year")) == keys(by_year)


@pytest.mark.parametrize(
    "bad", [{"offset": -1}, {"offset": 9995}, {"min_score": float("nan")}, {"crop": (0, 0, 0, 5)}]
)
def test_bad_numbers_are_refused(bad):
    with pytest.raises(InputError):
        hvdb.SearchRequest(**bad)


def test_listing_and_counting(shop):
    stored = shop.browse(limit=1000)[0]
    assert keys(shop.assets()) == sorted(keys(stored))
    prices = [hit.payload.get("price") for hit in shop.assets(sort="-price", where="year<2005")]
    chosen = [hit.payload.get("price") for hit in stored if hit.payload["year"] < 2005]
    assert prices == sorted(filter(None, chosen), reverse=True) + [None] * chosen.count(None)
    for column in ("color", "year", "sale", "rare"):
        counts = shop.values(column, where="year>2003")
        assert counts == Counter(hit.payload.get(column) for hit in stored if hit.payload["year"] > 2003)
    *filled, blank = shop.values("rare").items()
    assert blank[0] is None and blank[1] > filled[0][1] >= filled[-1][1]
    tags = Counter(tag for hit in stored for tag in values_of(hit, "tags") or [None])
    assert shop.values("tags") == tags


def test_an_attached_collection():
    with make_attached() as photos:
        whole = photos.search(id=0, k=100, rerank="none")
        assert (
            keys(photos.search(id=0, same="info.color", rerank="none"))
            == [hit.id for hit in whole if hit.id % 3 == 0][:10]
        )
        assert sorted(hit.id % 3 for hit in photos.search(id=0, group_by="info.color")) == [0, 1, 2]
        assert photos.values("info.color") == {"blue": 20, "green": 20, "red": 20}
        assert keys(photos.assets(sort="-stock"))[:2] == [59, 58]
        unknown = []
        pages = photos.search_many(map(hvdb.Id, ["x", 0, 999]), on_unknown=unknown.append)
        assert (list(map(len, pages)), unknown) == ([0, 10, 0], [hvdb.Id("x"), hvdb.Id(999)])


def test_the_commands(cli, shop):
    db = ["--db", shop.location]
    outcome = cli("search", "--id", "p0", "--id", "nope", "--id", "p1", "--json", *db, status=1)
    assert [json.loads(line)["query"] for line in outcome.out.splitlines()] == ["p0", "p1"]
    assert "'nope'" in outcome.err
    assert cli("search", "--id", "p0", "--id", "p7", "--same", "price", *db).err.count("Warning") == 1
    table = cli("search", "--id", "p1", "--offset", 5, "-k", 1, "--show", "Year,sale", *db).out.splitlines()
    hit = shop.search(id="p1")[5]
    assert table[0].split() == ["#", "score", "id", "Year", "sale"]
    assert table[1].split()[::3] == ["6", str(hit.payload["year"])]
    assert not cli("search", "--id", "p1", "--show", "nope", *db, status=1).out
    listed = cli("list", "--sort", "-year", "-k", 2, "--show", "year", *db).out
    assert listed.split() == ["id", "year", "p119", "2019", "p139", "2019"]
    assert len(cli("list", "--json", *db).out.splitlines()) == 600
    assert cli("values", "sale", "--json", *db).json["values"][0] == {"value": False, "count": 400}
    assert cli("values", "rare", *db).out.split()[-1] == "(blank)"


@pytest.mark.parametrize("typed", ["a bird", "photos", "black/white", "St. Paul", "route 66", "4.5", "A380"])
def test_words_are_a_text(typed, db, tmp_path):
    (tmp_path / "photos").mkdir()
    assert hvdb.parse_query(typed) == hvdb.Text(typed)


@pytest.mark.parametrize(
    "typed", ["my cat.JPG", "cat.jgp", "photos/cat", "./cat", "~/cat", "photos/", "IMG_2041", r"C:\x\cat"]
)
def test_a_mistyped_name_is_no_text(typed, db, tmp_path):
    (tmp_path / "photos").mkdir()
    assert hvdb.parse_query(typed) == typed


def test_pictures(cli, library, tmp_path):
    save_pictures(tmp_path / "photos/a", 6)
    save_pictures(tmp_path / "photos/b", 3, start=6)
    shutil.move("photos/b/6.jpg", "photos/b/0.jpg")
    collage = picture(50, (1200, 600))
    collage.paste(picture(4, (300, 200)), (600, 300))
    collage.save("photos/collage.png")
    library.ingest("photos")

    wanted = str(tmp_path / "photos/a/4.jpg")
    (by_pixels,) = library.search("photos/collage.png", crop=(600, 300, 300, 200), k=1)
    (by_shares,) = library.search(id="photos/collage.png", crop=(0.5, 0.5, 0.25, 1 / 3), k=1)
    assert by_pixels.id == by_shares.id == wanted and by_pixels.score > 0.9
    assert "1200 × 600" in cli("search", "photos/collage.png", "--crop", "1000,0,300,200", status=1).err
    assert cli("search", "a red sky", "--json").out == cli("search", "--text", "a red sky", "--json").out
    assert len(library.search("photos/b/7.jpg", same="folder")) == 2
    assert len(library.search("photos/b/7.jpg", group_by="folder")) == 3

    (tmp_path / "out").mkdir()
    (tmp_path / "out/1.jpg").write_text("mine")
    for _ in range(2):
        cli("search", "photos/collage.png", "--copy-to", "out")
    copies = sorted(file.read_bytes() for file in tmp_path.glob("out/*"))
    assert copies == sorted([b"mine", *(file.read_bytes() for file in tmp_path.glob("photos/*/*"))])
    assert (tmp_path / "out/1.jpg").read_text() == "mine"
    (tmp_path / "photos/a/2.jpg").unlink()
    assert "2.jpg" in cli("list", "--copy-to", "all", status=1).err
    assert len(list(tmp_path.glob("all/*"))) == 9
