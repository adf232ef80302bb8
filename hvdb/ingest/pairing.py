"""Where each of several vanished pictures went, among the files that now have its content."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping

from more_itertools import map_reduce

from hvdb.ingest.places import Place


def find_destinations(departed: Iterable[Place], hash_by_path: Mapping[str, str | None]) -> dict[Place, str]:
    """Each path takes one place at most. Of identical files, those with most path in common pair up."""
    paths_by_hash = map_reduce(hash_by_path, hash_by_path.__getitem__)
    destinations: dict[Place, str] = {}
    for hash, places in map_reduce(departed, lambda place: place.hash).items():
        destinations |= _pair_up(places, paths_by_hash.get(hash, []))
    return destinations


def _pair_up(places: list[Place], paths: list[str]) -> dict[Place, str]:
    """Rounds of ever shorter beginnings and endings in common, so that the time is linear in the files."""
    if len(places) == 1 == len(paths):
        return {places[0]: paths[0]}
    old = {place: str(place.path).split(os.sep) for place in sorted(places, key=_in_order)}
    new = {path: path.split(os.sep) for path in sorted(paths)}
    pairs: dict[Place, str] = {}
    most = min(max(map(len, each.values()), default=0) for each in (old, new))
    for in_common in range(most, -1, -1):
        for at_the_end in range(in_common, -1, -1):  # a file's name counts before its folder's
            candidates: dict[tuple[str, ...] | None, deque[str]] = defaultdict(deque)
            for path, names in new.items():
                candidates[_ends(names, in_common, at_the_end)].append(path)
            for place, names in list(old.items()):
                ends = _ends(names, in_common, at_the_end)
                if ends is not None and candidates[ends]:
                    pairs[place] = candidates[ends].popleft()
                    del old[place], new[pairs[place]]
            if not (old and new):
                return pairs
    return pairs


def _ends(names: list[str], count: int, at_the_end: int) -> tuple[str, ...] | None:
    """So many names of a path, some from its end and the rest from its beginning."""
    if count > len(names):
        return None
    return (*names[: count - at_the_end], *names[len(names) - at_the_end :])


def _in_order(place: Place) -> tuple[str, bool]:
    return str(place.path), place.displaced
