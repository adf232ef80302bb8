"""XMP, inside a file or in a sidecar."""

from collections import defaultdict
from contextlib import suppress

from hvdb.media.metadata.metadata_values import (
    DateSource,
    MetadataValues,
    Position,
    first_date,
    keyword_list,
    position_on_earth,
    signed_degrees,
    stars,
)

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_XMP = "{http://ns.adobe.com/xap/1.0/}"
_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_CREATED = (
    _EXIF + "DateTimeOriginal",
    "{http://ns.adobe.com/photoshop/1.0/}DateCreated",
    _XMP + "CreateDate",
    _EXIF + "DateTimeDigitized",
)
_KEYWORDS = "{http://purl.org/dc/elements/1.1/}subject"
# Paths such as Places|Italy|Rome, with their separators.
_KEYWORD_TREES = {
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "|",
    "{http://www.digikam.org/ns/1.0/}TagsList": "/",
}

_Properties = defaultdict[str, list[str]]


def read(packet: bytes | str, date_source: DateSource = DateSource.XMP) -> MetadataValues:
    """What a packet says, its date of creation counting as from `date_source`.

    Raises:
        ValueError: The packet is not XML.
    """
    properties = _properties(packet)
    created = [value for name in _CREATED for value in properties[name]]
    branches = [
        branch
        for name, separator in _KEYWORD_TREES.items()
        for path in properties[name]
        for branch in path.split(separator)
    ]
    return MetadataValues(
        date=first_date({date_source: created, DateSource.EDIT: properties[_XMP + "ModifyDate"]}),
        rating=stars(next(iter(properties[_XMP + "Rating"]), None)),
        keywords=keyword_list(properties[_KEYWORDS] + branches),
        position=_position(properties),
    )


def _properties(packet: bytes | str) -> _Properties:
    """The values of the picture's own properties. Nested ones describe the files that went into it."""
    from xml.etree import ElementTree

    properties: _Properties = defaultdict(list)
    if isinstance(packet, str):
        packet = packet.encode(errors="replace")
    if packet.startswith((b"<", b" ", b"\n", b"\r")) and packet[1:2] != b"\0":  # UTF-8, perhaps padded
        packet = packet.strip(b"\0 \r\n")
    try:
        graph = next(ElementTree.fromstring(packet).iter(_RDF + "RDF"), None)
    except (ElementTree.ParseError, LookupError) as error:  # the second for an unknown encoding
        raise ValueError(str(error)) from error
    for description in () if graph is None else graph:
        for name, value in description.attrib.items():
            properties[name].append(value)
        for element in description:
            items = element.findall(f"*/{_RDF}li") or [element]
            properties[element.tag] += [item.text for item in items if item.text]
    return properties


def _position(properties: _Properties) -> Position | None:
    def degrees(name: str) -> float:
        written = properties[_EXIF + name][0].strip().upper()  # such as 41,53.41N
        return signed_degrees(written.rstrip("NSEW").split(","), written[-1])

    with suppress(IndexError, ValueError, OverflowError):
        return position_on_earth(degrees("GPSLatitude"), degrees("GPSLongitude"))
    return None
