"""Reading every point of a shard, to find damage that was done before its files were sealed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import qdrant_edge as edge

from hvdb import progress
from hvdb.errors import first_line
from hvdb.ports import VectorSpec
from hvdb_qdrant import common
from hvdb_qdrant.damage import Fault, is_from_edge
from hvdb_qdrant.open_shard import OpenShard

_BATCH = 512


def all_records(shard: edge.EdgeShard, vectors: Sequence[str]) -> Iterator[list[Any]]:
    """Every point with its payload and those of the vectors that it has, in batches."""
    offset = None
    while True:
        records, offset = shard.scroll(edge.ScrollRequest(offset, _BATCH, None, True, list(vectors) or False))
        yield records
        if offset is None:
            return


def sound_vectors(record: Any, specs: Mapping[str, VectorSpec]) -> tuple[dict[str, Any], list[str]]:
    """A record's vectors that Edge can have stored, and the names of the others."""
    sound, spoilt = {}, []
    for name, values in (record.vector or {}).items():
        total = sum(values)  # not finite if any of them is not
        is_wiped = specs[name].distance == "cosine" and not any(values)
        if np.isfinite(total) and not is_wiped:
            sound[name] = values
        else:
            spoilt.append(name)
    return sound, spoilt


def content_faults(opened: OpenShard) -> list[Fault]:
    """Points that cannot be read, spoilt vectors, and keyword indexes that have lost points."""
    try:
        return _read_everything(opened.edge, opened.vectors)
    except BaseException as error:
        if not is_from_edge(error):
            raise
        return [Fault("shard", f"cannot be read ({first_line(error)})")]


def _read_everything(shard: edge.EdgeShard, specs: Mapping[str, VectorSpec]) -> list[Fault]:
    indexed = {key: 0 for key, index in shard.info().payload_schema.items() if _is_keyword(index)}
    spoilt: Counter[str] = Counter()
    with progress.task("Reading the points", shard.count(edge.CountRequest())) as advance:
        for records in all_records(shard, list(specs)):
            for record in records:
                spoilt.update(sound_vectors(record, specs)[1])
                for key, texts in _count_texts(record.payload or {}, ()):
                    if key in indexed:
                        indexed[key] += texts
            advance(len(records))
    faults = [Fault("shard", f"has {count} spoilt vectors in {name!r}") for name, count in spoilt.items()]
    for key, expected in indexed.items():
        hits = shard.facet(edge.FacetRequest(key, expected + 1)).hits
        if sum(hit.count for hit in hits) < expected:
            faults.append(Fault("shard", f"has an index of the field {key} that lacks points"))
    return faults


def _is_keyword(index: Any) -> bool:
    return bool(index.data_type == edge.PayloadSchemaType.Keyword)


def _count_texts(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, int]]:
    """How many different texts each field of a payload holds."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _count_texts(inner, (*path, name))
    else:
        values = value if isinstance(value, list) else [value]
        yield common.json_path(path), len({each for each in values if isinstance(each, str)})
