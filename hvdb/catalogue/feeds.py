"""Product feeds in XML, as Google Merchant Center takes them: RSS or Atom."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hvdb.catalogue.cells import NamedRow
from hvdb.catalogue.mappings import named_row
from hvdb.errors import InputError

_EXTENSIONS = (".xml", ".rss", ".atom")
_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|rss|feed)\s")
_BEFORE_THE_START = re.compile(rb"(\xef\xbb\xbf)?\s+(?=<\?xml)")  # which XML forbids, and PHP shops write
_ITEMS = ("item", "entry")
_HTML_BLOCK = re.compile(r"p|div|br|h[1-6r]|[uod]l|li|d[td]|table|t[rdh]|blockquote|section", re.IGNORECASE)
_HTML = re.compile(rf"{_HTML_BLOCK.pattern}|[abiu]|span|strong|em|font", re.IGNORECASE)
_CHUNK = 1 << 16


def is_feed(file: Path) -> bool:
    """By its start too, as a shop serves its feed under any name."""
    if file.suffix.lower() in _EXTENSIONS:
        return True
    if not file.is_file():  # a pipe can be read only once
        return False
    with file.open("rb") as stream:
        return bool(_START.match(stream.read(1024)))


def xml_parser() -> expat.XMLParserType:
    """It fetches nothing, and raises ValueError at any entity but XML's own."""

    def refuse(name: str, *_: object) -> NoReturn:
        raise ValueError(f"it has the entity {name!r}, and hvdb expands none")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    return parser


def read_feed(file: Path, name: str) -> Iterator[NamedRow]:
    """A row for each item. Raises InputError if the file is damaged or has no items."""
    has_items = False
    try:
        for line, item in _items(file):
            has_items = True
            yield named_row(line, _fields(item))
    except (expat.ExpatError, ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{name} cannot be read as XML: {error}.") from error
    if not has_items:
        raise InputError(f"{name} has no <item> or <entry>, as a product feed in RSS or Atom has.")


def _items(file: Path) -> Iterator[tuple[int, Element]]:
    parser, builder = xml_parser(), TreeBuilder()
    open_items: list[int] = []  # their lines
    complete: list[tuple[int, Element]] = []
    lines_skipped = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag in _ITEMS:
            open_items.append(lines_skipped + parser.CurrentLineNumber)
        if open_items and _HTML_BLOCK.fullmatch(tag):  # or the words of two paragraphs would join
            builder.data(" ")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        element = builder.end(tag)
        if open_items and _HTML_BLOCK.fullmatch(tag):
            builder.data(" ")
        if tag in _ITEMS:
            line = open_items.pop()
            if not open_items:
                complete.append((line, element))

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    with file.open("rb") as stream:
        if blanks := _BEFORE_THE_START.match(stream.peek(1024)):
            lines_skipped = stream.read(blanks.end()).count(b"\n")
        for chunk in iter(partial(stream.read, _CHUNK), b""):
            parser.Parse(chunk)
            for line, item in complete:
                yield line, item
                item.clear()
            complete.clear()
    parser.Parse(b"", True)
    yield from complete


def _fields(parent: Element) -> dict[str, object]:
    """A repeated element is a list. Where both are there, `g:id` beats the feed's own `id`."""
    by_tag: dict[str, list[object]] = defaultdict(list)
    for child in parent:
        by_tag[child.tag].append(_value(child))
    return {
        tag.rpartition(":")[2]: values if len(values) > 1 else values[0]
        for tag, values in by_tag.items()
        if f"g:{tag}" not in by_tag
    }


def _value(element: Element) -> object:
    is_prose = (element.text or "").strip() or any((child.tail or "").strip() for child in element)
    with_text = [child.tag for child in element if any(map(str.strip, child.itertext()))]
    is_html = all(map(_HTML.fullmatch, with_text or [child.tag for child in element]))
    if len(element) and not is_prose and not is_html:
        return _fields(element)
    text = "".join(element.itertext())
    return (
        (" ".join(text.split()) if len(element) else text.strip())
        or element.get("href")
        or element.get("url")
    )
