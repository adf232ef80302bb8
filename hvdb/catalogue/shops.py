"""Exports in which a row does not stand alone, rewritten so that each says all about its asset."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from more_itertools import unique_everseen

from hvdb.catalogue.cells import Cell, NamedRow, as_cell, as_text, column_name, loose_name
from hvdb.catalogue.lists import split_list
from hvdb.catalogue.notations import MAGENTO, MERCHANT, SHOPIFY, WOOCOMMERCE, with_values_apart
from hvdb.catalogue.options import with_named_options
from hvdb.catalogue.references import references
from hvdb.catalogue.table import Table

# These match loose names. Shopify has two sets of them.
_OF_A_SHOPIFY_VARIANT = re.compile(
    r"variant.*|option\dvalue|sku|barcode|(compareat|unit|international)?price.*|costperitem|inventory.*|"
    r"weight.*|taxcode|googleshopping/(mpn|manufacturer.*)"
)
_OF_A_SHOPIFY_PICTURE = re.compile("imageposition|imagealttext")
_FROM_A_WOOCOMMERCE_PARENT = re.compile(
    r"categories|tags|brands|(short)?description|shippingclass|(weight|length|width|height)\(.*\)"
)
_MAGENTO_ATTRIBUTE = re.compile(r'(?:^|,)(\w+)=("(?:[^"]|"")*"|.*?)(?=,\w+=|\Z)', re.DOTALL)


def with_whole_rows(table: Table, id_column: str | None, lists: Collection[str] | None) -> Table:
    """A table that is no such export is returned as it is. `lists` are the columns that the user has cut."""
    handle = table.find(["handle", "urlhandle"])
    if handle and table.find(["option1value", "variantsku"]):
        table = with_values_apart(table, SHOPIFY, lists)
        named = with_named_options(table, lambda row: _key(row.cells.get(handle, "")))
        is_keyed_by_product = id_column and not _OF_A_SHOPIFY_VARIANT.fullmatch(loose_name(id_column))
        if is_keyed_by_product:  # its rows are gathered as any table's are
            return named
        options = set(named.columns) - set(table.columns)
        return named.with_rows(_Shopify(named, handle, options).rows(by_variant=bool(id_column)))
    if (view := table.find(["storeviewcode"])) and "sku" in table.columns:
        table = with_values_apart(table, MAGENTO, lists)
        return table.with_rows(_Magento(table, view).rows())
    if {"type", "parent"} <= set(table.columns):
        table = with_values_apart(table, WOOCOMMERCE, lists)
        named = with_named_options(table, lambda row: row.line, split_list)
        return named.with_rows(_woocommerce_rows(named, id_column, set(named.columns) - set(table.columns)))
    return with_values_apart(table, MERCHANT, lists) if table.find(["image_link"]) else table


def _groups(table: Table, column: str) -> Iterator[list[NamedRow]]:
    """The rows that share a cell, even if they were sorted apart. One bad row spoils them all."""
    counts = Counter(map(_key, table.cells(column)))
    begun: dict[str, list[NamedRow]] = defaultdict(list)
    for row in table.rows():
        key = _key(row.cells.get(column, ""))
        begun[key].append(row)
        if not key or len(begun[key]) == counts[key]:
            rows = begun.pop(key)
            if bad := next((each for each in rows if each.fault), None):
                fault = f"it belongs with line {bad.line}, which cannot be used"
                rows = [each._replace(fault=each.fault or fault) for each in rows]
            yield rows


def _key(cell: Cell) -> str:
    """Shops ignore the case of a handle or a SKU."""
    return unicodedata.normalize("NFKC", as_text(cell)).casefold()


class _Shopify:
    """Only one row describes the product. A row's picture is the gallery's next, and not its variant's."""

    def __init__(self, table: Table, handle: str, options: set[str]) -> None:
        self._table, self._handle = table, handle
        self._picture = table.find(["imagesrc", "productimageurl"]) or ""
        self._own_picture = table.find(["variantimage", "variantimageurl"]) or ""
        self._of_a_picture = {self._picture, *_named(table, _OF_A_SHOPIFY_PICTURE)}
        self._has_titles = any(table.cells("title"))
        self._of_a_variant = _named(table, _OF_A_SHOPIFY_VARIANT) | options

    def rows(self, *, by_variant: bool) -> Iterator[NamedRow]:
        """One for each variant, or else one for each picture."""
        for rows in _groups(self._table, self._handle):
            if rows[0].fault:
                yield from rows
                continue
            head = next((row for row in rows if "title" in row.cells), rows[0])
            if self._has_titles and "title" not in head.cells:
                yield from (row._replace(fault="no usable row with its handle has a title") for row in rows)
                continue
            product = _without(head.cells, self._of_a_variant | self._of_a_picture)
            variants = [row for row in rows if self._of_a_variant & row.cells.keys()] or [head]
            gallery = {_file_of(row, self._picture): row for row in rows if self._picture in row.cells}
            for row in (self._variants if by_variant else self._pictures)(variants, gallery):
                yield row._replace(cells={**product, **row.cells})

    def _variants(self, variants: list[NamedRow], gallery: dict[str, NamedRow]) -> Iterator[NamedRow]:
        claimed = {_file_of(variant, self._own_picture) for variant in variants}
        shared = [row.cells[self._picture] for file, row in gallery.items() if file not in claimed]
        main = [row.cells[self._picture] for row in gallery.values()][:1]
        for variant in variants:
            own = variant.cells.get(self._own_picture)
            pictures = [own, *shared] if own else shared or main
            first = gallery.get(_without_query(pictures[0])) if pictures else None
            cells = self._beside_picture(variant.cells, first) | {self._picture: _joined(pictures)}
            yield NamedRow(variant.line, _without(cells, {""}))

    def _pictures(self, variants: list[NamedRow], gallery: dict[str, NamedRow]) -> Iterator[NamedRow]:
        owners: dict[str, list[NamedRow]] = defaultdict(list)
        for variant in variants:
            if file := _file_of(variant, self._own_picture):
                owners[file].append(variant)
        for file in [*(gallery | owners)] or [""]:
            shown = owners.get(file) or variants
            names = unique_everseen(name for each in shown for name in each.cells)
            cells = {name: _joined(each.cells.get(name, "") for each in shown) for name in names}
            if file not in owners:
                cells.pop(self._own_picture, None)
            yield NamedRow(gallery.get(file, shown[0]).line, self._beside_picture(cells, gallery.get(file)))

    def _beside_picture(self, cells: Mapping[str, Cell], source: NamedRow | None) -> dict[str, Cell]:
        """The cells, with those about the picture taken from the gallery's row for it."""
        about = (
            {name: cell for name, cell in source.cells.items() if name in self._of_a_picture}
            if source
            else {}
        )
        return _without(cells, self._of_a_picture) | about


