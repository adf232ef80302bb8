"""Pages by date, counts and facets, on every kind of store, against the rows that were put in."""

import csv
import json
import random
from collections import Counter

import numpy as np
import pytest
from helpers import keys

import hvdb
from hvdb.errors import InputError, NotFoundError

OWN = ("taken", "place", "rating", "kind", "time", "hash")
PLACES = [["Rome", "Lazio", "Italy"], ["Singapore", "Singapore"], ["Milan", "Lombardy", "Italy"], None]
FILTERS = {
    None: lambda row: True,
    "color=red": lambda row: (row["color"] or "").lower() == "red",
    "place=italy": lambda row: "Italy" in (row["place"] or ()),
    "rating>=4": lambda row: (row["rating"] or 0) >= 4,
    "taken=2021": lambda row: (row["taken"] or "").startswith("2021"),
}


def make_rows(with_products):
    """Many dates are equal or missing. A video's frames share their facts, and a product's photos don't."""
    chance, rows = random.Random(0), []
    burst = ["2021-12-31T23:59:59"] * 8

    def facts():
        day = f"{chance.choice([1999, 2020, 2021, 2022])}-0{chance.randint(1, 3)}-01T00:00:00"
        taken = chance.choice([*burst, *[day] * 12, *[None] * 4])
        return {"taken": taken, "place": chance.choice(PLACES), "rating": chance.choice([None, 1, 4, 5])}

    for number in range(90):
        asset = {"id": f"a{number}", "color": chance.choice(["red", "red", "Red", "blue", None])}
        asset |= {"sale": number % 3 == 0, "size": 1 + number % 4 if number else 40, **facts()}
        if number % 10 == 1:
            rows += [asset | {"kind": "video", "time": time} for time in (0, 2, 4)]
        else:
            rows.append(asset)
            if with_products and number % 10 == 2:
                rows += [asset | facts(), asset | facts()]
    return rows


def fill(photos, rows, folder):
    with (folder / "rows.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "part", "path", "color", "sale", "size", *(f"_hvdb.{name}" for name in OWN)])
        for number, row in enumerate(rows):
            own = row | {"hash": f"h{number}", "place": row["place"] and json.dumps(row["place"])}
            table.writerow([row["id"], 0, None, row["color"], row["sale"], row["size"], *map(own.get, OWN)])
    vectors = np.random.default_rng(0).normal(size=(len(rows), 8))
    photos.ingest_vectors(vectors, hvdb.Metadata(folder / "rows.csv", "id"))
    return vectors


def paged(photos, where, limit):
    hits, cursor = photos.browse(where=where, limit=limit, newest_first=True)
    while cursor:
        assert len(hits) % limit == 0
        page, cursor = photos.browse(where=where, limit=limit, cursor=cursor, newest_first=True)
        hits += page
    return hits


def counted(rows, read):
    return dict(Counter(value for _, value in {(row["id"], value) for row in rows for value in read(row)}))


@pytest.mark.parametrize("with_products", [False, True])
def test_pages_counts_and_facets(anywhere, tmp_path, with_products):
    rows = make_rows(with_products)
    readers = {
        "taken": lambda row: [int(row["taken"][:4])] if row["taken"] else [],
        "place": lambda row: row["place"] or [],
        "rating": lambda row: [row["rating"]] if row["rating"] else [],
        "kind": lambda row: [row.get("kind", "photo")],
        "color": lambda row: [row["color"].lower()] if row["color"] else [],
        "sale": lambda row: [row["sale"]],
        "size": lambda row: [row["size"]],
    }
    with hvdb.open(*anywhere) as photos:
        fill(photos, rows, tmp_path)
        assert photos.facet_fields() == ["place", "taken", "rating", "kind", "color", "sale", "size"]
        for where, passes in FILTERS.items():
            passing = list(filter(passes, rows))
            dates = {
                row["id"]: row["taken"] or "" for row in reversed(passing)
            }  # of the first part that passes
            hits = paged(photos, where, 7)
            assert sorted(keys(hits)) == sorted(dates) and photos.count(where=where) == len(dates)
            assert [dates[hit.id] for hit in hits] == sorted(dates.values(), reverse=True)
            assert keys(hits) == keys(paged(photos, where, 500))
            for field, read in readers.items():
                found = photos.facet(field, where=where).values
                folded = {value.lower() if field == "color" else value: count for value, count in found}
                assert folded == counted(passing, read), (field, where)


def test_a_facet_is_cut_and_searched_and_bad_input_is_refused(db, tmp_path):
    rows = make_rows(with_products=True)
    with hvdb.open(db) as photos:
        vectors = fill(photos, rows, tmp_path)
        places = photos.facet("place", containing="Ó", limit=2)
        assert (
            {value for value, _ in places.values} < {"Rome", "Lazio", "Singapore", "Lombardy"},
            places.more,
        ) == (True, 2)
        assert [year for year, _ in photos.facet("taken").values] == [2022, 2021, 2020, 1999]
        third = vectors[[row["id"] for row in rows].index("a2") + 2]
        assert photos.vector("a2", part=2) == pytest.approx(third / np.linalg.norm(third), abs=1e-3)
        with pytest.raises(NotFoundError, match="no part 3"):
            photos.get("a2", part=3)
        for cursor in (photos.browse(limit=1)[1], "yesterday|1", "|x"):
            with pytest.raises(InputError):
                photos.browse(cursor=cursor, newest_first=True)


def test_a_repeated_query_is_embedded_once_and_gives_the_same_hits(demo, demo_photos, monkeypatch):
    from hvdb_onnx.session import Session

    runs, run = [], Session.run
    cat = demo_photos / "cat-red.jpg"
    queries = [
        {"text": "a cat"},
        {"text": "coins"},
        *({"query": cat, "crop": (0, 0, 1, side)} for side in (0.5, 1)),
    ]
    first = [demo.search(**query) for query in queries]
    monkeypatch.setattr(Session, "run", lambda *given, **named: runs.append(1) or run(*given, **named))
    assert [demo.search(**query) for query in queries] == first and not runs
    assert len({hits[0].score for hits in first}) == 4
    assert demo.search(text="a rocket") and runs
