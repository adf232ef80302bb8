"""Pixel formats to sRGB. Pillow's `convert("RGB")` clips 16-bit, drops alpha and ignores profiles."""

from functools import lru_cache
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from hvdb.media.color_spaces import ColorSpace

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

WHITE_IS_ZERO = 0
_NEARLY_WHITE = 245
_MOST_OPAQUE_ARTWORK = 0.9  # more is a page with round corners


def to_8_bit(image: Image.Image) -> Image.Image:
    """The image in mode L, LA, RGB, RGBA, CMYK or LAB."""
    if image.mode.startswith("I") or image.mode == "F":
        return _scale_deep_grey(image)
    is_grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        return image if image.mode in ("LA", "RGBA") else image.convert("LA" if is_grey else "RGBA")
    return image if image.mode in ("L", "RGB", "CMYK", "LAB") else image.convert("L" if is_grey else "RGB")


def to_srgb(image: Image.Image, profile: ColorSpace | bytes | None) -> Image.Image:
    """An 8-bit image in sRGB, from a named colour space or an ICC profile, with nothing transparent."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    if isinstance(profile, ColorSpace):
        image = profile.to_srgb(image.convert("RGB"))
    elif profile and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if alpha:
        return Image.composite(image, Image.new("RGB", image.size, _ground(image, alpha)), alpha)
    return image


def _ground(image: Image.Image, alpha: Image.Image) -> str:
    """White, unless the artwork would vanish on it. On grey, any black in it shows too."""
    if alpha.histogram()[255] > _MOST_OPAQUE_ARTWORK * alpha.width * alpha.height:
        return "white"
    shown = image.convert("L").histogram(alpha)
    return "grey" if sum(shown[_NEARLY_WHITE:]) > 2 * sum(shown[:_NEARLY_WHITE]) else "white"


def _scale_deep_grey(image: Image.Image) -> Image.Image:
    values = np.asarray(image)
    # Only the 16-bit modes say where white is; 32-bit files use 1, 255 or 65,535 by convention.
    peak = 65535.0 if image.mode.startswith("I;16") else float(np.nanmax(values))
    white = next((level for level in (1, 255, 65535) if peak <= level), peak)
    grey = np.nan_to_num(values * np.float32(255 / white), copy=False).clip(0, 255).round().astype(np.uint8)
    if getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO:
        grey = 255 - grey  # Pillow inverts only a TIFF of up to 8 bits
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    from PIL import ImageCms  # many photos have no profile

    try:
        return ImageCms.buildTransform(
            BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )  # NOCACHE lets threads share the transform
    except ImageCms.PyCMSError:  # a broken profile, or one for other channels: viewers ignore it too
        return None
