"""How a catalogue refers to its files: in which columns, and what a cell of them holds."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from hvdb.catalogue.cells import MEDIA_EXTENSION, Cell, loose_name, unguarded
from hvdb.catalogue.lists import bracketed_items
from hvdb.catalogue.table import PATH_COLUMNS, Table
from hvdb.errors import InputError, Remedy
from hvdb.schema.extensions import SUFFIXES

ID_COLUMNS = ("imageid", "id", "sku", "productid", "itemid", "articleid", "handle")
PICTURE_COLUMNS = (
    *PATH_COLUMNS,
    "images",
    "photos",
    "pictures",
    "imagename",
    "imageurl",
    "imagesrc",
    "imagelink",
    "baseimage",
    "productimageurl",
)
NAME_THE_COLUMN = Remedy("Name the column of file names with {}.", "--path-column", "path_column=")

_SAMPLE = 1000
_ENDS_LIKE_A_FILE = re.compile(rf"{MEDIA_EXTENSION}([?#]\S*)?$", re.IGNORECASE)
# A mark parts two references only after a whole file name or before a URL: names and URLs hold commas too.
_BETWEEN_REFERENCES = re.compile(
    rf"({MEDIA_EXTENSION}(?:\?[^\s,;|]*)?)[\s,;|]+|(?<![\s,;|])[\s,;|]+(?=https?://)", re.IGNORECASE
)
_MARK = re.compile(r"[\s,;|\[]")
_PICTURE_WORD = re.compile("image|img|photo|picture|gallery")
_FURTHER_WORD = re.compile(r"\d|additional|other|extra|more|second|gallery|variant|back|side|detail|s$")
_DERIVED_WORD = re.compile("thumb|mask|swatch|small|logo|icon")


@dataclass(frozen=True)
class FileColumns:
    """The columns by which rows find their files."""

    paths: Sequence[str]
    fallback: str | None = None  # of ids; tried if no row finds a file by `paths`
    unstored: Collection[str] = ()  # a point has its path already, but URLs and ids are worth keeping

    @property
    def attempts(self) -> list[Sequence[str]]:
        return [columns for columns in (self.paths, [self.fallback] if self.fallback else []) if columns]


def columns_for_vectors(table: Table, named: str | None) -> FileColumns:
    """The columns of paths, if there are any. They are taken as they are written, so no guess will do."""
    found = _first_of_mostly(table, _is_image_path) or table.find(["path"])
    paths = named_columns(table, named) if named else [found] if found else []
    return FileColumns(paths, unstored=paths)


def columns_for_files(
    table: Table, named: str | None, id_column: str | None, stored: Collection[str]
) -> FileColumns:
    """The columns that name each row's pictures.

    Args:
        table: The catalogue.
        named: The user's choice, with commas between several.
        id_column: The column of ids, if the user named one.
        stored: The columns that the collection has.

    Raises:
        InputError: A named column is not there, or none is named and none is found.
    """
    paths = named_columns(table, named) if named else _likely_columns(table, stored)
    of_file_names = {name for name in paths if _mostly(_filled_cells(table, name), _is_local_file)}
    # Where file names are given and not found, a file that is named like an id is another picture.
    fallback = None if named or of_file_names else id_column or table.find(ID_COLUMNS)
    if not paths and not fallback:
        raise InputError(
            f"There is no column of image paths or of ids in {table.name}. "
            f"The columns: {', '.join(table.columns[:30])}.",
            NAME_THE_COLUMN,
        )
    return FileColumns(paths, fallback, of_file_names | {"path"}.intersection(paths))


def named_columns(table: Table, names: str) -> list[str]:
    """The columns that the user named, with commas between them. Raises InputError if one is not there."""
    if whole := table.find([names]):
        return [whole]
    return list(dict.fromkeys(table.require([name.strip()]) for name in names.split(",") if name.strip()))


def references(cell: Cell) -> list[str]:
    """The file names, paths or URLs in a cell."""
    if not isinstance(cell, str):
        return list(map(str, cell)) if isinstance(cell, tuple) else [str(cell)]
    if not _MARK.search(cell):
        return [unguarded(cell)]
    items = bracketed_items(cell)
    if items is None:
        items = _BETWEEN_REFERENCES.sub("\\1\0", unguarded(cell)).split("\0")
    return list(filter(None, items))


def _likely_columns(table: Table, stored: Collection[str]) -> list[str]:
    first = (
        _first_of_mostly(table, _is_image_path)
        or table.find(["path"])
        or _first_of_mostly(table, _is_local_file)
        or _first_of_mostly(table, _is_file_or_url)
        or table.find(PICTURE_COLUMNS)
    )
    if not first:
        return []
    are_local = _mostly(_filled_cells(table, first), _is_local_file)
    further = [
        name
        for name in table.columns
        if name != first
        and _is_named_like_more_of(first, name)
        and _mostly(_filled_cells(table, name), _is_local_file if are_local else _is_file_or_url)
        and not (are_local and name in stored)  # a stored column stays one, and its files their own assets
    ]
    return [first, *further]


def _is_named_like_more_of(first: str, name: str) -> bool:
    """True of `image2` and `additional_images`, and not of `thumbnail` or `mask`."""
    loose = loose_name(name)
    if re.sub(r"\d", "", loose) == re.sub(r"\d", "", loose_name(first)):
        return True
    return bool(
        _PICTURE_WORD.search(loose) and _FURTHER_WORD.search(loose) and not _DERIVED_WORD.search(loose)
    )


def _first_of_mostly(table: Table, fits: Callable[[str], bool]) -> str | None:
    usual = table.find(PICTURE_COLUMNS)
    for name in sorted(table.columns, key=lambda column: column != usual):
        if _mostly(list(filter(None, islice(table.cells(name), _SAMPLE))), fits):
            return name
    return None


def _filled_cells(table: Table, name: str) -> list[Cell]:
    return list(islice(filter(None, table.cells(name)), _SAMPLE))


def _mostly(cells: list[Cell], fits: Callable[[str], bool]) -> bool:
    fitting = sum(any(map(fits, references(cell)[-1:])) for cell in cells)
    return 2 * fitting > len(cells)


def _is_image_path(reference: str) -> bool:
    _, dot, extension = reference.rpartition(".")
    return bool(dot) and extension.lower() in SUFFIXES and "://" not in reference


def _is_file_or_url(reference: str) -> bool:
    return bool(_ENDS_LIKE_A_FILE.search(reference))


def _is_local_file(reference: str) -> bool:
    return "://" not in reference and _is_file_or_url(reference)
