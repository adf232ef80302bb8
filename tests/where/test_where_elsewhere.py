"""Filters on collections that another application made."""

from contextlib import closing

import numpy as np
import pytest
from helpers import everything

import hvdb
from hvdb import registry
from hvdb.errors import InputError
from hvdb.ports import Points, VectorSpec

PRODUCTS = [
    {
        "Brand": "McQueen",
        "Détails": {"Couleur": "Écru"},
        "tags": "sale, kitchen",
        "img": "Rome/Blue Shirt.jpg",
    },
    {"Brand": "Acme", "Détails": {"Couleur": ""}, "tags": "sale", "img": "rome/b/cap.jpg", "sizes": [38, 40]},
    {"Brand": None, "tags": "new,Sale", "img": "https://shop.example/shirts/bag.png?v=shirt", "sizes": []},
    {"Brand": ["mcQUEEN", "Other"], "tags": "wholesale", "town": "Paris, France"},
]


def foreign(database, payloads, indexed=(), name="products"):
    with closing(registry.open_store(database, name, hvdb.Connection())) as store:
        store.create({"image": VectorSpec(2, "cosine")}, hvdb.Layout(), {})
        for field in indexed:
            store.index_field((field,), "text")
        vectors = np.ones((len(payloads), 2), np.float32)
        store.upsert(Points(list(range(len(payloads))), payloads, {"image": vectors}))
    return hvdb.open(database, name)


def found(photos, where):
    return sorted(everything(photos, where))


@pytest.mark.parametrize("indexed", [(), ("Brand", "tags", "img")])
def test_an_attached_collection(database, indexed, caplog):
    expected = {
        "brand=mcqueen": [0, 3], "brand!=mcqueen": [1, 2], "brand~cm": [1], "brand=": [2],
        "details.couleur=ecru": [0], "details.couleur=": [1, 2, 3], "sizes=40": [1], "sizes=": [0, 2, 3],
        "tags=sale": [0, 1, 2], "tags=sale, kitchen": [0, 1, 2], "town=paris, france": [3],
        "name~shirt": [0], "name=bag.png": [2], "name=": [3],
        "folder=ROME": [0, 1], "folder=/mnt/rome/b": [1], "folder=shirts": [2],
    }  # fmt: skip
    with foreign(database, PRODUCTS, indexed) as products:
        products.attach(path_field="img", image_root="/mnt")
        caplog.clear()
        assert {where: found(products, where) for where in expected} == expected
        assert not caplog.messages
        assert found(products, "town=paris") == []
        assert "nearest values: 'Paris, France'" in caplog.text
        assert found(products, "tags=sael") == []
        assert "nearest values: 'Sale'," in caplog.text


def test_a_field_inside_a_list_of_objects(anywhere):
    payloads = [
        {"variants": [{"color": "Red", "sizes": [{"eu": 38}]}, {"color": "blue", "sizes": [{"eu": 40}]}]},
        {"variants": [{"price": 5.5}, {"color": ["green", "red"]}]},
        {"variants": []},
    ]
    expected = {
        "variants.color=red": [0, 1], "variants[].color=blue": [0], "variants.color!=blue": [1, 2],
        "variants.color~ree": [1], "variants.color=": [2], "variants.price<6": [1],
        "variants.sizes.eu=40": [0],
    }  # fmt: skip
    with foreign(anywhere[0], payloads, name=anywhere[1]) as products:
        assert {where: found(products, where) for where in expected} == expected
        assert products.values("variants.color") == {"blue": 1, "green": 1, "Red": 1, "red": 1, None: 1}


def test_an_attached_collection_gets_no_index(server):
    with foreign(server.url, PRODUCTS) as products:
        products.attach(path_field="img")
        assert found(products, ["brand=mcqueen", "name~shirt"]) == [0]
    assert not server.field_indexes["products"]


def test_a_rare_spelling_is_found_without_an_index_or_reading_every_point(db, caplog):
    payloads = [{"brand": f"Brand {n % 7}", "sku": f"Sku-{n}x"} for n in range(7000)]
    payloads[-1]["brand"] = "McQueen"
    with foreign(db, payloads) as products:
        assert found(products, "brand=mcqueen") == [6999]
        assert not caplog.messages  # as there would be, had it read 5,000 points
        assert found(products, "sku=SKU-12X,Sku-6998x") == [12, 6998]
        assert "has no keyword index" in caplog.text
        assert found(products, "sku~U-6998") == [6998]


def test_a_test_that_needs_more_points_than_may_be_read_is_refused(db, monkeypatch):
    monkeypatch.setattr("hvdb.where.texts.MANY_POINTS", 600)
    with foreign(db, [{"sku": f"s{n}"} for n in range(1200)]) as products:
        for where in ("sku~s1", "sku="):
            with pytest.raises(InputError, match="no keyword index"):
                products.browse(where=where)


def test_an_item_that_occurs_only_beside_a_common_one(db):
    with foreign(db, [{"tags": ["sale"]}] * 1600 + [{"tags": ["sale", "McRare"]}]) as products:
        assert found(products, "tags=mcrare") == [1600]
