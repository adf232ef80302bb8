"""Points in the order of their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hvdb.arrays import Array
from hvdb.ports import PointId


@dataclass(frozen=True)
class Ranking:
    """Best first."""

    ids: list[PointId]
    points: Array
    scores: Array

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Sequence[int] | Array) -> "Ranking":
        rows = np.asarray(rows, int)
        return Ranking([self.ids[row] for row in rows], self.points[rows], self.scores[rows])

    def reordered(self, order: Array, scores: Array) -> "Ranking":
        return replace(self.take(order), scores=scores)

    def top(self, count: int) -> "Ranking":
        return Ranking(self.ids[:count], self.points[:count], self.scores[:count])

    def top_with_ties(self, count: int) -> "Ranking":
        if len(self) <= count:
            return self
        return self.top(int(np.count_nonzero(self.scores >= self.scores[count - 1])))
