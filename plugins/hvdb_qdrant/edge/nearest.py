"""Choosing how Edge looks for the nearest points: by a scan, or through a graph."""

import math
from dataclasses import dataclass, replace
from typing import Any

import qdrant_edge as edge

from hvdb_qdrant import common
from hvdb_qdrant.edge import config
from hvdb_qdrant.edge.open_shard import OpenShard

# A graph falls apart under a narrow filter, and what such a filter leaves is quick to scan.
_SCANNED_MATCHES = 20_000
_SURPLUS = 2  # a walk without the filter fetches this many times what should be enough
_LONGEST_WALK = 20_000  # a scan of the matches is quicker than fetching more


@dataclass(frozen=True)
class Nearest:
    """A search for the `limit` nearest points that pass `filter`, which is Edge's own or None."""

    opened: OpenShard
    vector: str
    limit: int
    filter: Any
    breadth: int
    with_vector: bool

    def to(self, queries: list[list[float]]) -> list[Any]:
        """Edge's hits for each query."""
        shard = self.opened.edge
        matches = shard.count(edge.CountRequest(False, self.filter)) if self.filter else math.inf
        is_exact = matches < _SCANNED_MATCHES or self.vector in self.opened.without_good_graph
        if self.filter and not is_exact and self.opened.vectors[self.vector].distance == "euclid":
            share = max(matches, 1) / max(shard.count(edge.CountRequest(False)), 1)
            return [self._filtered_in_ball(query, share) for query in queries]
        requests = [self._request(query, self.filter, exact=is_exact) for query in queries]
        return list(shard.query_batch(edge.QueryBatchRequest(requests)))

    def _filtered_in_ball(self, query: list[float], share: float) -> Any:
        """A few inner points hold a ball's graph together, and a filter that rejects them cuts others off.

        So the graph is walked without the filter. If enough of its points pass, they are the nearest that do.
        """
        shard, fetched = self.opened.edge, math.ceil(_SURPLUS * self.limit / share)
        if fetched <= _LONGEST_WALK:
            walk = replace(self, limit=max(fetched, self.breadth), with_vector=False)
            ids = {hit.id for hit in shard.query(walk._request(query, None, exact=False))}
            among_them = edge.Filter(must=[edge.HasIdCondition(ids), self.filter])
            hits = shard.query(self._request(query, among_them, exact=True))
            if len(hits) == self.limit:
                return hits
        return shard.query(self._request(query, self.filter, exact=True))

    def _request(self, query: list[float], filter: Any, *, exact: bool) -> edge.QueryRequest:
        effort = common.search_effort(self.opened.vectors[self.vector], self.limit, self.breadth)
        return edge.QueryRequest(
            self.limit,
            query=edge.Query.Nearest(query, self.vector),
            with_vector=[self.vector] if self.with_vector else False,
            with_payload=False,
            filter=filter,
            params=config.search_params(effort, exact=exact),
        )
