"""Finding the metadata inside an image: XMP, IPTC, EXIF and PNG's text."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO

from PIL import ExifTags, Image

from hvdb.media import exif_tags
from hvdb.media.metadata import exif, xmp
from hvdb.media.metadata.metadata_values import MetadataValues, keyword_list
from hvdb.media.metadata.taken import DateSource, dates_among

_PHOTOSHOP_IPTC, _PHOTOSHOP_EXIF, _PHOTOSHOP_XMP = 1028, 1058, 1060
_IPTC_MARK = 0x1C
_IPTC_KEYWORD, _IPTC_DATE, _IPTC_TIME = b"\x02\x19", b"\x02\x37", b"\x02\x3c"


def read(image: Image.Image) -> list[MetadataValues]:
    """What each kind of metadata in an image says, the most trusted first. The image is not decoded."""
    # Photoshop's resources: a JPEG may have them, and a PSD keeps all of its metadata there.
    resources = image.info.get("photoshop", {})
    if _PHOTOSHOP_EXIF in resources:
        tags = exif_tags.of_tiff(BytesIO(resources[_PHOTOSHOP_EXIF]))
    else:
        tags = exif_tags.of_image(image)
    records = resources.get(_PHOTOSHOP_IPTC)
    if image.format == "TIFF" and hasattr(image, "tag"):  # as bytes: Photoshop declares them to be numbers
        records = image.tag.tagdata.get(ExifTags.Base.IPTCNAA)
    found = read_blocks(tags, image.info.get("xmp") or resources.get(_PHOTOSHOP_XMP), records)
    if image.format == "PNG":
        dates = {
            DateSource.FORMAT_TAG: [image.info.get("Creation Time"), image.info.get("create-date")],
            DateSource.EDIT: [image.info.get("date:modify")],
        }
        found.append(MetadataValues(dates=dates_among(dates)))
    return found


def read_blocks(tags: Image.Exif, packet: object = None, records: object = None) -> list[MetadataValues]:
    """What EXIF's tags, an XMP packet and IPTC's records say, the most trusted first."""
    found = []
    if tags:
        with suppress(Exception):  # Pillow parses a tag only when it is asked for
            found.append(exif.read(tags))
            packet = packet or tags.get(ExifTags.Base.XMLPacket)
    if isinstance(records, bytes):
        with suppress(UnicodeError):
            found.insert(0, _read_iptc(records))
    if isinstance(packet, bytes | str):
        with suppress(ValueError):
            found.insert(0, xmp.read(packet))
    return found


def _read_iptc(data: bytes) -> MetadataValues:
    records = list(_iptc_records(data))
    last = dict(records)
    created = f"{last.get(_IPTC_DATE, '')} {last.get(_IPTC_TIME, '')}"
    return MetadataValues(
        dates=dates_among({DateSource.ORIGINAL: [created]}),
        keywords=keyword_list(value for name, value in records if name == _IPTC_KEYWORD),
    )


def _iptc_records(data: bytes) -> Iterator[tuple[bytes, str]]:
    """Pillow's `getiptcinfo` takes no PSD, and gives nothing if a later record is damaged."""
    from ftfy import guess_bytes  # older programs wrote Windows' Western code page, and didn't say so

    position = 0
    while position < len(data) and data[position] == _IPTC_MARK:
        name, start = data[position + 1 : position + 3], position + 5
        position = start + int.from_bytes(data[start - 2 : start])
        if name in (_IPTC_KEYWORD, _IPTC_DATE, _IPTC_TIME):
            yield name, guess_bytes(data[start:position])[0]
