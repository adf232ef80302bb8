"""Which of a file's arrays or columns holds the pictures' vectors."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from hvdb.errors import InputError

_LONG = 16  # boxes, sizes and colours are shorter
_NAMED_LIKE_VECTORS = re.compile("emb|vec|feat", re.IGNORECASE)
_NAMED_LIKE_PICTURES = re.compile("image|img", re.IGNORECASE)
_NAMED_LIKE_TEXT = re.compile("(?<!con)text(?!ure|ile)|txt|caption|input_ids|attention_mask", re.IGNORECASE)


def may_be_vectors(name: str, width: int) -> bool:
    return width >= _LONG or bool(_NAMED_LIKE_VECTORS.search(name))


def choose_vectors(widths: Mapping[str, int], file: Path) -> str:
    """Raises InputError if there are none, or if nothing tells several apart."""
    preferences: list[Callable[[str], object]] = [
        lambda name: may_be_vectors(name, widths[name]),
        lambda name: not _NAMED_LIKE_TEXT.search(name),
        _NAMED_LIKE_VECTORS.search,
        _NAMED_LIKE_PICTURES.search,
    ]
    names = list(widths)
    for is_preferred in preferences:
        names = list(filter(is_preferred, names)) or names
    if not names:
        raise InputError(f"{file} holds no vectors: nothing in it has a list of numbers for each row.")
    if len(names) > 1:
        raise InputError(f"{file} holds several sets of vectors: {', '.join(names)}. Save it with only one.")
    return names[0]
