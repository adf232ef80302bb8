"""The kinds of a table's columns. A column takes a kind only if all its cells fit, and nothing is guessed."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, compress, islice
from typing import Literal

from more_itertools import chunked

from hvdb.catalogue.cells import Cell, Item, as_cell, as_text, unguarded, unguarded_item, with_plain_spaces
from hvdb.catalogue.lists import holds_lists, is_named_like_lists, items_of, split_list
from hvdb.catalogue.names import is_named_like_codes, is_named_like_dates
from hvdb.catalogue.table import Table
from hvdb.catalogue.values import (
    MISSING,
    ZERO_DATE,
    Value,
    is_cut_code,
    read_bool,
    read_code,
    read_date,
    read_date_or_count,
    read_number,
    split_price,
)
from hvdb.errors import InputError, Remedy
from hvdb.ports import FieldKind
from hvdb.progress import log
from hvdb.schema.columns import common_kind

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]

_Readers = Mapping[str, Callable[[Item, str], Value]]  # by way

_DATE_ORDERS = ("dmy", "mdy", "ymd")
# The ways to read a cell as something other than text: in any column, and in those with telling names.
_READERS: _Readers = {
    "bool": read_bool,
    **dict.fromkeys(("point", "comma"), read_number),
    **dict.fromkeys(_DATE_ORDERS, read_date),
}
_CODE_READERS: _Readers = {"bool": read_bool, "code": read_code}
_DATE_READERS: _Readers = dict.fromkeys(_DATE_ORDERS, read_date_or_count)
_NUMBERS = ("integer", "float")
_LIST_SAMPLE = 2000
_REMEMBERED_CELLS = 300_000  # a column's values mostly repeat, and each is tried once
WHOLE_FLOAT = re.compile(r"-?\d+\.0")  # pandas writes whole numbers so, once their column has a blank
_ONLY_DIGITS = re.compile(r"[-+\d.,/: ]+")


@dataclass(frozen=True)
class Hints:
    """What is known of the columns, apart from their cells."""

    stored_kinds: Mapping[str, FieldKind]
    stored_forms: Mapping[str, str]
    ways: Collection[str | None]  # the date order and the decimal mark that the user chose
    lists: Collection[str] | None  # the columns of lists, if the user named them
    id_column: str | None = None
    stored_values: Callable[[str], Iterable[object]] = lambda name: ()  # of a column, in any order

    def holds_codes(self, name: str) -> bool:
        return is_named_like_codes(name) or (name == self.id_column and not is_named_like_dates(name))

    def is_list(self, name: str) -> bool | None:
        """Whether a column's cells are cut into lists. None if that is for its cells to tell."""
        if self.lists is not None:
            return name in self.lists
        # A stored column keeps its form, as filters and programs rely on it.
        return self.stored_forms.get(name) == "list" if name in self.stored_kinds else None


@dataclass(frozen=True)
class ColumnReader:
    """How a column's cells become values."""

    kind: FieldKind
    way: str | None = None  # None for text
    is_list: bool = False
    is_blank: bool = False
    readers: _Readers = field(default_factory=dict)

    def values(self, cells: Sequence[Cell]) -> list[Value | list[Value] | None]:
        """The value of each cell. None is a blank."""
        if self.is_blank:
            return [None] * len(cells)
        by_cell = {cell: self._cell_value(cell) for cell in set(cells)}
        values = map(by_cell.__getitem__, cells)
        return [value.copy() if isinstance(value, list) else value for value in values]

    def converted(self, stored: object) -> object:
        """A value that was stored as another kind, and is already cut if it is a list."""
        return replace(self, is_list=False)._cell_value(as_cell(stored))

    def _cell_value(self, cell: Cell) -> Value | list[Value] | None:
        cell = split_list(cell) if self.is_list else cell
        if not isinstance(cell, tuple):
            return self._value(cell)
        return [value for value in map(self._value, cell) if value is not None] or None

    def _value(self, item: Item) -> Value | None:
        item = unguarded_item(item)
        text = str(item)
        if not self.way:
            return None if not text or ZERO_DATE.fullmatch(text) else with_plain_spaces(text)
        if MISSING.fullmatch(text):
            return None
        value = self.readers[self.way](item, self.way)
        return float(value) if self.kind == "float" else int(value) if self.kind == "integer" else value


