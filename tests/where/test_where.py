"""Filters on a collection that hvdb made, on each kind of store."""

import random
import unicodedata
from contextlib import closing

import numpy as np
import pytest
from helpers import everything, ingest_array

import hvdb
from hvdb import registry
from hvdb.errors import InputError, NotFoundError
from hvdb.folding import fold
from hvdb.notions.labels import labelled_assets
from hvdb.ports import Points
from hvdb.schema.asset import Asset, Part
from hvdb.schema.payload import point_ids, to_payloads
from hvdb.storage.columns import register_columns
from hvdb.storage.opening import Database
from hvdb.storage.record import Record

MAC_ZURICH = unicodedata.normalize("NFD", "Zürich")
KINDS = {
    "brand": "text",
    "größe": "integer",
    "price": "float",
    "sale": "bool",
    "added": "date",
    "tags": "text",
}
ASSETS = {
    "a": (
        {"brand": "McQueen", "größe": 38, "price": -9.5, "sale": True, "tags": ["Sale", "kitchen"]},
        Part(
            path="/p/Rome/Blue Shirt.JPG",
            hash="ab12",
            camera="Canon EOS 20D",
            rating=5,
            keywords=("Família", "sea"),
            place=("Moab", "Utah", "United States"),
        ),
    ),
    "b": (
        {"brand": "MCQUEEN", "größe": 0, "sale": False, "added": "1901-02-03T00:00:00", "tags": ["sale"]},
        Part(path=f"/p/{MAC_ZURICH}/shirts/cap.jpg", rating=0, place=("Zürich", "Zurich", "Switzerland")),
    ),
    "c": (
        {"brand": "Hermès, Paris", "größe": 44, "added": "2024-06-01T00:00:00", "tags": ["wholesale"]},
        Part(path="/p/Rome/day 2/t-shirt.mp4", kind="video", place=("Tromsø", "Troms", "Norway")),
    ),
    "d": ({}, Part(path="/p/caf\udce9/x.jpg")),
    "e": ({"brand": "Acme", "price": 0.0}, Part(hash="cd34")),
}
EXPECTED = {
    "brand=mcqueen": "ab", "BRAND != mcqueen": "cde", "brand==acme,McQueen": "abe",
    "brand=hermes, paris": "c", 'brand="HERMÈS, PARIS",acme': "ce", "brand=hermes": "",
    "brand~queen": "ab", "brand~ERME,cme": "ce", "brand!~queen": "cde", "brand~.*": "",
    "brand=": "d", 'brand=""': "d", "brand!=": "abce",
    "GROSSE>=38": "ac", unicodedata.normalize("NFD", "größe=0"): "b", "größe=": "de", "größe!=": "abc",
    "price!=": "ae", "sale=": "cde", "sale!=": "ab", "sale=NO": "b", "added!=": "bc", "added=": "ade",
    "tags=SALE": "ab", "tags!=sale": "cde", "tags~sale": "abc", "tags=": "de",
    "camera=canon  eos 20d": "a", "camera~eos": "a", "camera!=": "a",
    "hash=AB12": "a", "hash=ab12,cd34": "ae",
    "folder=rome": "ac", "folder=Zürich": "b", "folder=zurich/": "b", "folder=/P/rome/DAY 2/": "c",
    "folder=/p/Zürich": "b", "folder~rome/day": "c", "folder=rom": "", "folder=caf\udce9": "d",
    "folder=": "e",
    "path=/p/Rome/Blue Shirt.JPG": "a", "path=/p/zürich/shirts/cap.jpg": "b", "path~/rome/": "ac",
    "name~shirt": "ac", "name=blue shirt.jpg": "a", "name=cap,x": "bd", "name~.jpg": "abd",
    "name!~.jpg": "ce", "name~.": "abcd", "name=": "e", "name=shirts": "",
    "place=utah": "a", "place=moab,switzerland": "ab", "place=tromso": "c", "place~united": "a",
    "place=": "de", "keyword=familia": "a", "keyword!=sea": "bcde", "keyword!=": "a",
    "rating>=1": "a", "rating=0": "b", "rating=": "cde",
    "kind=Video": "c", "kind=photo": "abde", "kind!=photo": "c", "kind=photo,video": "abcde", "kind~vid": "c",
    "kind=": "", "kind!=": "abcde", "kind=film": "", "brand=\ud800": "",
}  # fmt: skip


