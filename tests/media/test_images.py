"""The right pixels from every ordinary file."""

import struct
import subprocess
import sys
import zlib
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from helpers import counts, everything, picture
from media.makers import encoded, facts_of, write_dng
from PIL import Image, ImageCms

from hvdb.errors import ImageError
from hvdb.media import decode

pillow_heif.register_heif_opener()

PHOTO = picture(1)
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def pixels(source):
    return np.asarray(decode(source, 512).image, float)


def assert_shows(source, expected, tolerance=4):
    assert pixels(source).shape == np.shape(expected)
    assert np.abs(pixels(source) - np.asarray(expected)).mean() < tolerance


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "HEIF", "AVIF"])
def test_the_format_comes_from_the_content(format, tmp_path):
    (tmp_path / "wrong.JPG").write_bytes(
        encoded(PHOTO, format, **({} if format == "TIFF" else {"quality": 95}))
    )
    assert_shows(tmp_path / "wrong.JPG", PHOTO, tolerance=7)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation_is_applied_once(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = encoded(Image.fromarray(STORED[orientation](np.asarray(PHOTO))), format, exif=exif.tobytes())
    assert_shows(data, PHOTO, tolerance=9)
    assert (decode(data, 8).width, decode(data, 8).height) == PHOTO.size
    assert_shows(Image.open(BytesIO(data)), PHOTO, tolerance=9)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "MPO", "TIFF"])
def test_the_first_frame_is_taken(format):
    assert_shows(encoded(PHOTO, format, save_all=True, append_images=[picture(2)]), PHOTO, tolerance=9)


def test_cmyk():
    assert_shows(encoded(PHOTO.convert("CMYK"), "JPEG", quality=95), PHOTO)


def test_alpha_goes_on_white():
    assert_shows(
        encoded(Image.new("RGBA", (4, 4), (200, 0, 0, 128)), "PNG"), np.full((4, 4, 3), (227, 127, 127)), 1
    )
    assert_shows(encoded(Image.new("LA", (4, 4), (0, 0)), "PNG"), np.full((4, 4, 3), 255), 1)
    assert_shows(encoded(Image.new("P", (4, 4), 0), "GIF", transparency=0), np.full((4, 4, 3), 255), 1)


@pytest.mark.parametrize(
    ("value", "format"), [(np.uint16(0x4040), "PNG"), (np.uint16(0x4040), "TIFF"), (np.float32(0.25), "TIFF")]
)
def test_deep_pixels_are_scaled(value, format):
    assert_shows(encoded(Image.fromarray(np.full((4, 4), value)), format), np.full((4, 4, 3), 64), 1)


def test_profiles_are_converted():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"#XYZ").replace(b"bXYZ", b"rXYZ").replace(b"#XYZ", b"bXYZ")
    for mode in ("RGB", "RGBA"):
        assert_shows(
            encoded(PHOTO.convert(mode), "PNG", icc_profile=swapped), np.asarray(PHOTO)[..., ::-1], 2
        )
    assert_shows(encoded(PHOTO, "PNG", icc_profile=b"broken"), PHOTO, 0.1)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_raw_is_read_through_its_preview(tmp_path, orientation):
    write_dng(tmp_path / "a.DNG", Image.fromarray(STORED[orientation](np.asarray(PHOTO))), orientation)
    assert_shows(tmp_path / "a.DNG", PHOTO, tolerance=7)
    decoded = decode(tmp_path / "a.DNG", 64)
    assert (decoded.width, decoded.height, facts_of(tmp_path).camera) == (384, 256, "Acme One")


def test_a_raw_and_jpeg_pair_counts_once(quick, tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("pair.DNG", "alone.dng"):
        write_dng(tmp_path / "a" / name, PHOTO, 1)
    PHOTO.save(tmp_path / "a/pair.JPG")
    quick.ingest("a")
    assert set(everything(quick)) == {str(tmp_path / "a" / name) for name in ("pair.JPG", "alone.dng")}


def test_the_pixel_limit_is_read_from_the_header():
    data = bytearray(encoded(PHOTO, "PNG"))
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(ImageError, match="more than 268,435,456 pixels"):
        decode(bytes(data), 64)
    with pytest.raises(ImageError, match="more than 6,000 pixels"):
        decode(encoded(PHOTO, "PNG"), 64, max_pixels=6000)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_strip_and_200_megapixels_fit_in_a_gigabyte(demo, tmp_path):
    (tmp_path / "big").mkdir()
    PHOTO.resize((790, 36_861), Image.Resampling.NEAREST).save(tmp_path / "big/strip.png", compress_level=1)
    PHOTO.resize((16_320, 12_240), Image.Resampling.NEAREST).save(tmp_path / "big/huge.jpg")
    demo.close()
    script = "import hvdb; assert hvdb.open('db').ingest('big').added == 2"
    script += "; print(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert int(status.split("VmHWM:")[1].split()[0]) < 1_000_000


def test_public_format_samples(library, shared):
    report = library.ingest(shared / "formats")
    assert [(each.path.rpartition("/")[2], "CMYK with alpha" in each.reason) for each in report.failed] == [
        ("hpredict_cmyk.tiff", True)
    ]
    assert counts(report) == {"added": 191, "failed": 1}
    for path in (shared / "formats/exif-orientation").glob("*.jpg"):
        kind = path.stem.split("_")[0]
        hits = library.search(path, k=8 if kind == "Landscape" else 2, rerank="none")
        assert all(kind in hit.path and hit.score >= 0.98 for hit in hits), [
            (hit.path, hit.score) for hit in hits
        ]
