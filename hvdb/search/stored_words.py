"""Raising the assets whose own words are the text's: a brand, a name, a keyword, a place, or a key."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hvdb.filters import AnyOf, Filter, OneOf
from hvdb.folding import stems
from hvdb.ports import Payload, PointId
from hvdb.schema.payload import WORDS
from hvdb.schema.words import cells_of, words_in
from hvdb.search.profile import Profile
from hvdb.storage.base import Repository

CANDIDATES = 200
_RISE = 3.0  # in deviations of the text's scores, for an asset that has nearly all the words
_ALL_WORDS_RISE = 5.0
_WHOLE_CELL_RISE = 8.0
_KEY_RISE = 100.0
_GRAMMAR = frozenset(stems("a an the of in on at with and or for to by from is are photo picture"))


class Agreement(NamedTuple):
    rise: float
    has_all: bool

    @property
    def is_key(self) -> bool:
        return self.rise == _KEY_RISE


@dataclass(frozen=True)
class StoredWords:
    """One text against a collection's words. `wanted` is the text without what it negates."""

    repository: Repository
    profile: Profile
    text: str
    wanted: str

    def agreements(
        self, shortlist: Sequence[PointId], where: Filter, limit: int = CANDIDATES
    ) -> dict[PointId, Agreement]:
        """For the points that have some of the words, among the shortlist and the store's best by words."""
        weights, store = self._weights(), self.repository.store
        found = store.best_by_words(WORDS, " ".join(weights), where, limit) if weights else []
        candidates = {*(self._with_the_whole_text(where, limit) if found is None else found)}
        if found != []:
            candidates.update(shortlist)
        points = store.retrieve(list(candidates))
        agreements = {
            id: agreement
            for id, payload in zip(points.ids, points.payloads, strict=True)
            if (agreement := self._agreement(payload, weights)).rise
        }
        return agreements | dict.fromkeys(self._with_the_key(where), Agreement(_KEY_RISE, True))

    def _weights(self) -> dict[str, float]:
        """A word counts the more, the fewer assets have it."""
        sampled, counts = len(self.profile.embeddings), self.profile.word_counts
        words = [word for word in stems(self.wanted) if word not in _GRAMMAR]
        return {word: math.log((sampled + 2) / (counts.get(word, 0) + 1)) for word in words}

    def _agreement(self, payload: Payload, weights: dict[str, float]) -> Agreement:
        cells = cells_of(self.repository.searched_fields(payload))
        shared = weights.keys() & words_in(cells)
        if not shared:
            return Agreement(0, False)
        if len(shared) == len(weights):
            return Agreement(_WHOLE_CELL_RISE if stems(self.text) in cells else _ALL_WORDS_RISE, True)
        # A cell that the text names whole, such as a brand, is meant. A stray word of one may be chance.
        named = {word for cell in cells if set(cell) - _GRAMMAR <= shared for word in cell}
        return Agreement(_RISE * max(_share(named, weights), _share(shared, weights) ** 2), False)

    def _with_the_whole_text(self, where: Filter, limit: int) -> list[PointId]:
        """Where the store has no text search, its keyword indexes still find a whole name."""
        store = self.repository.store
        indexed = [path for path in self.profile.text_fields if store.index_of(path) == "keyword"]
        if not indexed:
            return []
        has_it = AnyOf([OneOf(path, [self.text.strip()]) for path in indexed])
        points = next(store.scroll([*where, has_it], payload=False, batch=limit), None)
        return points.ids if points else []

    def _with_the_key(self, where: Filter) -> list[PointId]:
        store, ids = self.repository.store, self.repository.stored_ids(self.text.strip())
        firsts = (next(store.scroll(where, payload=False, batch=1, start=id), None) for id in ids)
        return [id for id, first in zip(ids, firsts, strict=True) if first and first.ids[0] == id]


def _share(words: set[str], weights: dict[str, float]) -> float:
    return sum(weight for word, weight in weights.items() if word in words) / sum(weights.values())