def fill(database, assets=ASSETS, kinds=KINDS):
    with closing(registry.open_store(database, "test", hvdb.Connection())) as store:
        Database(store, "test").create(Record(2, None), hvdb.Layout())
        register_columns(store, kinds, {name: "list" if name == "tags" else "single" for name in kinds})
        whole = [Asset(key, columns, (part,)) for key, (columns, part) in assets.items()]
        ids = [id for asset in whole for id in point_ids(asset)]
        payloads = [payload for asset in whole for payload in to_payloads(asset)]
        store.upsert(Points(ids, payloads, {"image": np.ones((len(ids), 2), np.float32)}))
    return hvdb.open(database, "test")


def found(photos, where):
    return "".join(sorted(everything(photos, where)))


def test_each_expression_gives_the_right_assets(database):
    with fill(database) as photos:
        assert {where: found(photos, where) for where in EXPECTED} == EXPECTED
        hits = photos.search([1, 1], where=["name~shirt", "kind=photo", "brand!="])
        assert [hit.id for hit in hits] == ["a"]


def test_a_value_that_matches_nothing_gets_the_nearest(database, caplog):
    warnings = {
        "brand=mcqeen": "No value of 'brand' is 'mcqeen'. The nearest values: 'MCQUEEN', ",
        "brand!=acme,hermes": "is 'hermes'. The nearest values: 'Hermès, Paris', ",
        "camera=eos 20d": "values: 'Canon EOS 20D'.",
        "folder=roma": "values: 'Rome', ",
        "folder=/p/roma/day 2": "values: '/p/Rome/day 2', ",
        "name~blue shrit": "contains 'blue shrit'. The nearest values: 'Blue Shirt.JPG', ",
        "place=Utha": "values: 'Utah', ",
        "kind=film": "values: 'photo', 'video'.",
        "größe=40": "values: 38, 44.",
        "größe=50": "values: 44.",
        "added=2000": "values: '1901-02-03T00:00:00', '2024-06-01T00:00:00'.",
        "brand=\x1b[2J": r"is '\x1b[2J'.",
    }
    with fill(database) as photos:
        for where, warning in warnings.items():
            caplog.clear()
            photos.browse(where=where)
            assert len(caplog.messages) == 1 and warning in caplog.messages[0], where
        caplog.clear()
        for where in ("brand=hermes, paris", "größe=38", "größe>99", "brand=", ["brand=acme", "tags=sale"]):
            photos.browse(where=where)
        assert not caplog.messages


def test_the_nearest_numbers_among_many(memory, tmp_path, caplog):
    with hvdb.open(memory) as photos:
        ingest_array(photos, np.ones((1500, 2)), tmp_path, stock=range(0, 3000, 2))
        assert not everything(photos, "stock=1001")
    assert "values: 1000, 1002." in caplog.text


def test_the_command_line_warns_and_succeeds(cli, db):
    fill(db).close()
    outcome = cli("search", "-c", "test", "--id", "a", "--where", "place=Norwey", "--json")
    assert outcome.json["hits"] == []
    assert "Warning: No value of 'place' is 'Norwey'. The nearest values: 'Norway'" in outcome.err


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("brand", "Cannot read"),
        ("=red", "Cannot read"),
        ("brand~", "Cannot read"),
        ("brand~ , ", "Cannot read"),
        ("price>", "Cannot read"),
        ("brand=a\nb", "Cannot read"),
        ("brand>a", "no numbers or dates"),
        ("price~9", "holds no text"),
        ("rating=many", "needs a number"),
        ("sale=perhaps", "true or false"),
        ("added=2024-13", "a date like"),
        ("keywords=sea", "Did you mean 'keyword'"),
    ],
)
def test_a_bad_expression_is_explained(memory, where, message):
    with fill(memory) as photos, pytest.raises(InputError, match=message):
        photos.browse(where=where)


def test_a_column_wins_a_clash_and_may_have_any_name(memory):
    columns = {"name": "Mug", "kind": "cup", "size ~ cm": "9", "new!": "a=b", "résumé": "x", "resumé": "y"}
    assets = {"a": (columns, Part(path="/p/cap.jpg")), "b": ({}, Part(path="/p/mug.jpg"))}
    with fill(memory, assets, dict.fromkeys(columns, "text")) as photos:
        for where in (
            "name=mug",
            "kind=CUP",
            "size ~ cm=9",
            "new! = a=b",
            "new! ~a=b",
            "RÉSUMÉ=x",
            "resumé=y",
        ):
            assert found(photos, where) == "a", where
        with pytest.raises(InputError, match="may be 'résumé' or 'resumé'"):
            photos.browse(where="resume=x")
        with pytest.raises(NotFoundError, match="Unknown field 'size'"):
            photos.browse(where="size=9")


