"""Notions that are being tried. One is fitted once, and by the very recipe that saves it."""

import tempfile
import threading
from pathlib import Path
from typing import Literal, NamedTuple

import hvdb
from hvdb.errors import InputError
from hvdb_cli.web import schema
from hvdb_cli.web.answers import collected_warnings
from hvdb_cli.web.recent import Recent

_NAME = "your prompts"
_KEPT = 16


class Recipe(NamedTuple):
    prompts: hvdb.Prompts | hvdb.Tree
    method: Literal["balanced"] | None
    warnings: list[str]

    @classmethod
    def of(cls, draft: schema.Draft) -> "Recipe":
        if draft.preset:
            return cls(hvdb.Prompts.from_preset(draft.preset, draft.subject), None, [])
        prompts, warnings = _read_as_a_file(draft)
        # Between two prompts, the older collections' method scores every neighbour 1.00.
        is_a_pair = isinstance(prompts, hvdb.Prompts) and len(prompts.groups) == 2
        return cls(prompts, "balanced" if is_a_pair else None, warnings)


class Drafts:
    def __init__(self, photos: hvdb.Collection) -> None:
        self._photos = photos
        self._fitted = Recent[hvdb.Notion](_KEPT)
        self._lock = threading.Lock()

    def fit(self, recipe: Recipe) -> hvdb.Notion:
        key = recipe.prompts, self._photos.count()  # a notion adapts to the pictures
        if notion := self._fitted.get(key):
            return notion
        with self._lock:  # typing asks faster than a small machine can fit
            return self._fitted.get(key) or self._fitted.put(
                key, self._photos.fit_notion(_NAME, recipe.prompts, method=recipe.method)
            )


def _read_as_a_file(draft: schema.Draft) -> tuple[hvdb.Prompts | hvdb.Tree, list[str]]:
    """By way of a real one, so that the two are never read differently."""
    with tempfile.TemporaryDirectory() as folder, collected_warnings() as warnings:
        file = Path(folder, "Your text")
        file.write_bytes(draft.text.encode(errors="replace"))
        try:
            prompts = hvdb.Tree.from_file(file) if draft.tree else hvdb.Prompts.from_file(file)
        except InputError as error:
            raise InputError(error.cause.replace(str(file), file.name)) from error
    return prompts, [warning.replace(str(file), file.name) for warning in warnings]
