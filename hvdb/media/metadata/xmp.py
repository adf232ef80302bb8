"""XMP, inside a file or in a sidecar."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from hvdb.media.metadata.metadata_values import (
    MetadataValues,
    StatedOrientation,
    keyword_list,
    position_on_earth,
    signed_degrees,
    stars,
)
from hvdb.media.metadata.taken import DateSource, Position, dates_among

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_XMP = "{http://ns.adobe.com/xap/1.0/}"
_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_TIFF = "{http://ns.adobe.com/tiff/1.0/}"
_IPTC = "{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}"
_ORIGINAL = (_EXIF + "DateTimeOriginal", "{http://ns.adobe.com/photoshop/1.0/}DateCreated")
_CREATED = (_XMP + "CreateDate", _EXIF + "DateTimeDigitized")
_KEYWORDS = "{http://purl.org/dc/elements/1.1/}subject"
_DIGIKAM_TAGS = "{http://www.digikam.org/ns/1.0/}TagsList"
# digiKam names this root in the user's language.
_ROOTS_OF_PEOPLE = ("People", "Persons", "Personen", "Personnes", "Personas", "Persone", "Pessoas")
_NOBODY = ("Unknown", "Unconfirmed", "Ignored")
# Paths such as Places|Italy|Rome, with their separators.
_KEYWORD_TREES = {
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "|",
    _DIGIKAM_TAGS: "/",
}
_AUTOMATIC_ROOTS = ("darktable", "_Digikam_Internal_Tags_")
_MWG = "{http://www.metadataworkinggroup.com/schemas/regions/}"
_ACDSEE = "{http://ns.acdsee.com/regions/}"
# The properties that list regions or people: the field with the name, and the one that may say "Pet".
_LISTS_OF_PEOPLE = {
    _MWG + "Regions": (_MWG + "Name", _MWG + "Type"),
    _ACDSEE + "Regions": (_ACDSEE + "Name", _ACDSEE + "Type"),
    "{http://ns.microsoft.com/photo/1.2/}RegionInfo": (
        "{http://ns.microsoft.com/photo/1.2/t/Region#}PersonDisplayName",
        "",
    ),
    _IPTC + "PersonInImageWDetails": (_IPTC + "PersonName", ""),
}

_Properties = defaultdict[str, list[str]]


def read(packet: bytes | str, *, is_sidecar: bool = False) -> MetadataValues:
    """What a packet says. Raises ValueError if it is not XML."""
    descriptions = _descriptions(packet)
    properties = _properties(*descriptions)
    original, created = (
        (DateSource.SIDECAR_ORIGINAL, DateSource.SIDECAR_CREATED)
        if is_sidecar
        else (DateSource.ORIGINAL, DateSource.XMP_CREATED)
    )
    dates = {
        original: [value for name in _ORIGINAL for value in properties[name]],
        created: [value for name in _CREATED for value in properties[name]],
        DateSource.EDIT: properties[_XMP + "ModifyDate"],
    }
    return MetadataValues(
        dates=dates_among(dates),
        rating=stars(next(iter(properties[_XMP + "Rating"]), None)),
        keywords=_keywords(properties),
        people=keyword_list(
            [
                *properties[_IPTC + "PersonInImage"],
                *_people_in_lists(descriptions),
                *_people_in_tags(properties),
            ]
        ),
        position=_position(properties),
        orientation=_orientation(properties) if is_sidecar else None,
    )


def _descriptions(packet: bytes | str) -> "list[Element]":
    """Those of the picture itself. Nested ones may describe the files that went into it."""
    from xml.etree import ElementTree

    if isinstance(packet, str):
        packet = packet.encode(errors="replace")
    if packet.startswith((b"<", b" ", b"\n", b"\r")) and packet[1:2] != b"\0":  # UTF-8, perhaps padded
        packet = packet.strip(b"\0 \r\n")
    try:
        graph = next(ElementTree.fromstring(packet).iter(_RDF + "RDF"), None)
    except (ElementTree.ParseError, LookupError) as error:  # the second for an unknown encoding
        raise ValueError(str(error)) from error
    return [] if graph is None else list(graph)


def _properties(*descriptions: "Element") -> _Properties:
    """A value may be written as an attribute, as an element or as a list."""
    properties: _Properties = defaultdict(list)
    for description in descriptions:
        for name, value in description.attrib.items():
            properties[name].append(value)
        for element in description:
            items = element.findall(f"*/{_RDF}li") or [element]
            properties[element.tag] += [item.text for item in items if item.text]
    return properties


def _keywords(properties: _Properties) -> tuple[str, ...]:
    """A program also repeats its automatic tags among the plain keywords, whole or level by level."""
    paths = [path.split(mark) for name, mark in _KEYWORD_TREES.items() for path in properties[name]]
    automatic = {level for path in paths if path[0] in _AUTOMATIC_ROOTS for level in path}
    plain = [
        keyword
        for keyword in properties[_KEYWORDS]
        if keyword not in automatic and not keyword.startswith("darktable|")
    ]
    return keyword_list(
        plain + [level for path in paths if path[0] not in _AUTOMATIC_ROOTS for level in path]
    )


def _people_in_lists(descriptions: "list[Element]") -> Iterator[str]:
    for listed in (each for description in descriptions for each in description):
        if listed.tag in _LISTS_OF_PEOPLE:
            name, kind = _LISTS_OF_PEOPLE[listed.tag]
            for region in map(_properties, listed.iter()):
                if region[kind] in ([], ["Face"]):
                    yield from region[name][:1]  # any others are translations


def _people_in_tags(properties: _Properties) -> Iterator[str]:
    paths = [tuple(path.split("/")) for path in properties[_DIGIKAM_TAGS]]
    groups = {path[:-1] for path in paths}  # such as People/Family
    for path in paths:
        if len(path) > 1 and path[0] in _ROOTS_OF_PEOPLE and path not in groups and path[-1] not in _NOBODY:
            yield path[-1]


def _position(properties: _Properties) -> Position | None:
    def degrees(name: str) -> float:
        written = properties[_EXIF + name][0].strip().upper()  # such as 41,53.41N
        number = written.rstrip("NSEW")
        # Apple Photos writes the direction apart, as EXIF does.
        direction = written.removeprefix(number) or "".join(properties[f"{_EXIF}{name}Ref"]).strip()
        return signed_degrees(number.split(","), direction)

    with suppress(IndexError, ValueError, OverflowError):
        return position_on_earth(degrees("GPSLatitude"), degrees("GPSLongitude"))
    return None


def _orientation(properties: _Properties) -> StatedOrientation | None:
    def number(*names: str) -> int:
        values = (value.strip() for name in names for value in properties[name])
        return next((int(value) for value in values if value.isdecimal()), 0)

    width = number(_TIFF + "ImageWidth", _EXIF + "PixelXDimension")
    height = number(_TIFF + "ImageLength", _EXIF + "PixelYDimension")
    orientation = number(_TIFF + "Orientation")
    return StatedOrientation(orientation, (width, height)) if 1 <= orientation <= 8 else None
