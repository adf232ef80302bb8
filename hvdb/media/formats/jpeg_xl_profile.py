"""A JPEG XL's ICC profile. imagecodecs does not pass it on, so the libjxl that it brings is asked."""

from ctypes import CDLL, byref, c_size_t, c_void_p, create_string_buffer
from importlib.util import find_spec

from hvdb.errors import ImageError

_COLOR_ENCODING = 0x100  # JXL_DEC_COLOR_ENCODING
_OF_THE_PIXELS = 1  # JXL_COLOR_PROFILE_TARGET_DATA


def icc_profile(data: bytes) -> bytes:
    """The profile of the decoded pixels. Raises ImageError where it cannot be had or applied."""
    try:
        module = find_spec("imagecodecs._jpegxl")
        libjxl = CDLL(str(module and module.origin))
        libjxl.JxlDecoderCreate.restype = c_void_p
    except (OSError, AttributeError) as error:
        raise ImageError("a JPEG XL with an ICC profile, which this build of imagecodecs hides") from error
    decoder, size = c_void_p(libjxl.JxlDecoderCreate(None)), c_size_t()
    try:
        libjxl.JxlDecoderSubscribeEvents(decoder, _COLOR_ENCODING)
        libjxl.JxlDecoderSetInput(decoder, data, c_size_t(len(data)))
        if libjxl.JxlDecoderProcessInput(decoder) != _COLOR_ENCODING:
            raise ImageError("damaged image: its ICC profile cannot be read")
        libjxl.JxlDecoderGetICCProfileSize(decoder, _OF_THE_PIXELS, byref(size))
        profile = create_string_buffer(size.value)
        libjxl.JxlDecoderGetColorAsICCProfile(decoder, _OF_THE_PIXELS, profile, size)
    finally:
        libjxl.JxlDecoderDestroy(decoder)
    if profile.raw[16:20] == b"CMYK":
        raise ImageError("a JPEG XL in CMYK; save it as RGB")
    return profile.raw
