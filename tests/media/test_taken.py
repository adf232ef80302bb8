"""Which date is believed, and in which zone."""

import json
import struct
import unicodedata

import pytest
from helpers import picture
from media.makers import exif, facts_of, write_video, xmp

PHOTO = picture(1, (32, 24))
VANCOUVER = "+49.2800-123.1200/"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("IMG-20210314-WA0003", "2021-03-14T00:00:00"),
        ("WhatsApp Image 2021-03-14 at 15.09.26 (1)", "2021-03-14T15:09:26"),
        ("Screenshot 2021-03-14 at 3.09.26\u202fPM", "2021-03-14T15:09:26"),
        ("Bildschirmfoto 2021-03-14 um 15.09.26", "2021-03-14T15:09:26"),
        ("Screenshot_20210314-150926_Maps", "2021-03-14T15:09:26"),
        ("Screenshot_2021-03-14-15-09-26-123_com.app", "2021-03-14T15:09:26"),
        ("signal-2021-03-14-150926", "2021-03-14T15:09:26"),
        ("photo_7@14-03-2021_15-09-26", "2021-03-14T15:09:26"),
        ("PXL_20210314_150926123.MP", "2021-03-14T15:09:26"),
        ("IMG20210314150926", "2021-03-14T15:09:26"),
        ("FB_IMG_1615734566000", "2021-03-14T15:09:26"),
        ("1968-05-04 wedding", "1968-05-04T00:00:00"),
        *(
            (name, "2021-03-14T15:09:26")
            for name in (
                "스크린샷 2021-03-14 오후 3.09.26",
                unicodedata.normalize("NFD", "스크린샷 2021-03-14 오후 3.09.26"),
                "截屏2021-03-14 下午3.09.26",
                "Captura de pantalla 2021-03-14 a las 3.09.26 p. m.",
                "Screenshot 2021-03-14 at 3.09.26 PM_2",
                "2021-03-14 15.09.26 am See",
                "微信图片_20210314150926",
                "微信图片_202103141509261",
                "QQ截图20210314150926",
                "Photo Mar 14 2021, 3 09 26 PM",
                "Photo 14-03-2021, 15 09 26",
                "Photo 03-14-2021, 3 09 26 PM",
            )
        ),
        ("截屏2021-03-14 上午12.09.26", "2021-03-14T00:09:26"),
        ("스크린샷 2021-03-14 오후 12.09.26", "2021-03-14T12:09:26"),
        ("14-03-2021-10-09-26", "2021-03-14T10:09:26"),
        ("photo_7@04-03-2021_10-09-26", "2021-03-04T10:09:26"),
        *((name, "2021-03-14T00:00:00") for name in ("14.03.2021 Rome", "14 March 2021", "March 14, 2021")),
        ("2021-03-14 born 25.12.1990", "2021-03-14T00:00:00"),
        ("3.3.2021", "2021-03-03T00:00:00"),
        *(
            (either, None)
            for either in ("04.03.2021 Rome", "Photo 04-03-2021, 15 09 26", "04-03-2021-10-09-26")
        ),
        *(
            (code, None)
            for code in ("14032021", "7-14-03-2021", "14-03-2021-7", "v1.14.2021", "Omar 14 2021")
        ),
        *((barcode, None) for barcode in ("20121011", "IMG_20121011", "20121011_2", "2012101112137")),
        *((barcode, None) for barcode in ("20121011121314", "1615734566000", "4020210314150926")),
        *((code, None) for code in ("2021-13-14", "2021-03-145", "2099-03-14", "12021-03-14")),
    ],
)
def test_a_date_in_the_name(name, expected, tmp_path):
    PHOTO.save(tmp_path / f"{name}.jpg")
    assert facts_of(tmp_path).taken == expected


SHOT = {"DateTimeOriginal": "2019:12:31 23:06:38"}
SCANNED = {"DateTimeDigitized": "2020:01:01 10:00:00"}


