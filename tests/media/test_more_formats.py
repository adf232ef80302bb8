"""Formats and colour spaces that Pillow cannot read alone, and files that are nearly right."""

import os
import struct
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
import xxhash
from helpers import picture
from media.makers import difference, encoded, exif, facts_of, hdr_signal, linear_light, xmp
from PIL import ExifTags, Image, PngImagePlugin

from hvdb.errors import ImageError
from hvdb.media import content_hash, decode, open_media

SAMPLES = Path(__file__).with_name("samples")
PHOTO = picture(1)
PIXELS = np.asarray(PHOTO)
HALVES = np.repeat([[(200, 30, 30), (30, 30, 200)]] * 16, 12, axis=1)


def shown(source):
    return decode(source, 512).image


def big_tiff(pixels, **options):
    buffer = BytesIO()
    tifffile.imwrite(buffer, pixels, bigtiff=True, byteorder=">", photometric="rgb", **options)
    return buffer.getvalue()


def psd(planes, bits=8, resources=()):
    """An RGB file without layers or compression."""
    header = struct.pack(">4sH6xHIIHHI", b"8BPS", 1, *planes.shape, bits, 3, 0)
    blocks = b"".join(
        struct.pack(">4sH2xI", b"8BIM", number, len(data)) + data + bytes(len(data) % 2)
        for number, data in resources
    )
    return (
        header
        + struct.pack(">I", len(blocks))
        + blocks
        + bytes(6)
        + planes.astype(f">u{bits // 8}").tobytes()
    )


