"""What a photo says about itself."""

import itertools
import json
import struct
import zlib
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import picture
from media.makers import bag, encoded, exif, facts_of, xmp
from PIL import ExifTags, Image, PngImagePlugin
from PIL.TiffImagePlugin import IFDRational

from hvdb.media import decode
from hvdb.media.formats import raw
from hvdb.media.metadata.metadata_values import combine
from hvdb.media.metadata.places import place_of

pillow_heif.register_heif_opener()

PHOTO = picture(1, (32, 24))
WHEN = "2011-03-04T05:06:07"
COLOSSEUM = {
    "GPSLatitudeRef": "N",
    "GPSLatitude": (41.0, 53.0, 24.72),
    "GPSLongitudeRef": "E",
    "GPSLongitude": (12.0, 29.0, 31.92),
}
XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
DATE_ORDER = ["sidecar", "original", "xmp", "digitised", "png text", "takeout", "edit"]


def write_with_dates(path, sources):
    """Each source names its own year: 2000 and its place in the order."""
    stamps = {source: f"{2000 + DATE_ORDER.index(source)}:01:01 00:00:00" for source in sources}
    packets = {
        source: xmp(f'xmp:CreateDate="{stamp[:4]}-01-01T00:00:00+09:00"') for source, stamp in stamps.items()
    }
    text = PngImagePlugin.PngInfo()
    if "xmp" in sources:
        text.add_itxt("XML:com.adobe.xmp", packets["xmp"].decode())
    if "png text" in sources:
        text.add_text("Creation Time", stamps["png text"])
    unset = "0000:00:00 00:00:00"
    details = {
        "DateTimeOriginal": stamps.get("original", unset),
        "DateTimeDigitized": stamps.get("digitised", unset),
    }
    PHOTO.save(path, pnginfo=text, exif=exif(details, DateTime=stamps.get("edit", unset)))
    if "sidecar" in sources:
        path.with_suffix(".xmp").write_bytes(packets["sidecar"])
    if "takeout" in sources:
        record = {"photoTakenTime": {"timestamp": "1104537600"}}  # 2005
        path.with_suffix(".png.json").write_text(json.dumps(record))


def test_the_order_of_dates(tmp_path):
    for number, is_present in enumerate(itertools.product([False, True], repeat=len(DATE_ORDER))):
        sources = list(itertools.compress(DATE_ORDER, is_present))
        write_with_dates(tmp_path / f"{number}.png", sources)
        expected = f"{2000 + DATE_ORDER.index(sources[0])}-01-01T00:00:00" if sources else None
        assert facts_of(tmp_path / f"{number}.png").taken == expected, sources


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("2011:03:04 05:06:07", WHEN),
        ("2011-03-04T05:06:07.89-08:00", WHEN),
        ("2011/03/04 05:06:07", WHEN),
        ("2011-3-4 5:06:07", WHEN),
        ("2011:03:04 05:06:07Z", WHEN),
        ("20110304T050607", WHEN),
        ("Fri, 04 Mar 2011 05:06:07 +0100", WHEN),
        ("Fri Mar  4 05:06:07 2011", WHEN),
        ("Fri 04 Mar 2011 05:06:07 PM CET", "2011-03-04T17:06:07"),
        ("2011-03-04 05:06:07 PM", "2011-03-04T17:06:07"),
        ("2011:03:04 24:06:07", "2011-03-04T00:06:07"),
        ("2011:03:04   :  :  ", "2011-03-04T00:00:00"),
        ("1962-07", "1962-07-01T00:00:00"),
        ("1962", "1962-01-01T00:00:00"),
        ("    :  :     :  :  ", None),
        ("1970:01:01 00:00:00", None),
        ("2011:13:04 05:06:07", None),
        ("03/04/2011", None),
        ("1299215167", None),
    ],
)
def test_spellings_of_a_date(written, expected, tmp_path):
    PHOTO.save(tmp_path / "a.jpg", exif=exif({"DateTimeOriginal": written}))
    assert facts_of(tmp_path / "a.jpg").taken == expected


@pytest.mark.parametrize("suffix", ["jpg", "webp", "heic", "avif", "tif", "png"])
def test_every_format_carries_its_facts(suffix, tmp_path):
    packet = xmp('xmp:Rating="4"', bag("dc:subject", "Família", "Rome"))
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode())
    in_tiff = {"XMLPacket": packet} if suffix == "tif" else {}
    tags = exif({"DateTimeOriginal": "2011:03:04 05:06:07"}, COLOSSEUM, Make="Acme", Model="One", **in_tiff)
    PHOTO.save(tmp_path / f"a.{suffix}", exif=tags, xmp=packet, pnginfo=text)
    facts = facts_of(tmp_path)
    assert (facts.taken, facts.camera, facts.rating) == (WHEN, "Acme One", 4)
    assert facts.keywords == ("Família", "Rome")
    assert (facts.latitude, facts.longitude, facts.place) == (41.8902, 12.4922, ("Rome", "Lazio", "Italy"))


def box(name, content):
    return struct.pack(">I4s", 8 + len(content), name) + content


def test_the_boxes_of_jpeg_2000(tmp_path):
    tags = exif({"DateTimeOriginal": WHEN}).removeprefix(b"Exif\0\0")
    boxes = [b"JpgTiffExif->JP2" + tags, XMP_UUID + xmp('xmp:Rating="4"')]
    data = encoded(PHOTO, "JPEG2000") + b"".join(box(b"uuid", content) for content in boxes)
    (tmp_path / "a.jp2").write_bytes(data)
    assert (facts_of(tmp_path).taken, facts_of(tmp_path).rating) == (WHEN, 4)
    assert decode(data, 64).image.tobytes() == PHOTO.tobytes()


