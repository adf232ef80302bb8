"""Searches that a server runs: for the nearest points, and the best of a list."""

from collections.abc import Sequence

from more_itertools import chunked
from qdrant_client import models

from hvdb.arrays import Array
from hvdb.filters import FieldPath, Filter
from hvdb.ports import PointId, Points
from hvdb.progress import log
from hvdb_qdrant import common
from hvdb_qdrant.server.collection import NUMBER_BYTES, REQUEST_BYTES, ServerCollection, batches

_FORMULAS_SINCE = (1, 14)
_TEXT_QUERIES_SINCE = (1, 20)
_QUERY_BYTES = 1024  # for all but its vector and filter
_ID_BYTES = 40
_EXACT = models.SearchParams(exact=True, quantization=models.QuantizationSearchParams(ignore=True))


def nearest(
    collection: ServerCollection,
    vector: str,
    queries: Array,
    limit: int,
    where: Filter,
    *,
    with_vector: bool,
    breadth: int,
) -> list[Points]:
    settings = collection.settings
    if tenants := settings.missing_tenants(vector, where):
        log.warning(
            "%r has a search graph only for each tenant. Without a filter on %s, a search reads every point, "
            "or is refused.",
            collection.name,
            " or ".join(tenants),
        )
    wanted, page = [vector] if with_vector else [], settings.limit("max_query_limit", limit)
    native = settings.filter(where)
    # A few inner points hold a ball's graph together. A filter that rejects them can hide a whole segment.
    is_scan = bool(where) and settings.has_graph_of_ball(vector) and settings.allows_exact
    params = _EXACT if is_scan else settings.search_params(vector, limit, breadth)
    requests = [
        models.QueryRequest(
            query=query,
            using=vector or None,
            filter=native,
            params=None if collection.server.is_local else params,
            offset=offset,
            limit=min(page, limit - offset),
            with_vector=wanted or False,
            with_payload=False,
        )
        for query in queries.tolist()
        for offset in range(0, limit, page)
    ]
    filter_bytes = len(native.model_dump_json(exclude_none=True).encode()) if native else 0
    size = _QUERY_BYTES + NUMBER_BYTES * queries.shape[1] + filter_bytes
    pages = []
    for batch in batches(
        requests, settings.limit("search_max_batchsize", len(requests) or 1), lambda _: size
    ):
        pages += collection.call(collection.client.query_batch_points, batch)
    # Approximate pages can overlap.
    hits = ({hit.id: hit for each in own for hit in each.points} for own in chunked(pages, -(-limit // page)))
    return [common.to_points(each.values(), wanted, False) for each in hits]


def has_text_queries(collection: ServerCollection) -> bool:
    return not collection.server.is_local and collection.server.version >= _TEXT_QUERIES_SINCE


def best_by_words(
    collection: ServerCollection, path: FieldPath, words: str, where: Filter, limit: int
) -> list[PointId] | None:
    key, settings = common.json_path(path), collection.settings
    index = settings.indexes.get(key)
    if not (index and getattr(index.params, "scoring", None) and has_text_queries(collection)):
        return None
    best = collection.call(
        collection.client.query_points,
        models.TextQuery(text=words),
        using=key,
        query_filter=settings.filter(where),
        limit=settings.limit("max_query_limit", limit),
        with_payload=False,
    )
    return common.to_points(best.points, (), False).ids


def best_by_sum(
    collection: ServerCollection,
    ids: Sequence[PointId],
    terms: Sequence[tuple[str, Array, float]],
    limit: int,
) -> list[PointId] | None:
    weighted = [
        models.MultExpression(mult=[float(weight), f"$score[{number}]"])
        for number, (_, _, weight) in enumerate(terms)
    ]
    probes = [(vector, query) for vector, query, _ in terms]
    return _best_by_formula(collection, ids, probes, models.SumExpression(sum=[*weighted]), limit)


def best_in_ball(
    collection: ServerCollection,
    ids: Sequence[PointId],
    vector: str,
    query: Array,
    curvature: float,
    limit: int,
) -> list[PointId] | None:
    """The distance from q grows with ‖x − q‖² / (1 − c‖x‖²), where ‖x‖ is the score for the origin."""
    gap = models.MultExpression(mult=[-1.0, "$score[0]", "$score[0]"])
    room = models.SumExpression(sum=[1.0, models.MultExpression(mult=[-curvature, "$score[1]", "$score[1]"])])
    formula = models.DivExpression(div=models.DivParams(left=gap, right=room, by_zero_default=-1e30))
    return _best_by_formula(collection, ids, [(vector, query), (vector, 0 * query)], formula, limit)


def _best_by_formula(
    collection: ServerCollection,
    ids: Sequence[PointId],
    probes: Sequence[tuple[str, Array]],
    formula: models.Expression,
    limit: int,
) -> list[PointId] | None:
    """Each probe scores all the points, as a formula takes a score that is missing for zero."""
    settings, server = collection.settings, collection.server
    most = min(settings.limit(setting, len(ids)) for setting in ("max_query_limit", "condition_max_size"))
    if server.is_local or server.version < _FORMULAS_SINCE or not settings.allows_exact or most < len(ids):
        return None
    if len(probes) * len(ids) * _ID_BYTES > REQUEST_BYTES:
        return None
    listed = models.Filter(must=[models.HasIdCondition(has_id=list(ids))])
    prefetch = [
        models.Prefetch(
            query=query.tolist(), using=name or None, filter=listed, params=_EXACT, limit=len(ids)
        )
        for name, query in probes
    ]
    best = collection.call(
        collection.client.query_points,
        models.FormulaQuery(formula=formula),
        prefetch=prefetch,
        limit=limit,
        with_payload=False,
    )
    return common.to_points(best.points, (), False).ids
