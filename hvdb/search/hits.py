"""From rankings to hits: a query's own copies first, each with its row, and ties in the order of the keys."""

from dataclasses import replace

import numpy as np

from hvdb.filters import Filter
from hvdb.ports import PointId
from hvdb.schema.hit import Hit
from hvdb.search.collapse import best_parts
from hvdb.search.fields import key_order
from hvdb.search.plan import SearchPlan, Target
from hvdb.search.ranking import Ranking
from hvdb.storage.base import is_same_file


def to_hits(
    plan: SearchPlan, targets: list[Target], where: Filter, rankings: list[Ranking], count: int
) -> list[list[Hit]]:
    repository = plan.repository
    hashes = {target.hash for target in targets if target.hash}
    copies = repository.find_copies(hashes, where) if hashes else {}
    pages = []
    for target, ranking in zip(targets, rankings, strict=True):
        twins = _twins(plan, target, copies.get(target.hash or "", []))
        others = best_parts(repository, ranking, set(map(repository.asset_of, twins.ids)))
        pages.append((twins, others.top_with_ties(count + 1)))
    stored = repository.hits({id for page in pages for ranking in page for id in ranking.ids})
    return [
        [hit for ranking in page for hit in _described(plan, target, ranking, stored)][:count]
        for target, page in zip(targets, pages, strict=True)
    ]


def _twins(plan: SearchPlan, target: Target, ids: list[PointId]) -> Ranking:
    """Byte-identical files, which come first even where a notion ties them with others."""
    points = np.broadcast_to(target.point, (len(ids), len(target.point)))
    twins = Ranking(ids, points, np.full(len(ids), plan.space.geometry.best_score))
    return best_parts(plan.repository, twins, target.left_out)


def _described(plan: SearchPlan, target: Target, ranking: Ranking, stored: dict[PointId, Hit]) -> list[Hit]:
    """A point that was deleted since the search is left out."""
    scores = np.minimum(ranking.scores, plan.space.geometry.best_score).tolist()
    matches = target.text.matches(ranking) if target.text else [None] * len(ranking)
    rows = zip(ranking.ids, scores, plan.space.nearest_prompts(ranking.points), matches, strict=True)
    hits = [
        replace(stored[id], score=score, prompt=prompt, match=match)
        for id, score, prompt, match in rows
        if id in stored
    ]
    if not plan.repository.is_sole_writer:
        hits = [hit for hit in hits if not is_same_file(target.path, hit.path)]
    return sorted(hits, key=lambda hit: (-hit.score, key_order(hit.id)))
