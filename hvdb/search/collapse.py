"""From points to assets: each is given once, by its best part."""

from collections.abc import Sequence, Set

import numpy as np

from hvdb.arrays import Array
from hvdb.notions.space import Space
from hvdb.ports import PointId
from hvdb.search.ranking import Ranking
from hvdb.search.retrieve import MAX_CANDIDATES, Retriever
from hvdb.storage.base import Repository

GROWTH = 4


def best_parts(repository: Repository, ranking: Ranking, left_out: Set[PointId]) -> Ranking:
    first_rows: dict[PointId, int] = {}
    for row, id in enumerate(ranking.ids):
        first_rows.setdefault(repository.asset_of(id), row)
    return ranking.take([row for asset, row in first_rows.items() if asset not in left_out])


def nearest_assets(
    retriever: Retriever, queries: Array, count: int, left_out: Sequence[Set[PointId]]
) -> list[Ranking]:
    """For each query, `count` assets and all that tie with the last, so that every page cuts one order."""
    rankings: dict[int, Ranking] = {}
    unsettled = list(range(len(queries)))
    depth = count + 1 + max(map(len, left_out))  # one more shows whether a tie goes on
    while unsettled:
        found = retriever.nearest(queries[unsettled], depth)
        too_short = []
        for number, points in zip(unsettled, found, strict=True):
            points = _rescored(retriever.space, queries[number], points)
            assets = best_parts(retriever.repository, points, left_out[number])
            rankings[number] = assets.top_with_ties(count)
            has_more = len(points) == depth and depth < MAX_CANDIDATES
            may_tie_on = len(rankings[number]) == len(assets)
            if has_more and (len(assets) < count or may_tie_on):
                too_short.append(number)
        unsettled, depth = too_short, min(GROWTH * depth, MAX_CANDIDATES)
    return [rankings[number] for number in range(len(queries))]


def _rescored(space: Space, query: Array, ranking: Ranking) -> Ranking:
    """A product in float32 rounds a row by its position, which would part ties anew for every page."""
    if not ranking:
        return ranking
    scores = space.scores(query.astype(np.float64), ranking.points.astype(np.float64))
    scores = np.minimum(scores, space.geometry.best_score).astype(np.float32)
    order = np.lexsort((np.array(list(map(str, ranking.ids))), -scores))
    return Ranking(ranking.ids, ranking.points, scores).take(order)
