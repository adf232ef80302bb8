"""Grouping, cutting, sorting and paging hits. What needs more of them asks for a longer list."""

from typing import Protocol

from hvdb.filters import Filter
from hvdb.geometry.rerank import SHORTLIST
from hvdb.progress import log
from hvdb.schema.hit import Hit
from hvdb.search.collapse import GROWTH
from hvdb.search.groups import Groups
from hvdb.search.plan import SearchPlan, Target
from hvdb.search.request import MAX_K

_FIRST_ROUND = 2 * SHORTLIST  # of a search that widens: the same for every page, and past the shortlist


class BestHits(Protocol):
    def __call__(
        self, targets: list[Target], where: Filter, count: int, *, by_cosine: bool = False
    ) -> list[list[Hit]]:
        """Each target's best `count` hits. `by_cosine` leaves out the re-ranking."""


def arrange(plan: SearchPlan, targets: list[Target], best: BestHits) -> list[list[Hit]]:
    """For targets with one filter, the hits up to the end of the page."""
    where = targets[0].where or ()
    one_more = plan.request.min_score is not None  # to see whether `k` cuts the passing ones short
    wanted = MAX_K if plan.sorts_all_that_pass else plan.request.offset + plan.request.k + one_more
    if grouping := plan.grouping:
        return [_best_of_groups(plan, target, where, best, Groups(grouping), wanted) for target in targets]
    if plan.sorts_all_that_pass:
        return [_all_that_pass(plan, target, where, best) for target in targets]
    return best(targets, where, wanted)


def best_of_each_group(plan: SearchPlan, hits: list[Hit]) -> list[Hit]:
    if not plan.grouping:
        return hits
    groups = Groups(plan.grouping)
    groups.add(hits)
    return groups.best


def page(plan: SearchPlan, hits: list[Hit]) -> list[Hit]:
    request, passing = plan.request, [hit for hit in hits if hit.score >= plan.min_score]
    if request.all:
        return (plan.sort.of_hits(passing) if plan.sort else passing)[request.offset :]
    shown = slice(request.offset, request.offset + request.k)
    if request.min_score is not None and passing[shown.stop :]:
        log.warning("More hits pass the least score than the %d that were asked for.", request.k)
    if not plan.sort:
        return passing[shown]
    if not plan.sorts_all_that_pass:
        return plan.sort.of_hits(passing[shown])
    if len(passing) >= MAX_K:
        log.warning("Only the best %s hits are sorted. Raise the least score.", f"{MAX_K:,}")
    return plan.sort.of_hits(passing[:MAX_K])[shown]


def _all_that_pass(plan: SearchPlan, target: Target, where: Filter, best: BestHits) -> list[Hit]:
    count = _FIRST_ROUND
    while _goes_on(plan, hits := best([target], where, count)[0], count) and count < MAX_K:
        count = min(GROWTH * count, MAX_K)
    return hits


def _best_of_groups(
    plan: SearchPlan, target: Target, where: Filter, best: BestHits, groups: Groups, wanted: int
) -> list[Hit]:
    """After the first round the store leaves out the groups that are taken, so rare ones turn up."""
    count = _FIRST_ROUND
    (hits,) = best([target], where, count)
    groups.add(hits)
    if len(groups.best) >= wanted or not _goes_on(plan, hits, count):
        return groups.best
    # Past its shortlist, re-ranking keeps the order of the cosines and lowers them all alike.
    lowering = best([target], where, count, by_cosine=True)[0][-1].score - hits[-1].score
    while True:
        found_before = len(groups.best)
        (hits,) = best([target], [*where, *groups.others()], count, by_cosine=True)
        hits = [hit.scored(hit.score - lowering, hit.prompt) for hit in hits]
        groups.add(hits)
        if len(groups.best) >= wanted or not _goes_on(plan, hits, count):
            return groups.best
        if len(groups.best) == found_before:
            if count == MAX_K:
                log.warning("The search for more groups stopped after %s hits.", f"{MAX_K:,}")
                return groups.best
            count = min(GROWTH * count, MAX_K)


def _goes_on(plan: SearchPlan, hits: list[Hit], count: int) -> bool:
    """Whether there may be more that pass, after the `count` that were asked for."""
    return len(hits) == count and hits[-1].score >= plan.min_score
