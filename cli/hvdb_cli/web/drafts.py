"""Notions that are being tried. Each is fitted once, and just as saving it would."""

import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import hvdb
from hvdb.errors import InputError
from hvdb_cli.web import schema
from hvdb_cli.web.answers import collected_warnings
from hvdb_cli.web.recent import Recent

_NAME = "your prompts"
_KEPT = 16


class DraftPrompts(NamedTuple):
    prompts: hvdb.Prompts | hvdb.Tree
    warnings: list[str]


class Fitted(NamedTuple):
    notion: hvdb.Notion
    warnings: list[str]


class Drafts:
    def __init__(self, photos: hvdb.Collection) -> None:
        self._photos = photos
        self._fitted = Recent[hvdb.Notion](_KEPT)
        self._lock = threading.Lock()

    def fit(self, draft: schema.Draft) -> Fitted:
        edited = self._photos.notion(draft.edits) if draft.edits else None
        if edited and _is_untouched(draft, edited):  # a name in a tree may hold a separator
            return Fitted(edited.renamed(_NAME), [])
        prompts, warnings = read_draft(draft)
        key = prompts, edited, self._photos.count()  # a notion adapts to the pictures
        if notion := self._fitted.get(key):
            return Fitted(notion, warnings)
        with self._lock:  # typing asks faster than a small machine can fit
            notion = self._fitted.get(key) or self._fitted.put(key, self._fit(prompts, edited))
        return Fitted(notion, warnings)

    def _fit(self, prompts: hvdb.Prompts | hvdb.Tree, edited: hvdb.Notion | None) -> hvdb.Notion:
        if edited:
            return self._photos.edit_notion(edited.name, prompts).renamed(_NAME)
        return self._photos.fit_notion(_NAME, prompts)


def _is_untouched(draft: schema.Draft, notion: hvdb.Notion) -> bool:
    lines = [" > ".join(path) for path in notion.tree] or notion.prompts
    return bool(lines) and (draft.text, draft.tree) == ("\n".join(lines), bool(notion.tree))


def read_draft(draft: schema.Draft) -> DraftPrompts:
    """A new text goes by way of a real file, so that the two are never read differently."""
    if draft.preset:
        return DraftPrompts(hvdb.Prompts.from_preset(draft.preset, draft.subject), [])
    if draft.edits:  # each line is a prompt, even one that a file would hold as a comment or a list's item
        lines = draft.text.splitlines()
        return DraftPrompts(hvdb.Tree.of(lines) if draft.tree else hvdb.Prompts.of(lines), [])
    with tempfile.TemporaryDirectory() as folder, collected_warnings() as warnings:
        file = Path(folder, "Your text")
        file.write_bytes(draft.text.encode(errors="replace"))
        try:
            prompts = hvdb.Tree.from_file(file) if draft.tree else hvdb.Prompts.from_file(file)
        except InputError as error:
            raise InputError(error.cause.replace(str(file), file.name)) from error
    return DraftPrompts(prompts, [warning.replace(str(file), file.name) for warning in warnings])
