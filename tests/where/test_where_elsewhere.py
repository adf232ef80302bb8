"""Filters on collections that another application made."""

import json
from contextlib import closing, nullcontext

import numpy as np
import pyarrow.parquet
import pytest
from helpers import everything

import hvdb
from hvdb import progress, registry
from hvdb.errors import InputError, NotFoundError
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


def test_a_rare_spelling_is_found_without_an_index(db, caplog):
    payloads = [{"brand": f"Brand {n % 7}", "sku": f"Sku-{n}x"} for n in range(7000)]
    payloads[-1]["brand"] = "McQueen"
    with foreign(db, payloads) as products:
        assert found(products, "brand=mcqueen") == [6999]
        assert found(products, "sku=SKU-12X,sKU-6998x") == [12, 6998]
        assert found(products, "sku~U-6998") == [6998]
        assert not caplog.messages


def test_points_with_one_known_value_are_not_read(db):
    read = []
    progress.show_with(lambda description, total: nullcontext(read.append))
    with foreign(db, [{"brand": "Acme"}] * 4000 + [{"brand": "McQueen"}]) as products:
        assert found(products, "brand=mcqueen") == [4000]
    assert sum(read) == 1001


def test_past_the_most_values_only_a_whole_one_can_be_asked_for(db, monkeypatch, caplog):
    for module in ("texts", "values"):
        monkeypatch.setattr(f"hvdb.where.{module}.MAX_VALUES", 600)
    with foreign(db, [{"sku": f"s{n}"} for n in range(1200)]) as products:
        for where in ("sku~s1", "sku="):
            with pytest.raises(InputError, match="more than 600 different values"):
                products.browse(where=where)
        assert found(products, "sku=S1199") == [1199]
        assert "may miss a spelling" in caplog.text


@pytest.mark.parametrize("common", ["sale", ["sale"]])
def test_an_item_that_occurs_only_beside_a_common_one(database, common, caplog):
    with foreign(database, [{"tags": common}] * 1100 + [{"tags": ["sale", "McRare"]}]) as products:
        assert found(products, "tags=mcrare") == found(products, "tags~rare") == [1100]
    assert "No value" not in caplog.text


def test_fields_that_the_first_points_lack(db, tmp_path):
    early = [{"size": 1, "tags": "sale"}] * 1100
    late = [{"size": 1.5, "tags": ["new", "sale"], "Size": "L", "Finish": {"coat": "Matt"}}]
    with foreign(db, early + late) as products:
        assert found(products, "finish.coat=matt") == [1100]
        assert products.values("finish.coat") == {"Matt": 1, None: 1100}
        assert next(products.assets(sort="finish.coat")).id == 1100
        assert products.columns([products.get(1100)], ["finish.coat"]) == [{"finish.coat": "Matt"}]
        with pytest.raises(NotFoundError, match=r"Did you mean 'finish\.coat'"):
            found(products, "finish.caot=matt")
        products.write_hits([products.get(1100)], "hit.jsonl")
        products.export(metadata="all.parquet")
    assert json.loads((tmp_path / "hit.jsonl").read_text())["finish.coat"] == "Matt"
    last = pyarrow.parquet.read_table("all.parquet").to_pylist()[-1]
    assert [last[name] for name in ("size", "tags", "size_", "finish.coat")] == [
        1.5,
        ["new", "sale"],
        "L",
        "Matt",
    ]