def test_a_relative_path_is_read_from_the_current_folder(memory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assets = {
        "a": ({}, Part(path=f"{tmp_path}/Trips/{MAC_ZURICH}/1.jpg")),
        "b": ({}, Part(path="/Trips/2.jpg")),
    }
    with fill(memory, assets) as photos:
        for where in ("folder=./trips", "folder=trips/zürich/", "path=trips/Zürich/1.JPG", "path~./trips"):
            assert found(photos, where) == "a", where


def test_fields_that_are_not_stored_serve_as_labels(memory):
    fill(memory).close()
    with closing(registry.open_store(memory, "test", hvdb.Connection())) as store:
        repository = Database(store, "test").to_read()
        labels = {name: sorted(labelled_assets(repository, name)[1]) for name in ("Kind", "name")}
    assert labels["Kind"] == ["photo"] * 4 + ["video"]
    assert labels["name"] == ["Blue Shirt.JPG", "cap.jpg", "t-shirt.mp4", "x.jpg"]


def test_past_the_limit_on_values(server, monkeypatch, caplog):
    for module in ("texts", "values"):
        monkeypatch.setattr(f"hvdb.where.{module}.MAX_VALUES", 1)
    with fill(server.url) as photos:
        assert found(photos, "brand=acme") == "e"
        assert "has more than 1 different values" in caplog.text
        for where in ("brand~acme", "brand=", "name=cap"):
            with pytest.raises(InputError, match="more than 1 different values"):
                photos.browse(where=where)


def test_strict_mode_that_cuts_a_list_short_loses_nothing(server):
    with fill(server.url):
        server.strict = {"max_query_limit": 2, "condition_max_size": 2}
    with hvdb.open(server.url, "test") as photos:
        for where in ("place=utah", "brand!~queen", "name~shirt", "rating>=1", "kind=Video", "tags="):
            assert found(photos, where) == EXPECTED[where], where


def test_no_point_is_read_for_an_indexed_field(server):
    with fill(server.url) as photos:
        server.requests.clear()
        assert photos.search([1, 1], where=["brand=mcqueen", "name~shirt", "folder=rome", "place!="])
    assert "POST /collections/test/points/scroll" not in dict(server.requests)
    assert "POST /collections/test/facet" in dict(server.requests)


SPELLINGS = [
    ["Straße", "STRASSE", "strasse"],
    ["İstanbul", "istanbul", "ISTANBUL", "ıstanbul"],
    ["Łódź", "lodz"],
    ["ΟΔΌΣ", "οδος", "οδοσ"],
    ["Ёлка", "елка"],
    ["Hà Nội", "ha noi", "Ha\u00a0Noi"],
    ["Levi’s", "LEVI'S"],
    ["ＡＢＣ", "abc"],
    ["がき", "か\u3099き"],
    ["かき"],
    ["서울", unicodedata.normalize("NFD", "서울")],
    ["कुल"],
    ["कल"],
]


def test_spellings_are_equal_only_within_their_group():
    forms = [{fold(spelling) for spelling in group} for group in SPELLINGS]
    assert all(len(group) == 1 for group in forms)
    assert len(set.union(*forms)) == len(SPELLINGS)
    assert fold("か") not in fold("が") and fold("서우") not in fold("서울")


def test_random_lists_against_their_known_groups(memory):
    chance = random.Random(0)
    groups = {f"k{n}": chance.sample(range(len(SPELLINGS)), chance.randrange(4)) for n in range(120)}
    assets = {
        key: ({"tags": [chance.choice(SPELLINGS[group]) for group in own]} if own else {}, Part())
        for key, own in groups.items()
    }
    with fill(memory, assets) as photos:
        for _ in range(40):
            asked = chance.sample(range(len(SPELLINGS)), chance.randrange(1, 3))
            typed = ",".join(chance.choice(SPELLINGS[group]) for group in asked)
            expected = {key for key, own in groups.items() if set(own) & set(asked)}
            assert set(everything(photos, f"tags={typed}")) == expected
            assert set(everything(photos, f"tags!={typed}")) == groups.keys() - expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("id,brand\nmug,McNeil\ncap,Acme\nbag,", {"brand=mcneil": "mug", "brand!=mcneil": "bagcap"}),
        (
            'id,tags\nmug,"sale, kitchen"\ncap,sale\nbag,"new,sale"',
            {"tags=sale": "bagcapmug", "tags=NEW": "bag"},
        ),
    ],
)
def test_a_catalogue_as_a_shop_writes_it(memory, tmp_path, rows, expected):
    (tmp_path / "rows.csv").write_text(rows)
    with hvdb.open(memory) as photos:
        photos.ingest_vectors(np.eye(3), hvdb.Metadata(tmp_path / "rows.csv", "id"))
        assert {where: found(photos, where) for where in expected} == expected
