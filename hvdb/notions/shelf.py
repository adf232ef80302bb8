"""The notions stored with a collection."""

import re

from hvdb.errors import InputError, NotFoundError, suggest
from hvdb.notions.notion import Notion
from hvdb.ports import Store

_PREFIX = "notion."


def check_name(name: str) -> str:
    """A name is part of a file's name, and of NAME:WEIGHT."""
    if not (
        name.isprintable() and re.fullmatch(r'\w[^<>:"/\\|?*]*(?<![ .])', name) and len(name.encode()) <= 100
    ):
        raise InputError(
            f"{name[:60]!r} cannot name a notion. Start with a letter or digit, keep to 100 bytes, "
            'and leave out < > : " / \\ | ? *'
        )
    return name


class Shelf:
    """Each call sees other processes' changes, and parses only the notions that changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._parsed: dict[str, tuple[str, Notion]] = {}

    def names(self) -> list[str]:
        return sorted(self._stamps())

    def all(self) -> list[Notion]:
        notions = (self._read(name, stamp) for name, stamp in sorted(self._stamps().items()))
        return [notion for notion in notions if notion]

    def find(self, name: str) -> Notion | None:
        stamp = self._stamps().get(name)
        return self._read(name, stamp) if stamp else None

    def get(self, name: str) -> Notion:
        if notion := self.find(name):
            return notion
        raise self._unknown(name)

    def put(self, notion: Notion, *, replace: bool = True) -> bool:
        return self._store.write_document(
            _PREFIX + check_name(notion.name), notion.to_bytes(), replace=replace
        )

    def remove(self, name: str) -> None:
        """Without reading it, so that a damaged one can go."""
        if name not in self._stamps():
            raise self._unknown(name)
        self._store.delete_document(_PREFIX + name)

    def _unknown(self, name: str) -> NotFoundError:
        names = self.names()
        hint = f" The notions are: {', '.join(names)}." if names else " Make one with `hvdb notion create`."
        return NotFoundError(f"There is no notion {name!r}.{suggest(name, names) or hint}")

    def _stamps(self) -> dict[str, str]:
        documents = self._store.documents().items()
        return {name.removeprefix(_PREFIX): stamp for name, stamp in documents if name.startswith(_PREFIX)}

    def _read(self, name: str, stamp: str) -> Notion | None:
        known = self._parsed.get(name)
        if not known or known[0] != stamp:
            if (data := self._store.read_document(_PREFIX + name)) is None:
                return None
            known = self._parsed[name] = stamp, Notion.from_bytes(data, f"The notion {name!r}")
        return known[1]