@dataclass
class _Survey:
    """What a column's cells allow."""

    is_list: bool
    readers: _Readers
    ways: list[str]  # that fit every cell
    doubts: dict[tuple[str, str], Item] = field(default_factory=dict)  # a cell on which two ways differ
    with_floats: set[str] = field(default_factory=set)  # the ways that give any
    currencies: set[str] = field(default_factory=set)
    only_whole_floats: bool = True
    has_values: bool = False  # beyond blanks such as N/A

    def take(self, items: Iterable[Item]) -> None:
        present = [item for item in map(unguarded_item, items) if not MISSING.fullmatch(str(item))]
        self.has_values |= bool(present)
        readings = {
            way: values for way in self.ways if (values := _read_all(present, way, self.readers)) is not None
        }
        self.ways = list(readings)
        for one, other in combinations(self.ways, 2):
            for item, value, other_value in zip(present, readings[one], readings[other], strict=True):
                if value != other_value:
                    self.doubts.setdefault((one, other), item)
                    break
        if not readings.keys().isdisjoint(("point", "comma", "code")):
            texts = [with_plain_spaces(str(item)) for item in present]
            self.with_floats |= {way for way, values in readings.items() if float in map(type, values)}
            self.only_whole_floats &= all(map(WHOLE_FLOAT.fullmatch, texts))
            self.currencies |= {split_price(text)[1] for text in texts if not _ONLY_DIGITS.fullmatch(text)}
            if len(self.currencies - {""}) > 1:  # such prices cannot be compared
                self.ways = []

    def likely_ways(self, hints: Hints, evident: Collection[str]) -> list[str]:
        chosen = [way for way in self.ways if way in hints.ways]
        return chosen or [way for way in self.ways if way in evident] or self.ways


def type_columns(table: Table, names: Sequence[str], rows: bytes, hints: Hints) -> dict[str, ColumnReader]:
    """Choose how to read each column.

    Args:
        table: The table.
        names: The columns to choose for.
        rows: A byte for each row. Those with 0 will not be stored, and have no say.
        hints: What else is known.

    Raises:
        InputError: A cell can be read in two ways, and neither the table nor the hints tell which.
    """
    surveys = {name: _survey_column(table, name, rows, hints) for name in names}
    evident = _evident_ways(table, surveys.values())
    columns = {}
    for name, survey in surveys.items():
        stored = hints.stored_kinds.get(name)
        ways = survey.likely_ways(hints, evident)
        kind = _kind(survey, ways[0], stored) if ways else "text"
        if stored not in (None, "text") and not survey.has_values:  # N/A throughout makes no prices text
            columns[name] = ColumnReader("text", is_blank=True)
        elif common_kind(stored, kind) == "text":
            text = ColumnReader("text", is_list=survey.is_list)
            has_values = any(any(text.values(cells)) for cells in table.blocks(name, rows))
            columns[name] = replace(text, is_blank=not has_values)
            if hints.holds_codes(name):
                if cause := why_codes_are_cut(table, name):
                    log.warning("The column %r is kept as text. %s", name, cause)
            elif stored != "text" and not ways and not survey.is_list:
                _explain_text(table, name, rows, survey)
        else:
            _require_one_meaning(table, name, survey, ways)
            columns[name] = ColumnReader(kind, ways[0], survey.is_list, readers=survey.readers)
    return columns


def better_readers(table: Table, names: Sequence[str], rows: bytes, hints: Hints) -> dict[str, ColumnReader]:
    """For the columns that are stored as text, or as numbers that are dates, and need not be.

    Both the table's cells and all the stored values must fit. The arguments are those of `type_columns`.
    """
    stored = hints.stored_kinds
    doubtful = [
        name
        for name in names
        if stored.get(name) == "text" or (stored.get(name) in _NUMBERS and is_named_like_dates(name))
    ]
    afresh = replace(hints, stored_kinds={}, lists=set(filter(hints.is_list, names)))
    surveys = {name: _survey_column(table, name, rows, afresh) for name in doubtful}
    fitting = {
        name: survey
        for name, survey in surveys.items()
        if survey.ways and (stored[name] == "text" or survey.readers is _DATE_READERS)
    }
    if not fitting:
        return {}
    evident = _evident_ways(table, (_survey_column(table, name, rows, afresh) for name in names))
    columns = {}
    for name, survey in fitting.items():
        for values in chunked(hints.stored_values(name), _LIST_SAMPLE):
            survey.take(items_of(as_cell(values)))
            if not survey.ways:
                break
        ways = survey.likely_ways(hints, evident)
        if doubt := _doubt(survey, ways):
            log.warning(
                "The column %r is kept as text, as %r is ambiguous. Say %s.", name, doubt, _flag(ways)
            )
        elif ways:
            columns[name] = ColumnReader(_kind(survey, ways[0], None), ways[0], readers=survey.readers)
    return columns


def why_codes_are_cut(table: Table, name: str) -> str | None:
    """A message, if a spreadsheet has rounded any of the column's codes."""
    for line, text in zip(table.lines, map(as_text, table.cells(name)), strict=True):
        if "+" in text and is_cut_code(text):
            return (
                f"{table.name}, line {line}: a spreadsheet has cut the digits of {text!r} in {name!r}. "
                "Export the table again, and open that column as text."
            )
    return None


