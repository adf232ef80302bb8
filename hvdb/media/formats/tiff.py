"""The TIFF files that Pillow cannot open."""

from contextlib import suppress
from io import BytesIO
from typing import IO, Any, BinaryIO

from PIL import ExifTags, Image

from hvdb.media import color, exif_tags
from hvdb.media.formats.deferred import DeferredImage

_Tag = ExifTags.Base
_CMYK = 5


class BigEndianTiffImage(DeferredImage):
    """Pillow takes such a BigTIFF's header for a plain one. So tifffile rewrites it in the other order."""

    format = "BIGTIFF"

    def _open(self) -> None:
        assert self.fp is not None
        page = _first_page(self.fp)
        self._mode, self._size = "RGB", (page.imagewidth, page.imagelength)
        tags = Image.Exif()
        for tag in (_Tag.Orientation, _Tag.Make, _Tag.Model, _Tag.DateTime):
            if tag in page.tags:
                tags[tag] = page.tags[tag].value
        times = page.tags.valueof(ExifTags.IFD.Exif, {})
        for tag in (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized):
            if tag.name in times:
                tags.get_ifd(ExifTags.IFD.Exif)[tag] = times[tag.name]
        self.info.update(exif=tags.tobytes(), icc_profile=page.iccprofile, xmp=page.tags.valueof("XMP"))

    def _decode(self, file: IO[bytes]) -> Image.Image:
        import tifffile

        page, copy = _first_page(file), BytesIO()
        is_ycbcr = page.photometric == tifffile.PHOTOMETRIC.YCBCR  # which tifffile decodes to RGB
        tifffile.imwrite(
            copy,
            page.asarray(),
            byteorder="<",
            photometric="rgb" if is_ycbcr else page.photometric,
            planarconfig=page.planarconfig if page.samplesperpixel > 1 else None,
            extrasamples=page.extrasamples or None,
            colormap=page.colormap,
        )
        copy.seek(0)
        return color.to_8_bit(Image.open(copy, formats=["TIFF"]))  # while its tags say where white is


def open_white_is_zero(file: BinaryIO) -> Image.Image | None:
    """With 16 bits, Pillow opens such a file only in little-endian order."""
    with suppress(Exception):
        tags = exif_tags.of_tiff(file)
        if tags[_Tag.PhotometricInterpretation] == color.WHITE_IS_ZERO and tags[_Tag.BitsPerSample] == 16:
            file.seek(0)
            return BigEndianTiffImage(file)
    return None


def layout_problem(file: BinaryIO) -> str | None:
    """Why a file with a sound TIFF header could not be opened."""
    with suppress(Exception):
        tags = exif_tags.of_tiff(file)
        channels = tags[_Tag.SamplesPerPixel]
        is_cmyk_with_alpha = tags[_Tag.PhotometricInterpretation] == _CMYK and channels > 4
        layout = "CMYK with alpha" if is_cmyk_with_alpha else f"{channels} channels"
        return f"unsupported TIFF layout ({layout}); save it as RGB"
    return None


def _first_page(file: Any) -> Any:
    import tifffile

    return tifffile.TiffFile(file, name="image.tif", offset=0).pages.first
