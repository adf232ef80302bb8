"""Recognising files by their content, so that a moved or copied one is not embedded again."""

import threading
from collections import defaultdict
from dataclasses import dataclass

from hvdb.arrays import Array
from hvdb.filters import OneOf
from hvdb.ports import Payload, PointId, Points, Store
from hvdb.schema.payload import HASH, OWN, own_fields
from hvdb.sources.folders import is_gone, why_unplugged

# A move writes the new point and then deletes the old one. In between, this field of the new point holds
# the old id, so that the next run can finish a move that was cut short.
REPLACES = "replaces"
FACTS = ("width", "height", "taken", "camera", "sketch")  # what follows from the content alone
_MANY_COPIES = 16


@dataclass(frozen=True)
class Content:
    vector: Array
    facts: Payload
    left_behind: list[Payload]  # points with this content whose files are gone


class KnownContents:
    def __init__(self, store: Store, vector: str) -> None:
        self._store, self._vector = store, vector
        # A placeholder picture can have thousands of copies, and listing them for each would be quadratic.
        self._much_copied: dict[str, Content] = {}
        self._claimed: set[str] = set()
        self._lock = threading.Lock()

    def find(self, hashes: set[str]) -> dict[str, Content]:
        found = {each: self._much_copied[each] for each in hashes if each in self._much_copied}
        if not (wanted := sorted(hashes.difference(found))):
            return found
        copies: dict[str, dict[PointId, Payload]] = defaultdict(dict)
        for points in self._store.scroll([OneOf(HASH, wanted)]):
            for id, payload in zip(points.ids, points.payloads, strict=True):
                copies[payload[OWN]["hash"]][id] = payload
        if not copies:
            return found
        firsts = self._store.retrieve([next(iter(same)) for same in copies.values()], vectors=[self._vector])
        for payload, vector in zip(firsts.payloads, firsts.vectors.get(self._vector, ()), strict=True):
            own = own_fields(payload)
            same = list(copies[own["hash"]].values())
            facts = {name: own.get(name) for name in FACTS}
            found[own["hash"]] = Content(vector, facts, [each for each in same if _has_left(each)])
            if len(same) >= _MANY_COPIES:
                self._much_copied[own["hash"]] = found[own["hash"]]
        return found

    def claim(self, content: Content) -> list[Payload]:
        """The points of one vanished file with this content. Each is handed out once."""
        with self._lock:
            while content.left_behind:
                path = content.left_behind[-1][OWN]["path"]
                if path not in self._claimed:
                    self._claimed.add(path)
                    return [each for each in content.left_behind if each[OWN]["path"] == path]
                content.left_behind.pop()
        return []


def finish_moves(store: Store, points: Points) -> None:
    moved = {
        id: payload
        for id, payload in zip(points.ids, points.payloads, strict=True)
        if REPLACES in payload[OWN]
    }
    if not moved:
        return
    new_path = {payload[OWN].pop(REPLACES): payload[OWN]["path"] for payload in moved.values()}
    old = store.retrieve(list(new_path))
    store.delete(
        [
            id
            for id, each in zip(old.ids, old.payloads, strict=True)
            if each[OWN]["path"] == new_path[id] or _has_left(each)
        ]
    )
    store.set_payloads(list(moved), list(moved.values()))


def _has_left(payload: Payload) -> bool:
    """A file on an unplugged drive has not moved, even if its twin turns up elsewhere."""
    own = own_fields(payload)
    return "root" in own and is_gone(own["path"]) and not why_unplugged(own["root"])