def _evident_ways(table: Table, surveys: Iterable[_Survey]) -> set[str]:
    """A column that can be read in one way only settles the question for its neighbours."""
    evident = {survey.ways[0] for survey in surveys if len(survey.ways) == 1}
    return evident | {"point"} if table.has_decimal_points and "comma" not in evident else evident


def _survey_column(table: Table, name: str, rows: bytes, hints: Hints) -> _Survey:
    is_list = hints.is_list(name)
    stored = hints.stored_kinds.get(name)
    if stored == "text":
        return _Survey(bool(is_list), {}, ways=[])
    if is_named_like_dates(name) and stored not in _NUMBERS:
        survey = _survey(table.blocks(name, rows), bool(is_list), _DATE_READERS)
        if survey.ways:
            return survey
    readers = _CODE_READERS if hints.holds_codes(name) else _READERS
    survey = _survey(table.blocks(name, rows), bool(is_list), readers)
    is_misread = survey.ways == ["comma"] and is_named_like_lists(name)  # the sizes 38,40 are no fraction
    if is_list is None and (is_misread or not survey.ways):
        sample = islice(filter(None, chain.from_iterable(table.blocks(name, rows))), _LIST_SAMPLE)
        if holds_lists(name, sample):
            return _survey(table.blocks(name, rows), True, readers)
    return survey


def _survey(blocks: Iterator[Sequence[Cell]], is_list: bool, readers: _Readers) -> _Survey:
    survey = _Survey(is_list, readers, list(readers))
    seen: set[Item] = set()
    for block in blocks:
        cells: Iterable[Cell] = dict.fromkeys(block)
        items = chain.from_iterable(map(items_of, map(split_list, cells) if is_list else cells))
        unseen = [item for item in dict.fromkeys(items) if item not in seen]
        survey.take(unseen)
        if len(seen) < _REMEMBERED_CELLS:
            seen.update(unseen)
        if not survey.ways:
            break
    return survey if survey.has_values else _Survey(is_list, readers, ways=[])


def _read_all(items: list[Item], way: str, readers: _Readers = _READERS) -> list[Value] | None:
    read = readers[way]
    try:
        return [read(item, way) for item in items]
    except (ValueError, OverflowError):
        return None


def _kind(survey: _Survey, way: str, stored: FieldKind | None) -> FieldKind:
    if way in _DATE_ORDERS or way == "bool":
        return "bool" if way == "bool" else "date"
    is_whole = stored != "float" if survey.only_whole_floats else way not in survey.with_floats
    return "integer" if is_whole else "float"


def _doubt(survey: _Survey, ways: list[str]) -> Item | None:
    return next((survey.doubts[pair] for pair in combinations(ways, 2) if pair in survey.doubts), None)


def _flag(ways: list[str]) -> str:
    return f"{'--date-order' if ways[0] in _DATE_ORDERS else '--decimal-mark'} {'|'.join(ways)}"


def _require_one_meaning(table: Table, name: str, survey: _Survey, ways: list[str]) -> None:
    item = _doubt(survey, ways)
    if item is None:
        return
    cells = map(split_list, table.cells(name)) if survey.is_list else table.cells(name)
    line = next(
        line
        for line, cell in zip(table.lines, cells, strict=True)
        if item in map(unguarded_item, items_of(cell))
    )
    meanings = sorted({str(survey.readers[way](item, way)) for way in ways})
    option = "date_order" if ways[0] in _DATE_ORDERS else "decimal_mark"
    argument = f"{option}={' or '.join(map(repr, ways))}"
    raise InputError(
        f"{table.name}, line {line}: {item!r} in {name!r} is ambiguous: it could be {' or '.join(meanings)}.",
        Remedy("Say which with {}.", _flag(ways), argument),
    )


def _explain_text(table: Table, name: str, rows: bytes, survey: _Survey) -> None:
    """One note in a column of prices makes it text, and `<` and `>` then stop working on it."""
    if len(currencies := sorted(survey.currencies - {""})) > 1:
        log.warning("The column %r is kept as text, as it mixes %s.", name, " and ".join(currencies[:3]))
        return
    first_stray, strays, filled = None, 0, 0
    for line, cell in compress(zip(table.lines, table.cells(name), strict=True), rows):
        text = unguarded(as_text(cell))
        if MISSING.fullmatch(text):
            continue
        filled += 1
        is_code = text.isdigit()  # such as 007
        if not is_code and not any(_read_all([text], way) for way in ("point", "comma", "dmy", "mdy")):
            first_stray, strays = first_stray or (line, text[:50]), strays + 1
        if strays > 100 and 3 * strays > filled:  # plainly a column of text
            return
    if first_stray and 3 * strays <= filled:
        log.warning("The column %r is kept as text, as line %d has %r.", name, *first_stray)
