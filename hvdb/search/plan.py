"""A request with its names looked up, and each query as a point to search from."""

import math
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError, Remedy
from hvdb.filters import Filter
from hvdb.notions.build_space import make_space
from hvdb.notions.space import Space
from hvdb.ports import PointId
from hvdb.schema.hit import Hit
from hvdb.search.fields import Field, Sort
from hvdb.search.relations import Matcher, Relations
from hvdb.search.request import SearchRequest
from hvdb.search.resolve import Resolved, Resolver
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel
from hvdb.where import make_filter


@dataclass(frozen=True, eq=False)
class Target:
    """What one query searches for."""

    point: Array  # in the plan's space
    where: Filter | None  # None if nothing can pass
    left_out: Set[PointId]  # the assets that the query and its examples name
    hash: str | None  # of the file whose copies come first
    path: str | None


def reranks(request: SearchRequest, space: Space) -> bool:
    return request.wants_reranking and space.geometry.has_directions


class SearchPlan:
    """What the queries of one request share."""

    def __init__(self, repository: Repository, model: CollectionModel, request: SearchRequest) -> None:
        self.repository, self.request = repository, request
        self._where = make_filter(repository, request.where)
        self.relations = Relations(repository, request.same, request.different)
        self.grouping = Matcher(Field.named(repository, request.group_by)) if request.group_by else None
        self.sort = Sort.named(repository, request.sort) if request.sort else None
        self.space = make_space(repository, model, request.notion, request.ignore, request.prompts)
        self.reranks = reranks(request, self.space)
        self.min_score = -math.inf if request.min_score is None else request.min_score
        self.sorts_all_that_pass = self.sort is not None and request.min_score is not None
        self._shift, self._examples = self._steering(Resolver(repository, model, request.max_pixels))

    def targets(self, queries: list[Resolved]) -> list[Target]:
        stored = [query.stored_as for query in queries if query.stored_as is not None]
        rows = self.repository.hits(stored) if self.relations else {}
        return [
            Target(
                point=self._steered(query),
                where=self._filter_for(query, rows),
                left_out=query.own_assets | self._examples,
                hash=query.hash if self._shift is None else None,
                path=query.path,
            )
            for query in queries
        ]

    def _filter_for(self, query: Resolved, rows: dict[PointId, Hit]) -> Filter | None:
        if not self.relations:
            return self._where
        if query.stored_as is None or query.stored_as not in rows:
            raise InputError(
                "The query is not a stored asset, so it has no row to compare with.",
                Remedy("Search by its key with {},", "--id", "id="),
                Remedy("or name the values with {}.", "--where", "where="),
            )
        own = self.relations.to_row(rows[query.stored_as])
        return None if own is None else [*self._where, *own]

    def _steering(self, resolver: Resolver) -> tuple[Array | None, set[PointId]]:
        """What `like` and `unlike` add to each query, and the assets that they name."""
        if not (terms := self.request.steering()):
            return None, set()
        if not self.space.geometry.has_directions:
            raise InputError("--like and --unlike add directions, which a hyperbolic space does not have.")
        resolved = resolver.resolve([query for query, _ in terms])
        weights = np.array([weight for _, weight in terms], np.float32)
        shift = weights @ np.array([each.point_in(self.space) for each in resolved])
        return shift, {asset for each in resolved for asset in each.own_assets}

    def _steered(self, query: Resolved) -> Array:
        if self._shift is None:
            return query.point_in(self.space)
        total = self._shift if query.embedding is None else query.point_in(self.space) + self._shift
        if np.linalg.norm(total) < 1e-4:
            raise InputError("The query, --like and --unlike cancel out. Change a weight.")
        return self.space.normalise(total)
