"""What a stored text answers to: a path to its file's name, say, and "sale, new" to each of its items."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from hvdb.filters import FieldPath
from hvdb.schema.payload import FOLDERS, ITS_FOLDERS, ITS_NAME, OWN
from hvdb.storage.base import Repository
from hvdb.storage.columns import stored_forms

Reading = Callable[[str], Iterable[str]]

_SEPARATOR = re.compile(r"[/\\]")
_CELLS_THAT_TELL = 1_000


def stored_path(path: FieldPath) -> FieldPath:
    """The field that holds the values, which for a file's name is its path."""
    return path[:-1] if path[-1] in (ITS_NAME, ITS_FOLDERS) else path


def reading_of(repository: Repository, path: FieldPath, test: str, values: Sequence[str]) -> Reading:
    """How to read the `values` that are stored for a field, for the test "=" or "~"."""
    if path[-1] == ITS_NAME:
        return _name_and_stem if test == "=" else lambda value: (file_name(value),)
    if path[-1] == ITS_FOLDERS:
        attachment = repository.record.attachment
        return partial(_folders_above, (attachment and attachment.image_root) or "")
    if path == FOLDERS and test == "=":
        return _with_endings
    from hvdb.catalogue.lists import holds_lists, items_of, split_list  # every search imports this module

    # A column whose form is on record was cut into lists when stored. In any other, a list may be one text.
    is_uncut = path[0] != OWN and path[0] not in stored_forms(repository.store)
    if is_uncut and test == "=" and holds_lists(path[-1].lower(), values[:_CELLS_THAT_TELL]):
        return lambda value: (value, *map(str, items_of(split_list(value))))
    return lambda value: (value,)


def file_name(path: str) -> str:
    """The end of a path or a URL, which may come from another system."""
    if "://" in path:
        path = path.partition("?")[0]
    return path.rpartition("/")[2].rpartition("\\")[2]


def _name_and_stem(path: str) -> tuple[str, str]:
    name = file_name(path)
    return name, name.rpartition(".")[0] or name


def _folders_above(root: str, path: str) -> list[str]:
    whole = path if "://" in path else os.path.join(root, path)
    return _folders_in(whole[: max(whole.rfind("/"), whole.rfind("\\")) + 1])


@lru_cache(maxsize=1024)
def _folders_in(folder: str) -> list[str]:
    """Each folder on the way, by its path and by each ending of that."""
    paths = [folder[: separator.start()] for separator in _SEPARATOR.finditer(folder)]
    return [text for path in paths if path for text in _with_endings(path)]


def _with_endings(folder: str) -> list[str]:
    """/a/2023/Rome also answers to a/2023/Rome, 2023/Rome and Rome."""
    endings = [folder[separator.end() :] for separator in _SEPARATOR.finditer(folder)]
    return [folder, *{form for each in endings if each for form in (each, each.replace("\\", "/"))}]
