"""A request with its names looked up, and each query as a point to search from."""

import math
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError, Remedy
from hvdb.filters import Filter
from hvdb.notions.build_space import make_space
from hvdb.notions.embedding import embed_groups
from hvdb.notions.space import Space
from hvdb.notions.vocabulary.words import EVERYTHING, all_words, are_kinds_of
from hvdb.ports import PointId
from hvdb.progress import log
from hvdb.schema.hit import Hit
from hvdb.search.by_text import TextSearch
from hvdb.search.cut import Names, can_cut, is_too_plain
from hvdb.search.fields import Field, Sort
from hvdb.search.matching import Matching
from hvdb.search.negation import ANYTHING
from hvdb.search.profile import Profile, profile_of
from hvdb.search.relations import Matcher, Relations
from hvdb.search.request import SearchRequest
from hvdb.search.resolve import Resolved, Resolver
from hvdb.search.steering import Steering, Term, text_term
from hvdb.search.stored_words import StoredWords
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
    reranks: bool
    text: TextSearch | None


def reranks(request: SearchRequest, space: Space, *, is_text: bool = False, is_steered: bool = False) -> bool:
    """Neighbours would undo the steering, and a text's best hits are often no neighbours of each other."""
    by_default = not is_steered and (bool(space.notions) or not is_text)
    return space.geometry.has_directions and (
        request.rerank == "hyperbolic" if request.rerank else by_default
    )


class SearchPlan:
    """What the queries of one request share."""

    def __init__(self, repository: Repository, model: CollectionModel, request: SearchRequest) -> None:
        self.repository, self.request, self._model = repository, request, model
        self._where = make_filter(repository, request.where)
        self.relations = Relations(repository, request.same, request.different)
        self.grouping = Matcher(Field.named(repository, request.group_by)) if request.group_by else None
        self.sort = Sort.named(repository, request.sort) if request.sort else None
        self.space = make_space(repository, model, request.notion, request.ignore, request.prompts)
        self.min_score = -math.inf if request.min_score is None else request.min_score
        self.sorts_all_that_pass = self.sort is not None and request.min_score is not None
        self._terms, self._examples = self._resolve_terms(
            Resolver(repository, model, request.max_pixels, splits_texts=True)
        )

    def targets(self, queries: list[Resolved]) -> list[Target]:
        stored = [query.stored_as for query in queries if query.stored_as is not None]
        rows = self.repository.hits(stored) if self.relations else {}
        return [self._target(query, self._filter_for(query, rows)) for query in queries]

    def _target(self, query: Resolved, where: Filter | None) -> Target:
        terms = [*self._terms, *(Term(each, is_text=True, weight=-1) for each in query.unwanted)]
        point = (
            self._steered(query, terms) if terms or query.embedding is None else query.point_in(self.space)
        )
        text = None
        if query.text is not None:
            if self._terms and self.repository.stored_ids(query.text):
                log.warning("%r is taken as a text. To start from that asset, give it as an id.", query.text)
            words = StoredWords(self.repository, self._profile, query.text, query.wanted)
            text = TextSearch(words, None if terms else self._matching(query), self.space, point, where or ())
        if self.request.all and not (text and text.matching):
            raise InputError(
                f"hvdb cannot tell where these hits end: {_why_no_end(query, terms)}.",
                Remedy("Choose how many with {}.", "-k or --min-score", "k= or min_score="),
            )
        return Target(
            point=point,
            where=where,
            left_out=query.own_assets | self._examples,
            hash=None if terms else query.hash,
            path=query.path,
            reranks=reranks(self.request, self.space, is_text=query.is_text, is_steered=bool(terms)),
            text=text,
        )

    @cached_property
    def _profile(self) -> Profile:
        return profile_of(self.repository)

    def _matching(self, query: Resolved) -> Matching | None:
        info = self._model.info(self.repository.record)
        if not (info and can_cut(info) and query.embedding is not None) or is_too_plain(query.wanted):
            return None
        is_own = np.array(are_kinds_of(query.wanted))
        names = Names(self._names[is_own], self._names[~is_own])
        return Matching.of(self.repository, info, self._profile, names, query.embedding)

    @cached_property
    def _names(self) -> Array:
        return embed_groups(self.repository, self._model, all_words()[EVERYTHING].groups)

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

    def _resolve_terms(self, resolver: Resolver) -> tuple[list[Term], set[PointId]]:
        """Those of `like` and `unlike`, and the assets that they name."""
        if not (typed := self.request.steering()):
            return [], set()
        if not self.space.geometry.has_directions:
            raise InputError("--like and --unlike add directions, which a hyperbolic space does not have.")
        resolved = resolver.resolve([resolver.term(query) for query, _ in typed])
        terms = [
            term
            for each, (_, weight) in zip(resolved, typed, strict=True)
            for term in self._terms_of(each, weight)
        ]
        return terms, {asset for each in resolved for asset in each.own_assets}

    def _terms_of(self, resolved: Resolved, weight: float) -> list[Term]:
        assert resolved.embedding is not None
        if not weight:
            return []
        if resolved.text is None:
            return [Term(resolved.embedding, is_text=False, weight=weight)]
        unwanted = [Term(each, is_text=True, weight=-weight) for each in resolved.unwanted]
        if unwanted and resolved.wanted == ANYTHING:
            return unwanted
        embed = partial(embed_groups, self.repository, self._model)
        return [text_term(resolved.wanted, resolved.embedding, weight, embed), *unwanted]

    def _steered(self, query: Resolved, terms: list[Term]) -> Array:
        """Without a query, the weightiest picture of `like` takes its place, or else the weightiest text."""
        likes = sorted(
            (term for term in terms if term.weight > 0), key=lambda term: (term.is_text, -term.weight)
        )
        own = [] if query.embedding is None else [Term(query.embedding, query.is_text, 1)]
        for first in (own + likes)[:1]:
            direction = self._steering.direction(first, [term for term in terms if term is not first])
            if np.linalg.norm(direction) > 1e-4:
                return self.space.normalise(direction).astype(np.float32)
        raise InputError("The query, --like and --unlike cancel out. Change a weight.")

    @cached_property
    def _steering(self) -> Steering:
        return Steering(self.space, self._profile.embeddings)


def _why_no_end(query: Resolved, terms: list[Term]) -> str:
    if not query.is_text:
        return "the query is not a text"
    if terms:
        return "the text is steered, or has a negation"
    if is_too_plain(query.wanted):
        return "a plain word for people misses most of them"
    return "that takes a calibrated model, such as siglip2"
