"""Numbers in a filter, typed as a catalogue writes them."""

import numpy as np
import pytest
from helpers import everything

import hvdb
from hvdb.errors import InputError


@pytest.fixture
def shop(db):
    rows = [{"id": str(price), "price": price} for price in (1.0, 19.5, 200.0, 1200.0)]
    with hvdb.open(db) as photos:
        photos.ingest_vectors(np.eye(4), hvdb.Metadata(rows, "id"))
        yield photos


def test_prices_with_currencies_and_commas(shop, caplog):
    for where, count in {"price<€20": 2, "price<19,49": 1, "price>=$1,200.00": 1, "price=200 kr": 1}.items():
        assert len(everything(shop, where)) == count, where
    with pytest.raises(InputError, match="a number like 1200"):
        everything(shop, "price<1,200")
    assert sorted(everything(shop, "price=1,200")) == ["1.0", "200.0"]
    assert "asks for 1 or 200" in caplog.text
