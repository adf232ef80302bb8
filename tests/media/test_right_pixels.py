"""Files whose pixels are easily decoded wrongly."""

from io import BytesIO

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import picture
from media.makers import difference, encoded, exif, facts_of, write_dng, write_video, xmp
from PIL import Image, ImageCms, ImageDraw, ImageOps

from hvdb.errors import ImageError
from hvdb.media import decode, open_media

pillow_heif.register_heif_opener()

PHOTO = picture(1)
TIFF = 'xmlns:tiff="http://ns.adobe.com/tiff/1.0/"'


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("tags", [[], [(271, "s", 0, "Nikon"), (272, "s", 0, "LS-5000")]])
def test_a_scanners_grey_tiff_is_no_raw_file(order, tags, tmp_path):
    grey = picture(1, (160, 128)).convert("L")
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(grey, np.uint16) * 257, byteorder=order, extratags=tags)
    assert difference(decode(tmp_path / "a.tif", 128).image, grey.convert("RGB")) < 0.1


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bigtiff", [False, True])
@pytest.mark.parametrize(("kind", "white"), [("u1", 255), ("u2", 65535), ("f4", 1)])
def test_a_tiff_whose_white_is_zero_is_no_negative(order, bigtiff, kind, white, tmp_path):
    grey = picture(1, (160, 128)).convert("L")
    ink = ((255 - np.asarray(grey, float)) * white / 255).astype(kind)
    tifffile.imwrite(tmp_path / "a.tif", ink, byteorder=order, bigtiff=bigtiff, photometric="miniswhite")
    assert difference(decode(tmp_path / "a.tif", 128).image, grey.convert("RGB")) < 0.1


def test_a_raw_file_whose_preview_cannot_be_read_is_developed(tmp_path):
    write_dng(tmp_path / "a.dng", PHOTO)
    data = (tmp_path / "a.dng").read_bytes()
    (tmp_path / "a.dng").write_bytes(data.replace(b"\xff\xdb\0C", b"\xff\x01\0C"))  # the JPEG's tables
    assert decode(tmp_path / "a.dng", 128).image.size == (192, 128)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "heic", "avif", "dng"])
@pytest.mark.parametrize(("own", "stated"), [(1, 6), (6, 6), (6, 3), (8, 5)])
def test_a_sidecars_orientation_replaces_the_files(suffix, own, stated, tmp_path):
    path, sidecar = tmp_path / f"a.{suffix}", tmp_path / "a.xmp"
    write_dng(path, PHOTO, own) if suffix == "dng" else PHOTO.save(path, exif=exif(Orientation=own))
    sidecar.write_bytes(xmp(f'{TIFF} tiff:Orientation="{stated}"'))
    expected = ImageOps.exif_transpose(
        Image.open(BytesIO(encoded(PHOTO, "PNG", exif=exif(Orientation=stated))))
    )
    with open_media(path, [sidecar]) as media:
        assert difference(media.pictures(64)[0].image, expected) < 6
        assert media.facts().width / media.facts().height == expected.width / expected.height
    assert difference(decode(path, 64).image, expected) < 6


def test_an_exported_jpeg_is_not_turned_again_by_its_raw_files_sidecar(tmp_path):
    PHOTO.rotate(-90, expand=True).save(tmp_path / "a.jpg")
    stated = f'{TIFF} tiff:Orientation="6" tiff:ImageWidth="6000" tiff:ImageLength="4000"'
    (tmp_path / "a.xmp").write_bytes(xmp(stated))
    assert (facts_of(tmp_path).width, facts_of(tmp_path).height) == (64, 96)


@pytest.mark.parametrize(("mode", "format"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "GIF")])
@pytest.mark.parametrize(("ink", "ground"), [(255, 128), (225, 255), (0, 255)])
def test_only_white_artwork_goes_on_grey(mode, format, ink, ground):
    artwork = Image.new("RGBA", (40, 40))
    ImageDraw.Draw(artwork).ellipse((5, 5, 35, 35), (ink, ink, ink), "black")
    shown = decode(encoded(artwork.convert(mode), format), 40).image
    assert (shown.getpixel((20, 20)), shown.getpixel((0, 0))) == ((ink,) * 3, (ground,) * 3)


def test_a_jpeg_xls_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"#XYZ").replace(b"bXYZ", b"rXYZ").replace(b"#XYZ", b"bXYZ")
    data = imagecodecs.jpegxl_encode_jpeg(encoded(PHOTO, "JPEG", quality=95, icc_profile=swapped))
    assert difference(decode(bytes(data), 64).image, np.asarray(PHOTO)[..., ::-1]) < 4


def dolby_vision_unit(rpu_profile, is_full_range):
    """H.265's unit 62, with a mapping that has one straight piece for each channel."""
    header = f"000010 00000010010 {rpu_profile:04b} 0000 1 0 00 000011000 01 {is_full_range:b}"
    header += "011 011 00101 0 000 0 1 0 0 1 1 1"
    pivots, piece = f"1 {0:010b} {1023:010b}", f"1 1 0 1 {0x2AAAAA:023b} 010 {0x2AAAAA:023b}"
    bits = (header + 3 * pivots + "1 1" + 3 * piece).replace(" ", "")
    bits += "0" * (-len(bits) % 8)
    return b"\0\0\0\1\x7c\1\x19" + int(bits, 2).to_bytes(len(bits) // 8) + b"CRC.\x80"


def test_only_dolby_vision_without_a_base_layer_is_refused(tmp_path):
    plain = write_video(tmp_path / "plain.ts", [PHOTO], 0.2, codec="libx265")
    for name, unit in {"5.ts": dolby_vision_unit(0, True), "8.ts": dolby_vision_unit(1, False)}.items():
        with av.open(str(plain)) as source, av.open(str(tmp_path / name), "w") as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            for packet in filter(lambda packet: packet.size, source.demux()):
                marked = av.Packet(bytes(packet) + unit)
                marked.pts, marked.dts, marked.time_base = packet.pts, packet.dts, packet.time_base
                marked.stream = stream
                target.mux(marked)
    assert difference(decode(tmp_path / "8.ts", 64).image, PHOTO) < 6
    with pytest.raises(ImageError, match="Dolby Vision profile 5"):
        decode(tmp_path / "5.ts", 64)