def test_the_headers_of_raw_files_that_are_not_tiffs():
    def directory(tags):
        block = Image.Exif()
        block.update(tags)
        return block.tobytes().removeprefix(b"Exif\0\0")

    gps = {ExifTags.GPS[name]: value for name, value in COLOSSEUM.items()}
    gps = {
        tag: value if isinstance(value, str) else tuple(map(IFDRational, value)) for tag, value in gps.items()
    }
    directories = {b"CMT1": {272: "One"}, b"CMT2": {36867: WHEN}, b"CMT4": gps}
    canon = box(b"ftyp", b"crx ") + b"".join(box(name, directory(tags)) for name, tags in directories.items())
    olympus = b"MMOR" + exif({"DateTimeOriginal": WHEN}, COLOSSEUM, Model="One")[10:]
    for header in (canon, olympus):
        metadata = combine(raw.header_metadata(BytesIO(header)))
        assert (metadata.taken, metadata.camera, metadata.position) == (WHEN, "One", (41.8902, 12.4922))


@pytest.mark.filterwarnings("error")
def test_iptc_as_photoshop_puts_it_in_a_tiff(tmp_path):
    numbers = np.frombuffer(b"\x1c\x02\x19\0\x03sea", "<u4")
    tifffile.imwrite(
        tmp_path / "a.tif", np.asarray(PHOTO), byteorder="<", extratags=[(33723, "I", 2, numbers)]
    )
    assert facts_of(tmp_path).keywords == ("sea",)


def test_png_text_after_the_pixels(tmp_path):
    chunk = b"tEXtCreation Time\0" + WHEN.encode()
    data = encoded(PHOTO, "PNG")
    late = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(data[:-12] + late + data[-12:])
    assert facts_of(tmp_path).taken == WHEN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sidecar_overrules_only_what_it_states(encoding, tmp_path):
    own = xmp('xmp:Rating="5"', bag("dc:subject", "old"))
    PHOTO.save(tmp_path / "a.jpg", xmp=own, exif=exif({"DateTimeOriginal": WHEN}, COLOSSEUM))
    edit = xmp(
        'exif:GPSLatitude="22,57.114S" exif:GPSLongitude="43,12,37.8W" xmp:ModifyDate="2024-01-01"',
        "<xmp:Rating>0</xmp:Rating>" + bag("lr:hierarchicalSubject", "Trips|Brazil", "Trips|Rio"),
    )
    (tmp_path / "a.XMP").write_text(edit.decode(), encoding)
    facts = facts_of(tmp_path)
    assert (facts.taken, facts.rating, facts.keywords) == (WHEN, 0, ("Trips", "Brazil", "Rio", "old"))
    assert (facts.latitude, facts.longitude, facts.place[0]) == (-22.9519, -43.2105, "Rio de Janeiro")


def test_the_keywords_of_windows_and_of_iptc(tmp_path):
    PHOTO.save(tmp_path / "a.jpg", exif=exif(Rating=3, XPKeywords="sea;été\0".encode("utf-16-le")))
    assert (facts_of(tmp_path).rating, facts_of(tmp_path).keywords) == (3, ("sea", "été"))
    records = b"\x1c\x02\x19\0\x03sea\x1c\x02\x19\0\x03\xe9t\xe9"
    block = b"Photoshop 3.0\08BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records
    data = encoded(PHOTO, "JPEG")
    (tmp_path / "a.jpg").write_bytes(
        data[:2] + b"\xff\xed" + struct.pack(">H", len(block) + 2) + block + data[2:]
    )
    assert facts_of(tmp_path).keywords == ("sea", "été")


def test_takeout_fills_in_a_position_and_zeros_are_none(tmp_path):
    nowhere = COLOSSEUM | {"GPSLatitude": (0.0, 0.0, 0.0), "GPSLongitude": (0.0, 0.0, 0.0)}
    PHOTO.save(tmp_path / "a.jpg", exif=exif(gps=nowhere))
    assert facts_of(tmp_path).latitude is None
    record = {
        "geoData": {"latitude": 0, "longitude": 0},
        "geoDataExif": {"latitude": 48.8584, "longitude": 2.2945},
    }
    (tmp_path / "a.jpg.supplemental-metadata.json").write_text(json.dumps(record))
    assert facts_of(tmp_path).place[0] == "Paris"


@pytest.mark.parametrize("name", ["a.xmp", "a.jpg.json"])
def test_a_damaged_sidecar_is_named_and_costs_nothing_else(name, tmp_path, caplog):
    PHOTO.save(tmp_path / "a.jpg", xmp=b"<broken", exif=exif({"DateTimeOriginal": WHEN}))
    (tmp_path / name).write_text("<x:xmpmeta")
    assert facts_of(tmp_path).taken == WHEN
    assert name in caplog.text


@pytest.mark.parametrize(
    ("position", "expected"),
    [
        ((48.8584, 2.2945), ("Paris", "Île-de-France", "France")),  # and not the quarter
        ((48.8049, 2.1204), ("Versailles", "Île-de-France", "France")),
        ((40.7440, -74.0324), ("Hoboken", "New Jersey", "United States")),  # though New York reaches it
        ((41.9009, 12.4833), ("Rome", "Lazio", "Italy")),  # though the Vatican is nearer
        ((41.9022, 12.4568), ("Vatican City", "Vatican")),
        ((38.7331, -109.5925), ("Moab", "Utah", "United States")),
        ((37.5796, 126.9770), ("Seoul", "Seoul", "South Korea")),
        ((-16.8, -179.99), ("Labasa", "Northern", "Fiji")),  # across the date line
        ((0, -30), ()),
        ((90, 0), ()),
    ],
)
def test_places(position, expected):
    assert place_of(*position) == expected
