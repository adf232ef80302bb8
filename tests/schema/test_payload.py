"""Parts as they are stored."""

import os
import uuid

from hypothesis import given, settings
from hypothesis import strategies as st

from hvdb.schema.asset import Asset, Part
from hvdb.schema.payload import from_payload, id_stem, point_id, point_ids, to_payloads

NAMESPACE = uuid.UUID("7d1c8f0e-52b4-4c39-9a6e-68766462f001")
paths = st.binary(min_size=1).map(lambda name: os.fsdecode(b"/" + name.replace(b"\0", b"0")))


@given(st.text())
@settings(derandomize=True)
def test_a_first_parts_id_is_the_uuid5_of_its_key(key):
    assert point_id(key) == str(uuid.uuid5(NAMESPACE, key))


@given(st.lists(paths, min_size=1, max_size=20))
@settings(derandomize=True)
def test_an_asset_comes_back_from_its_payloads_under_ids_that_group(names):
    asset = Asset(names[0], {"price": 1}, tuple(Part(path=name, keywords=("a",)) for name in names))
    stored = [from_payload(payload) for payload in to_payloads(asset)]
    assert Asset(stored[-1].key, stored[-1].columns, tuple(each.part for each in stored)) == asset
    ids = point_ids(asset)
    assert (len(set(ids)), len(set(map(id_stem, ids)))) == (len(names), 1)
