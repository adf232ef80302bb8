"""The conformance suite on each of hvdb's stores, and Qdrant's own rules for names."""

import pytest

from hvdb import Connection, registry
from hvdb.errors import InputError, StoreError
from hvdb.ports import VectorSpec
from hvdb.testing import StoreConformance


class TestQdrantStores(StoreConformance):
    @pytest.fixture
    def place(self, anywhere):
        return anywhere

    def test_a_vector_that_qdrant_cannot_hold_changes_nothing(self, store):
        before = store.vectors()
        for name, dim in (("a\0b", 2), ("x" * 300, 2), ("fine", 0)):
            with pytest.raises(StoreError):
                store.add_vector(name, VectorSpec(dim, "cosine"))
        assert (store.count(), store.vectors()) == (40, before)


@pytest.mark.parametrize("name", ["", "..", "a/b", "a\0", "x" * 300, "x__hvdb"])
def test_bad_collection_names(tmp_path, name):
    with pytest.raises(InputError, match="cannot name a collection"):
        registry.open_store(tmp_path, name, Connection())
