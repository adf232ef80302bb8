"""The stages that only a search by text has: its stored words, and the end of its true hits."""

from functools import cached_property

import numpy as np

from hvdb.arrays import Array
from hvdb.filters import Filter
from hvdb.geometry.rerank import SHORTLIST
from hvdb.notions.space import Space
from hvdb.ports import PointId
from hvdb.search.collapse import GROWTH
from hvdb.search.matching import Count, Matching
from hvdb.search.ranking import Ranking
from hvdb.search.stored_words import CANDIDATES, Agreement, StoredWords

_PROBED = 500


class TextSearch:
    """One text, in one space and under one filter. Without a `matching`, the end of its hits is not known."""

    def __init__(
        self, words: StoredWords, matching: Matching | None, space: Space, point: Array, where: Filter
    ) -> None:
        self.matching = matching
        self.wants_shortlist = bool(words.profile.word_counts)
        self._words, self._space, self._point, self._where = words, space, point, where
        self._repository = words.repository
        self._agreements: dict[PointId, Agreement] = {}

    def with_candidates(self, ranking: Ranking, where: Filter) -> Ranking:
        """The pictures' ranking, and the points that only their words bring."""
        shortlist = ranking.ids[:SHORTLIST] if self.wants_shortlist else []
        found = self._words.agreements(shortlist, where)
        self._agreements |= found
        return self._joined(ranking, self._embeddings_of(found.keys() - set(ranking.ids)))

    def fused(self, ranking: Ranking) -> Ranking:
        """Each score rises by its words, and only ever nears the best that there is."""
        rises = np.array([self._agreements.get(id, Agreement(0, False)).rise for id in ranking.ids])
        if not rises.any():
            return ranking
        room = np.maximum(self._space.geometry.best_score - ranking.scores, 1e-9)
        scores = ranking.scores - room * np.expm1(-rises * self._deviation / room)
        order = np.argsort(-scores, kind="stable")
        return ranking.reordered(order, scores[order])

    def all(self) -> Ranking:
        """Every point that matches, by its picture or by having all the words."""
        assert self.matching
        limit = CANDIDATES
        self._agreements = self._words.agreements([], self._where, limit)
        while 2 * len(self._by_words()) > limit:
            limit *= GROWTH
            self._agreements = self._words.agreements([], self._where, limit)
        found = {} if self._is_a_key() else self.matching.all(self._where)
        found |= self._embeddings_of(self._by_words() - found.keys())
        return self._joined(Ranking([], np.empty((0, len(self._point)), np.float32), np.empty(0)), found)

    def matches(self, ranking: Ranking) -> list[bool | None]:
        if not self.matching:
            return [None] * len(ranking)
        passing = self._by_words()
        if not self._is_a_key():
            passing |= self.matching.among(ranking.ids, None if self._space.notions else ranking.points)
        return [id in passing for id in ranking.ids]

    def count(self) -> Count | None:
        if not self.matching:
            return None
        by_words = self._by_words()
        if self._is_a_key():
            return Count(len(set(map(self._repository.asset_of, by_words))), is_estimate=False)
        count = self.matching.count(self._where, by_words)
        return count._replace(is_estimate=count.is_estimate or len(by_words) >= CANDIDATES)

    def _is_a_key(self) -> bool:
        """A model sees something even in a SKU, but no picture matches one."""
        is_code = any(map(str.isdigit, self._words.text))
        return is_code and any(agreement.is_key for agreement in self._agreements.values())

    def _by_words(self) -> set[PointId]:
        return {id for id, agreement in self._agreements.items() if agreement.has_all}

    @cached_property
    def _deviation(self) -> float:
        sample = self._space.embed(self._words.profile.embeddings[:_PROBED])
        return max(float(self._space.scores(self._point, sample).std()), 0.01)

    def _embeddings_of(self, ids: set[PointId]) -> dict[PointId, Array]:
        batches = self._repository.fetch(ids)
        return {id: row for each in batches for id, row in zip(each.ids, each.embeddings, strict=True)}

    def _joined(self, ranking: Ranking, more: dict[PointId, Array]) -> Ranking:
        if not more:
            return ranking
        points = self._space.embed(np.array(list(more.values())))
        ids = [*ranking.ids, *more]
        scores = np.concatenate([ranking.scores, self._space.scores(self._point, points)])
        order = np.lexsort((np.array(list(map(str, ids))), -scores))
        return Ranking(ids, np.concatenate([ranking.points, points]), scores).take(order)
