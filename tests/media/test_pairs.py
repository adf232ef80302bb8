"""Files of one name are one picture only if their contents agree."""

import os

import pytest
from helpers import picture
from media.makers import exif, facts_of, write_dng, write_video, xmp

from hvdb.media import belong_together
from hvdb.sources.folders import Scan

PHOTO, OTHER = picture(1), picture(2)
SHOT = "2011:03:04 05:06:07"
LIVE_ID = "0F1E2D3C-4B5A-6978-8796-A5B4C3D2E1F0"


def names_in(folder):
    return [
        os.path.basename(file.path) for file in Scan([folder], videos=True, belong_together=belong_together)
    ]


@pytest.mark.parametrize(
    ("preview", "taken", "expected"),
    [
        (OTHER, SHOT, ["a.JPG"]),
        (OTHER, "2011:03:04 05:06:08", ["a.JPG"]),
        (PHOTO, "2015:01:02 03:04:05", ["a.DNG", "a.JPG"]),
        (PHOTO.point(lambda level: level // 2), None, ["a.JPG"]),
        (OTHER, None, ["a.DNG", "a.JPG"]),
    ],
)
def test_a_raw_file_goes_by_its_time_or_else_its_look(preview, taken, expected, tmp_path):
    PHOTO.save(tmp_path / "a.JPG", exif=exif({"DateTimeOriginal": SHOT}))
    write_dng(tmp_path / "a.DNG", preview, taken=taken)
    assert names_in(tmp_path) == expected


@pytest.mark.parametrize(
    ("scene", "seconds", "tags", "is_live"),
    [
        (OTHER, 3, {"com.apple.quicktime.content.identifier": LIVE_ID}, True),
        (OTHER, 3, {"creation_time": "2011-03-04T13:06:06Z"}, True),
        (PHOTO, 3, {}, True),
        (OTHER, 3, {}, False),
        (PHOTO, 3, {"creation_time": "2019-03-04T05:06:07Z"}, False),
        (PHOTO, 20, {}, False),
    ],
)
def test_a_live_photos_clip(scene, seconds, tags, is_live, tmp_path):
    note = b"Apple iOS\0" + LIVE_ID.encode()
    PHOTO.save(tmp_path / "a.JPG", exif=exif({"DateTimeOriginal": SHOT, "MakerNote": note}))
    write_video(tmp_path / "a.mov", [scene], seconds, tags=tags, options={"movflags": "use_metadata_tags"})
    assert names_in(tmp_path) == (["a.JPG"] if is_live else ["a.JPG", "a.mov"])


def test_the_answer_follows_a_replaced_file(tmp_path):
    PHOTO.save(tmp_path / "a.JPG")
    write_dng(tmp_path / "a.DNG", PHOTO)
    assert names_in(tmp_path) == ["a.JPG"]
    OTHER.save(tmp_path / "a.JPG")
    assert names_in(tmp_path) == ["a.DNG", "a.JPG"]
    (tmp_path / "a.JPG").write_bytes(b"damaged")
    assert names_in(tmp_path) == ["a.DNG", "a.JPG"]


def test_a_raw_file_has_its_own_facts_and_sidecar(tmp_path):
    write_dng(tmp_path / "a.DNG", PHOTO, orientation=6, taken=SHOT)
    (tmp_path / "a.xmp").write_bytes(xmp('xmp:Rating="2"'))
    facts = facts_of(tmp_path)
    assert (facts.width, facts.height, facts.taken, facts.rating) == (256, 384, "2011-03-04T05:06:07", 2)
