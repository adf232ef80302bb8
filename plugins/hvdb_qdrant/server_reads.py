"""Reading and counting the points of a server's collection."""

from collections.abc import Iterator, Sequence
from typing import Any

from more_itertools import chunked
from qdrant_client import models

from hvdb.filters import FieldPath, Filter
from hvdb.ports import PointId, Points
from hvdb.progress import log
from hvdb_qdrant import common
from hvdb_qdrant.server_collection import ServerCollection

_COUNTED_BY_IDS = 100_000


def retrieve(
    collection: ServerCollection, ids: Sequence[PointId], vectors: Sequence[str], *, payload: bool
) -> list[models.Record]:
    records = []
    for batch in chunked(ids, 1024):
        records += collection.call(collection.client.retrieve, batch, payload, list(vectors) or False)
    return records


def scroll(
    collection: ServerCollection,
    where: Filter,
    vectors: Sequence[str],
    *,
    payload: bool,
    batch: int,
    start: PointId | None = None,
) -> Iterator[list[models.Record]]:
    offset: Any = start
    native = collection.settings.filter(where)
    while True:
        records, offset = collection.call(
            collection.client.scroll,
            native,
            limit=collection.settings.limit("max_query_limit", batch),
            offset=offset,
            with_payload=payload,
            with_vectors=list(vectors) or False,
        )
        if records:
            yield records
        if offset is None:
            return


def latest(collection: ServerCollection, path: FieldPath, where: Filter, limit: int) -> Points | None:
    settings, key = collection.settings, common.json_path(path)
    index = settings.indexes.get(key)
    has_index = index is not None and index.data_type == models.PayloadSchemaType.DATETIME
    if not has_index or settings.limit("max_query_limit", limit) < limit:
        return None
    order = models.OrderBy(key=key, direction=models.Direction.DESC)
    records, _ = collection.call(collection.client.scroll, settings.filter(where), limit, order)
    return common.to_points(records, (), True)


def count(collection: ServerCollection, where: Filter) -> int:
    """Where strict mode forbids exact counts, the ids are counted: an estimate can take a few for none."""
    if collection.settings.allows_exact:
        return estimate_count(collection, where)
    counted = 0
    for records in scroll(collection, where, (), payload=False, batch=10_000):
        counted += len(records)
        if counted > _COUNTED_BY_IDS:
            log.warning(
                "Strict mode forbids exact counts, so those above %s are estimates.", f"{_COUNTED_BY_IDS:,}"
            )
            return max(counted, estimate_count(collection, where))
    return counted


def estimate_count(collection: ServerCollection, where: Filter) -> int:
    settings = collection.settings
    return collection.call(collection.client.count, settings.filter(where), exact=settings.allows_exact).count


def facet(
    collection: ServerCollection, path: FieldPath, where: Filter, limit: int, *, exact: bool
) -> dict[str, int] | None:
    """The counts of up to `limit` texts, or None if the field's index or strict mode will not give them."""
    settings = collection.look()  # the index may be new
    if not settings or not settings.has_text_index(path) or (exact and not settings.allows_exact):
        return None
    allowed = settings.limit("max_query_limit", limit)
    key, native = common.json_path(path), settings.filter(where)
    hits = collection.call(collection.client.facet, key, native, limit=allowed, exact=exact).hits
    # A facet has no second page, and a list that strict mode cut short would pass for a whole one.
    was_cut_short = allowed < limit and len(hits) == allowed
    return None if was_cut_short else common.facet_counts(hits)