PLANES = PIXELS.transpose(2, 0, 1)
LIGHT = linear_light(PHOTO)  # imagecodecs declares deep pixels to be linear
FILES = {
    "a.jp2": encoded(PHOTO, "JPEG2000"),
    "a.j2k": encoded(PHOTO, "JPEG2000", no_jp2=True),
    "a.jxl": imagecodecs.jpegxl_encode(PIXELS, lossless=True),
    "lossy.jxl": imagecodecs.jpegxl_encode(PIXELS, distance=0.3, usecontainer=True),
    "10_bits.jxl": imagecodecs.jpegxl_encode(
        (LIGHT * 1023).astype(np.uint16), bitspersample=10, lossless=True
    ),
    "16_bits.jxl": imagecodecs.jpegxl_encode((LIGHT * 65535).astype(np.uint16), lossless=True),
    "alpha.jxl": imagecodecs.jpegxl_encode(np.asarray(PHOTO.convert("RGBA")), lossless=True),
    "animated.jxl": imagecodecs.jpegxl_encode(np.stack([PIXELS, 255 - PIXELS]), lossless=True),
    "a.psd": psd(PLANES),
    "16_bits.psd": psd(PLANES.astype(int) * 257, 16),
    "saved_selection.psd": psd(np.concatenate([PLANES, 0 * PLANES[:1]])),
    "big_endian.tif": big_tiff(PIXELS),
    "big_endian_16_bits.tif": big_tiff(PIXELS.astype(np.uint16) * 257, compression="lzw"),
    "a.insp": encoded(PHOTO, "JPEG", quality=98, subsampling=0),
    "a.jpg_large": encoded(PHOTO, "JPEG", quality=98, subsampling=0),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_its_picture(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    facts = facts_of(tmp_path)
    assert (facts.width, facts.height, facts.kind) == (*PHOTO.size, "photo")
    assert difference(shown(tmp_path / name), PHOTO) < 2


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_picture_or_an_image_error(name):
    random = np.random.default_rng(0)
    with pytest.raises(ImageError):
        shown(FILES[name][: len(FILES[name]) // 4])
    for _ in range(15):
        data = np.frombuffer(FILES[name], np.uint8).copy()
        data[random.integers(4, 200, 3)] = random.integers(0, 256, 3)
        with suppress(ImageError):
            assert decode(data.tobytes(), 64, max_pixels=100_000).image.mode == "RGB"


@pytest.mark.parametrize("name", ["16_bits.psb", "cmyk.psd", "indexed.psd", "from_turned_jpeg.jxl"])
def test_files_of_other_encoders(name):
    assert difference(shown(SAMPLES / name), HALVES) < 4
    assert (facts_of(SAMPLES / name).width, facts_of(SAMPLES / name).height) == (24, 16)


def test_jpeg_xl_keeps_its_exif():
    assert facts_of(SAMPLES / "from_turned_jpeg.jxl").taken == "2011-03-04T05:06:07"


@pytest.mark.parametrize("name", ["adobe_rgb.jxl", "lossy_with_profile.jxl"])
def test_jpeg_xl_in_another_colour_space(name):
    assert np.abs(np.asarray(shown(SAMPLES / name), int) - (20, 180, 60)).max() <= 8


def test_a_psd_without_a_flattened_picture_shows_its_thumbnail():
    not_flattened = (1057, b"\0\0\0\1\0")
    thumbnail = (1036, bytes(28) + encoded(PHOTO, "JPEG", quality=95))
    assert difference(shown(psd(0 * PLANES + 255, resources=[not_flattened, thumbnail])), PHOTO) < 4
    with pytest.raises(ImageError, match="Maximize Compatibility"):
        shown(psd(0 * PLANES + 255, resources=[not_flattened]))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("trailer", [b"", b"\0\0\x01\x0aImage_UTC_Data1700000000000SEFT"])
def test_a_jpeg_may_lack_its_end_marker_but_no_more(progressive, trailer):
    whole = encoded(PHOTO, "JPEG", progressive=progressive)
    assert difference(shown(whole[:-2] + trailer), shown(whole)) == 0
    with pytest.raises(ImageError, match="truncated"):
        shown(whole[:-150])


def test_a_png_with_long_xmp(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp('xmp:Rating="4"', " " * 3_000_000).decode(), zip=True)
    PHOTO.save(tmp_path / "a.png", pnginfo=text)
    assert difference(shown(tmp_path / "a.png"), PHOTO) == 0
    assert facts_of(tmp_path / "a.png").rating == 4


@pytest.mark.parametrize(("index", "expected"), [("R03", (20, 180, 60)), ("R98", (103, 179, 71))])
def test_adobe_rgb_that_only_exif_marks(index, expected):
    tags = Image.Exif()
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: index}}
    data = encoded(Image.new("RGB", (16, 16), (103, 179, 71)), "JPEG", exif=tags.tobytes(), quality=100)
    assert np.abs(np.asarray(shown(data), int) - expected).max() <= 8


def hdr_file(format, signal, transfer):
    if format == "png":
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([9, transfer, 0, 1]))
        return encoded(Image.fromarray((signal * 255).round().astype(np.uint8)), "PNG", pnginfo=chunks)
    if format == "avif":
        deep = (signal * 1023).round().astype(np.uint16)
        return imagecodecs.avif_encode(
            deep, 95, bitspersample=10, primaries=9, transfer=transfer, matrix=9, speed=10
        )
    buffer, deep = BytesIO(), (signal * 65535).round().astype(np.uint16)
    pillow_heif.from_bytes("RGB;16", deep.shape[1::-1], deep.tobytes()).save(
        buffer,
        quality=95,
        chroma=444,
        color_primaries=9,
        transfer_characteristics=transfer,
        matrix_coefficients=9,
    )
    return buffer.getvalue()


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
@pytest.mark.parametrize("format", ["heic", "avif", "png"])
def test_hdr_looks_like_the_ordinary_picture(format, transfer):
    signal = hdr_signal(PHOTO, transfer)
    assert difference(255 * signal, PHOTO) > 15
    assert difference(shown(hdr_file(format, signal, transfer)), PHOTO) < 5


def test_highlights_are_compressed_and_not_cut_off():
    ramp = np.broadcast_to(np.linspace(0, 255, 16)[None, :, None], (16, 16, 3))
    levels = np.asarray(shown(hdr_file("png", hdr_signal(ramp, 16, gain=5), 16)), int)[0, :, 1]
    assert (np.diff(levels) > 0).all()
    assert (levels[0], levels[-1]) == (0, 255)


def test_facts_need_no_pixels_and_know_no_limit(tmp_path):
    data = bytearray(encoded(PHOTO, "JPEG", exif=exif(Model="One")))
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 50_000, 60_000)
    (tmp_path / "a.jpg").write_bytes(data)
    with open_media(tmp_path / "a.jpg") as media:
        assert (media.facts().width, media.facts().camera) == (60_000, "One")
        with pytest.raises(ImageError, match="more than 268,435,456 pixels"):
            media.pictures(64)


def test_all_comes_from_the_file_that_was_opened(tmp_path):
    path, data = tmp_path / "a.png", encoded(PHOTO, "PNG")
    path.write_bytes(data)
    status = path.stat()
    with open_media(path) as media:
        picture(2, (50, 40)).save(tmp_path / "new.png")
        os.replace(tmp_path / "new.png", path)
        assert media.hash == xxhash.xxh3_128_hexdigest(data) != content_hash(path)
        assert (media.size, media.mtime_ns) == (status.st_size, status.st_mtime_ns)
        assert (media.inode, media.ctime_ns) == (status.st_ino, status.st_ctime_ns)
        for _ in range(2):
            assert difference(media.pictures(512)[0].image, PHOTO) == 0
            assert media.facts().width == PHOTO.width
