"""Removing entries. An unplugged drive must never empty the index."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from hvdb.arrays import batched
from hvdb.errors import InputError, NotFoundError
from hvdb.files import StrPath, absolute
from hvdb.filters import AnyOf, Filter, OneOf
from hvdb.ports import PointId, Store
from hvdb.schema.payload import FOLDERS, PATH, own_fields, point_id
from hvdb.sources.folders import is_gone, why_unplugged
from hvdb.text import storable

Confirm = bool | Callable[[str], bool]


def under(path: str) -> Filter:
    return [AnyOf([OneOf(PATH, [storable(path)]), OneOf(FOLDERS, [storable(path)])])]


class Pruning:
    """Begun before an ingest, to see the roots as they were, and run after it, when moves are known."""

    def __init__(
        self, store: Store, roots: Sequence[str], in_share: Callable[[str], bool], confirm: Confirm
    ) -> None:
        self._store, self._in_share, self._confirm = store, in_share, confirm
        self._why_unplugged = cache(why_unplugged)
        self._doubts: set[str] = set()
        self._entries = {root: self._paths_under(root) for root in roots}
        for root, entries in self._entries.items():
            if entries:
                self._require_plugged(root)

    def run(self) -> int:
        doomed: set[PointId] = set()
        for root, entries in self._entries.items():
            gone = [id for id, path in entries.items() if is_gone(path)]
            still_stored = 0
            for batch in batched(gone, 512):
                points = self._store.retrieve(batch)
                for id, own in zip(points.ids, map(own_fields, points.payloads), strict=True):
                    if own["path"] == entries[id]:  # a point with an id keeps it when its file moves
                        self._require_plugged(own.get("root", root))
                        doomed.add(id)
                        still_stored += 1
            if 2 * still_stored > len(entries) and not self._why_unplugged(root):
                self._require(f"{still_stored:,} of the {len(entries):,} entries under {root} would go")
        for batch in batched(doomed, 512):
            self._store.delete(batch)
        return len(doomed)

    def _paths_under(self, root: str) -> dict[PointId, str]:
        paths = (
            (id, own_fields(payload)["path"])
            for points in self._store.scroll(under(root), batch=2048)
            for id, payload in zip(points.ids, points.payloads, strict=True)
        )
        return {id: path for id, path in paths if self._in_share(path)}

    def _require_plugged(self, root: str) -> None:
        if reason := self._why_unplugged(root):
            self._require(f"{root} is {reason}, as on an unplugged drive")

    def _require(self, doubt: str) -> None:
        if doubt not in self._doubts and not (
            self._confirm(doubt) if callable(self._confirm) else self._confirm
        ):
            raise InputError(f"Nothing was pruned: {doubt}. If the files are really gone, add --yes.")
        self._doubts.add(doubt)


def remove(store: Store, targets: Iterable[StrPath]) -> int:
    """Each target is a key, a file or a folder. Nothing is removed unless every one is found."""
    doomed: set[PointId] = set()
    for target in map(os.fsdecode, targets):
        ids = store.retrieve([point_id(target)], payload=False).ids
        if target and not ids:  # an empty argument would stand for the current folder
            ids = [id for points in store.scroll(under(absolute(target)), payload=False) for id in points.ids]
        if not ids:
            raise NotFoundError(f"No entry has the key or path {target!r}. Nothing was removed.")
        doomed.update(ids)
    for batch in batched(doomed, 512):
        store.delete(batch)
    return len(doomed)
