"""Which assets truly match a text, and how many."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.filters import Filter
from hvdb.ports import ModelInfo, PointId
from hvdb.search.cut import Cut, Names, find_cut
from hvdb.search.profile import Profile
from hvdb.storage.base import Repository

_BEST = 100
_COUNTED = 300
_MOST_FROM_THE_GRAPH = 20_000
_MARGIN = 1.25


class Count(NamedTuple):
    assets: int
    is_estimate: bool


@dataclass(frozen=True)
class Matching:
    repository: Repository
    profile: Profile
    cut: Cut

    @classmethod
    def of(
        cls, repository: Repository, model: ModelInfo, profile: Profile, names: Names, text: Array
    ) -> "Matching":
        """No filter applies here: the best of a year's photos is no dog if that year had none."""
        _, best = _nearest(repository, text, _BEST, ())
        return cls(repository, profile, find_cut(model, text, best, names, profile))

    def among(self, ids: list[PointId], embeddings: Array | None) -> set[PointId]:
        if embeddings is not None:
            return set(self._passing(ids, embeddings))
        return {id for each in self.repository.fetch(ids) for id in self._passing(each.ids, each.embeddings)}

    def count(self, where: Filter, by_words: set[PointId]) -> Count:
        """Exact if the end is among the first few hundred. Otherwise it is scaled up from a sample."""
        found = {} if self.cut.threshold == np.inf else self._best(where, _COUNTED)
        assets = len(set(map(self.repository.asset_of, {*found, *by_words})))
        if len(found) < _COUNTED:
            return Count(assets, is_estimate=False)
        sample = self.repository.sample(_COUNTED, where).embeddings if where else self.profile.embeddings
        share = float(self.cut.passes(sample).mean()) if len(sample) else 0
        total = self.repository.store.estimate_count([*where, *self.repository.first_parts()])
        return Count(max(assets, round(share * total)), is_estimate=len(sample) < total)

    def all(self, where: Filter) -> dict[PointId, Array]:
        """The points that match, with their embeddings."""
        if self.cut.threshold == np.inf:
            return {}
        # One margin is for the count, which may be low, and one is for the end.
        limit = _COUNTED + int(_MARGIN**2 * self.count(where, set()).assets)
        while limit <= _MOST_FROM_THE_GRAPH:
            if _MARGIN * len(found := self._best(where, limit)) < limit:
                return found
            limit *= 2
        batches = self.repository.stream(where)
        return {id: row for each in batches for id, row in self._passing(each.ids, each.embeddings).items()}

    def _best(self, where: Filter, limit: int) -> dict[PointId, Array]:
        return self._passing(*_nearest(self.repository, unit(self.cut.direction), limit, where))

    def _passing(self, ids: list[PointId], embeddings: Array) -> dict[PointId, Array]:
        return {ids[row]: embeddings[row] for row in np.flatnonzero(self.cut.passes(embeddings))}


def _nearest(repository: Repository, query: Array, limit: int, where: Filter) -> tuple[list[PointId], Array]:
    vector = repository.record.vector
    (points,) = repository.store.search(vector, query[None].astype(np.float32), limit, where)
    return points.ids, unit(points.vectors[vector].reshape(-1, len(query)))