class _Magento:
    """What a store view says differently becomes a column such as `name.de`, and its pictures are added."""

    def __init__(self, table: Table, view: str) -> None:
        self._table, self._view = table, view
        self._attributes = table.find(["additional_attributes"]) or ""
        self._gallery = table.find(["additional_images"]) or "additional_images"
        self._pictures = (table.find(["base_image"]), self._gallery)

    def rows(self) -> Iterator[NamedRow]:
        for rows in _groups(self._table, "sku"):
            yield from rows if rows[0].fault else self._product(rows)

    def _product(self, rows: list[NamedRow]) -> Iterator[NamedRow]:
        default, *others = sorted(rows, key=lambda row: self._view in row.cells)
        cells, repeats = self._cells(default), []
        for row in others:
            if not (view := row.cells.get(self._view)):
                repeats.append(row._replace(cells=self._cells(row)))
                continue
            for name, cell in _without(self._cells(row), {self._view, "sku"}).items():
                if name in self._pictures:
                    cells[self._gallery] = _joined(
                        references(cells.get(self._gallery, "")) + references(cell)
                    )
                elif cell != cells.get(name):
                    cells[column_name(f"{name}.{view}")] = cell
        yield default._replace(cells=cells)
        yield from repeats

    def _cells(self, row: NamedRow) -> dict[str, Cell]:
        """A shop's own attributes share one cell: color=Red,material=Cotton|Wool."""
        pairs = _MAGENTO_ATTRIBUTE.findall(as_text(row.cells.get(self._attributes, "")))
        attributes = {
            column_name(name): _joined(item.strip('"').replace('""', '"') for item in value.split("|"))
            for name, value in pairs
        }
        written = (
            {self._attributes: tuple(map("=".join, pairs))} if pairs else {}
        )  # or any comma would cut it
        return {
            name: cell
            for name, cell in {**attributes, **row.cells, **written}.items()
            if cell != "no_selection"
        }


def _woocommerce_rows(table: Table, id_column: str | None, attributes: set[str]) -> Iterator[NamedRow]:
    """A variation names its parent by SKU or as id:10, and leaves blank what it shares with it."""
    shared, named = _named(table, _FROM_A_WOOCOMMERCE_PARENT) | attributes, set(table.cells("parent"))
    parents = {
        key: row
        for row in table.rows()
        for key in (row.cells.get("sku"), f"id:{row.cells.get('id')}")
        if key and key in named
    }
    for row in table.rows():
        parent = parents.get(row.cells.get("parent", ""))
        if not parent or row.fault or "variation" not in as_text(row.cells.get("type", "")):
            yield row
        elif parent.fault:
            yield row._replace(fault=f"it belongs with line {parent.line}, which cannot be used")
        else:
            names = shared | {"images"} if id_column else shared  # only ids can share a picture
            inherited = {name: cell for name, cell in parent.cells.items() if name in names}
            yield row._replace(cells={**inherited, **row.cells})


def _named(table: Table, pattern: re.Pattern[str]) -> set[str]:
    return {name for name in table.columns if pattern.fullmatch(loose_name(name))}


def _without(cells: Mapping[str, Cell], names: set[str]) -> dict[str, Cell]:
    return {name: cell for name, cell in cells.items() if name not in names}


def _joined(cells: Iterable[Cell]) -> Cell:
    distinct = list(unique_everseen(filter(None, cells)))
    return as_cell(distinct) if len(distinct) != 1 else distinct[0]


def _file_of(row: NamedRow, column: str) -> str:
    return _without_query(row.cells.get(column, ""))


def _without_query(url: Cell) -> str:
    return as_text(url).partition("?")[0]
