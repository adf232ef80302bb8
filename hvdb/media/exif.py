"""The few tags that hvdb reads. Damaged metadata never costs the image."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from PIL import ExifTags, Image

_Tag = ExifTags.Base


@dataclass(frozen=True)
class Tags:
    orientation: int = 1
    taken: str | None = None
    camera: str | None = None


def read(image: Image.Image) -> Tags:
    with suppress(Exception):
        return _interpret(image.getexif())
    return Tags()


def read_tiff_header(file: BinaryIO) -> Tags:
    with suppress(Exception):
        return _interpret(_tiff_tags(file))
    return Tags()


def tiff_layout_problem(file: BinaryIO) -> str | None:
    """Why a file with a sound TIFF header could not be opened."""
    with suppress(Exception):
        tags = _tiff_tags(file)
        channels = tags[_Tag.SamplesPerPixel]
        is_cmyk_with_alpha = tags[_Tag.PhotometricInterpretation] == 5 and channels > 4
        layout = "CMYK with alpha" if is_cmyk_with_alpha else f"{channels} channels"
        return f"unsupported TIFF layout ({layout}); save it as RGB"
    return None


def _tiff_tags(file: BinaryIO) -> Image.Exif:
    file.seek(0)
    tags = Image.Exif()
    tags.load_from_fp(file)
    return tags


def _interpret(tags: Image.Exif) -> Tags:
    taken = None
    with suppress(Exception):  # cameras with no clock write zeros or blanks
        stamp = _text(tags.get_ifd(ExifTags.IFD.Exif).get(_Tag.DateTimeOriginal) or tags.get(_Tag.DateTime))
        taken = datetime.fromisoformat(stamp[:10].replace(":", "-") + stamp[10:19]).isoformat()
    make, model = _text(tags.get(_Tag.Make)), _text(tags.get(_Tag.Model))
    repeats_make = model.lower().startswith(make.lower().partition(" ")[0])
    camera = model if repeats_make else f"{make} {model}".strip()
    return Tags(int(tags.get(_Tag.Orientation, 1)), taken, camera or None)


def _text(value: object) -> str:
    return value.partition("\0")[0].strip()[:200] if isinstance(value, str) else ""
