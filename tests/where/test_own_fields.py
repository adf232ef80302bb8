"""Filters on what hvdb reads from a photo."""

import pytest
from helpers import picture
from PIL import Image

from hvdb.errors import InputError


def test_filters_on_exif_dimensions_and_folder(quick, tmp_path):
    for seed, (name, taken) in enumerate(
        {
            "old/x": "2019:12:31 23:59:59",
            "trips/rome/x": "2024:06:01 12:00:00",
            "trips/y": "0000:00:00 00:00:00",
        }.items()
    ):
        exif = Image.Exif()
        exif.update({271: "Canon", 272: f"Canon EOS {seed}"})
        exif.get_ifd(0x8769)[36867] = taken
        (tmp_path / "a" / name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed, (100 + seed, 50)).save(tmp_path / f"a/{name}.jpg", exif=exif)
    quick.ingest("a")
    expected = {
        "taken<2024-06-01": [100], "taken<=2024-06-01": [100, 101], "taken=2019": [100],
        "taken>2019-12": [101],
        "camera=Canon EOS 2": [102], "width>100": [101, 102], "height!=50": [],
        "folder=a/trips/": [101, 102], "folder=rome,old": [100, 101], "path=a/old/x.jpg": [100],
        "folder=Trips/Rome": [101], "folder=trips/rome/,a/old": [100, 101], "folder=ips/rome": [],
    }  # fmt: skip
    for where, widths in expected.items():
        assert (
            sorted(hit.payload["_hvdb"]["width"] for hit in quick.search(picture(0), where=where)) == widths
        ), where
    for where in ("width>wide", "taken<03/04/2024", "camera>x", "width", "width=nan"):
        with pytest.raises(InputError):
            quick.search(picture(0), where=where)
