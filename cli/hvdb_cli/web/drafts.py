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


class Drafts:
    def __init__(self, photos: hvdb.Collection) -> None:
        self._photos = photos
        self._fitted = Recent[hvdb.Notion](_KEPT)
        self._lock = threading.Lock()

    def fit(self, prompts: hvdb.Prompts | hvdb.Tree) -> hvdb.Notion:
        key = prompts, self._photos.count()  # a notion adapts to the pictures
        if notion := self._fitted.get(key):
            return notion
        with self._lock:  # typing asks faster than a small machine can fit
            return self._fitted.get(key) or self._fitted.put(key, self._photos.fit_notion(_NAME, prompts))


def read_draft(draft: schema.Draft) -> DraftPrompts:
    """Its text goes by way of a real file, so that the two are never read differently."""
    if draft.preset:
        return DraftPrompts(hvdb.Prompts.from_preset(draft.preset, draft.subject), [])
    with tempfile.TemporaryDirectory() as folder, collected_warnings() as warnings:
        file = Path(folder, "Your text")
        file.write_bytes(draft.text.encode(errors="replace"))
        try:
            prompts = hvdb.Tree.from_file(file) if draft.tree else hvdb.Prompts.from_file(file)
        except InputError as error:
            raise InputError(error.cause.replace(str(file), file.name)) from error
    return DraftPrompts(prompts, [warning.replace(str(file), file.name) for warning in warnings])