@pytest.mark.parametrize(
    ("name", "details", "sidecar", "expected"),
    [
        ("2001-02-03", SHOT, "", "2019-12-31T23:06:38"),
        ("a", SHOT, 'exif:DateTimeOriginal="2020-01-01T08:06:38Z"', "2019-12-31T23:06:38"),
        ("a", SHOT, 'exif:DateTimeOriginal="2020-01-01T01:06:38+02:00"', "2020-01-01T01:06:38"),
        ("a", SHOT, 'exif:DateTimeOriginal="2024-07-02T09:00:00"', "2024-07-02T09:00:00"),
        ("a", SHOT, 'xmp:CreateDate="2024-07-02T09:00:00"', "2019-12-31T23:06:38"),
        ("a", SHOT, 'xmp:CreateDate="2020-01-01T09:00:00"', "2019-12-31T23:06:38"),
        ("a", {"OffsetTimeOriginal": "-09:00"}, 'xmp:CreateDate="2020-01-01T08:00Z"', "2019-12-31T23:00:00"),
        ("a", SCANNED | {"DateTimeOriginal": "1968:00:00 00:00:00"}, "", "1968-01-01T00:00:00"),
        ("1968-05-04 wedding", SCANNED, "", "1968-05-04T00:00:00"),
        ("IMG-20200101-WA0001", SCANNED, "", "2020-01-01T10:00:00"),
        ("IMG_20130712_165427", {"DateTimeDigitized": "2002:12:08 12:00:00"}, "", "2013-07-12T16:54:27"),
    ],
)
def test_the_true_date_wins(name, details, sidecar, expected, tmp_path):
    PHOTO.save(tmp_path / f"{name}.jpg", exif=exif(details))
    (tmp_path / f"{name}.xmp").write_bytes(xmp(sidecar))
    assert facts_of(tmp_path).taken == expected


def test_iptcs_date_beats_the_day_of_the_scan(tmp_path):
    block = b"Photoshop 3.0\08BIM\x04\x04\0\0\0\0\0\x0d\x1c\x02\x37\0\x0819680504\0"
    segment = b"\xff\xed" + struct.pack(">H", len(block) + 2) + block
    PHOTO.save(tmp_path / "a.jpg", exif=exif(SCANNED), extra=segment)
    assert facts_of(tmp_path).taken == "1968-05-04T00:00:00"


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a", {"location": VANCOUVER}, "2023-12-31T19:31:00"),
        ("a", {"location": VANCOUVER, "creation_time": "2024-07-01T03:31:00Z"}, "2024-06-30T20:31:00"),
        ("a", {"com.samsung.android.utc_offset": "-0800"}, "2023-12-31T19:31:00"),
        ("a", {"date": "2023-12-31T19:31:00-0800"}, "2023-12-31T19:31:00"),
        ("VID_20231231_193020", {}, "2023-12-31T19:30:20"),
        ("PXL_20240101_033020123", {"location": VANCOUVER}, "2023-12-31T19:31:00"),
        ("VID-20240101-WA0001", {}, "2024-01-01T03:31:00"),
    ],
)
def test_a_videos_time_is_local_where_anything_tells_it(name, tags, expected, tmp_path):
    tags = {"creation_time": "2024-01-01T03:31:00Z"} | tags
    write_video(tmp_path / f"{name}.mp4", [PHOTO], 0.2, tags=tags, options={"movflags": "use_metadata_tags"})
    assert facts_of(tmp_path).taken == expected


def test_a_gopros_clock_is_not_moved(tmp_path):
    tags = {"creation_time": "2023-12-31T19:31:00Z", "location": VANCOUVER}
    path = tmp_path / "a.mp4"
    write_video(path, [PHOTO], 0.2, tags=tags, prepare=lambda s: s.metadata.update(handler_name="GoPro AVC"))
    assert facts_of(path).taken == "2023-12-31T19:31:00"


def test_a_date_in_quicktimes_user_data(tmp_path):
    path = write_video(tmp_path / "a.mov", [PHOTO], 0.2, tags={"title": "2016-03-25T11:46:00+0100"})
    head, _, rest = path.read_bytes().partition(b"\xa9nam")
    path.write_bytes(head + b"date" + rest[4:28] + bytes(4) + rest[28:])
    assert facts_of(path).taken == "2016-03-25T11:46:00"


def test_takeouts_time_is_local_at_its_position(tmp_path):
    PHOTO.save(tmp_path / "a.jpg")
    record = {"photoTakenTime": {"timestamp": "1704079860"}, "geoData": {"latitude": 27.7, "longitude": 85.3}}
    (tmp_path / "a.jpg.json").write_text(json.dumps(record))
    assert facts_of(tmp_path).taken == "2024-01-01T09:16:00"


@pytest.mark.parametrize(
    ("latitude", "longitude", "town"),
    [("40.758 N", "73.9855 W", "New York City"), ("33.8568 S", "151.2153 E", "Sydney")],
)
def test_apple_photos_writes_the_directions_apart(latitude, longitude, town, tmp_path):
    PHOTO.save(tmp_path / "a.jpg")
    tags = 'exif:GPSLatitude="{}" exif:GPSLatitudeRef="{}" exif:GPSLongitude="{}" exif:GPSLongitudeRef="{}"'
    (tmp_path / "a.xmp").write_bytes(xmp(tags.format(*latitude.split(), *longitude.split())))
    assert facts_of(tmp_path).place[0] == town
