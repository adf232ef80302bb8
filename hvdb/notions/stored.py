"""The notions stored with a collection."""

import os
import re
from collections.abc import Sequence
from functools import partial

from hvdb.errors import InputError, NotFoundError, Remedy, suggest
from hvdb.notions.notion import Notion
from hvdb.notions.vocabulary.words import LIST_THE_WORDS
from hvdb.storage.base import Repository

_PREFIX = "notion."
_NAME = re.compile(r'\w[^<>:"/\\|?*]*(?<![ .])')


def check_name(name: str) -> str:
    """A name is part of a file's name, and of NAME:WEIGHT."""
    if not (name.isprintable() and _NAME.fullmatch(name) and len(name.encode()) <= 100):
        raise InputError(
            f"{name[:60]!r} cannot name a notion. Start with a letter or digit, keep to 100 bytes, "
            'and leave out < > : " / \\ | ? *'
        )
    return name


class StoredNotions:
    """Each call sees other processes' changes. A notion is the same object until it is written again."""

    def __init__(self, repository: Repository) -> None:
        self._store = repository.store
        self._documents = repository.documents

    def names(self) -> list[str]:
        return [document.removeprefix(_PREFIX) for document in self.stamps()]

    def document_of(self, name: str) -> str:
        return _PREFIX + name

    def stamps(self) -> dict[str, str]:
        """Changes whenever a notion is written or deleted."""
        return self._documents.stamps(_PREFIX)

    def all(self) -> list[Notion]:
        notions = (self._read(document, stamp) for document, stamp in self.stamps().items())
        return [notion for notion in notions if notion]

    def find(self, name: str) -> Notion | None:
        stamp = self.stamps().get(_PREFIX + name)
        return self._read(_PREFIX + name, stamp) if stamp else None

    def get(self, name: str) -> Notion:
        if notion := self.find(name):
            return notion
        raise self.unknown(name)

    def put(self, notion: Notion, *, replace: bool = True) -> bool:
        """False if the name is taken and `replace` is off."""
        document = _PREFIX + check_name(notion.name)
        return self._store.write_document(document, notion.to_bytes(), replace=replace)

    def remove(self, name: str) -> None:
        """Without reading it, so that a damaged one can go."""
        if name not in self.names():
            raise self.unknown(name)
        self._store.delete_document(_PREFIX + name)

    def unknown(self, name: str, words: Sequence[str] = ()) -> NotFoundError:
        """`words` are those of the vocabulary, where one would have done."""
        cause, names = f"There is no notion {name!r}.", self.names()
        if os.path.isfile(file := f"{name}.notion"):
            return NotFoundError(f"{cause} To use the file {file}, give its whole name.")
        cause += suggest(name, [*words, *names]) or (
            f" The notions are: {', '.join(names)}." if names else ""
        )
        make = Remedy("Make one from prompts with {}.", "`hvdb notion create`", "create_notion()")
        return NotFoundError(cause, make, *([LIST_THE_WORDS] if words else []))

    def _read(self, document: str, stamp: str) -> Notion | None:
        origin = f"The notion {document.removeprefix(_PREFIX)!r}"
        return self._documents.read(document, stamp, partial(Notion.from_bytes, origin=origin))
