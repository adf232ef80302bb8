"""Look-alikes together with copies. A rough copy may have too low a cosine to count as a look-alike."""

from more_itertools import map_reduce, unique_everseen

from hvdb import DuplicateGroup, Hit


def with_copies(look_alikes: list[DuplicateGroup], copies: list[DuplicateGroup]) -> list[DuplicateGroup]:
    """Groups that share a file become one. The largest comes first."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = [*copies, *look_alikes]
    files = DisjointSet(_file(hit) for group in groups for hit in group.members)
    for group in groups:
        for hit in group.members:
            files.merge(_file(group.members[0]), _file(hit))
    overlapping = map_reduce(groups, lambda group: files[_file(group.members[0])])
    return sorted(map(_joined, overlapping.values()), key=lambda group: -len(group.members))


def _joined(groups: list[DuplicateGroup]) -> DuplicateGroup:
    """A group that has them all keeps its verdicts."""
    members = list(unique_everseen((hit for group in groups for hit in group.members), _file))
    whole = next((group for group in groups if len(group.members) == len(members)), None)
    return whole or DuplicateGroup(exact=False, members=sorted(members, key=_pixels, reverse=True))


def _file(hit: Hit) -> tuple[str | int, int]:
    return hit.id, hit.payload.get("_hvdb", {}).get("part", 0)


def _pixels(hit: Hit) -> int:
    own = hit.payload.get("_hvdb", {})
    return int(own.get("width", 0) * own.get("height", 0))
