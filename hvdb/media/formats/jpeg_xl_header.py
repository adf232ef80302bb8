"""The start of a JPEG XL codestream, as ISO/IEC 18181-1 lays it out.

The size is needed before any pixel is decoded, and the colour space after. imagecodecs tells neither, and
pillow-jxl-plugin is under the GPL.
"""

from typing import NamedTuple

from hvdb.media.color_spaces import D65, SRGB, ColorSpace, Transfer
from hvdb.media.picture import Size

_ASPECT_RATIOS = {1: (1, 1), 2: (12, 10), 3: (4, 3), 4: (3, 2), 5: (16, 9), 6: (5, 4), 7: (2, 1)}
_RGB, _GREY = 0, 1
_CUSTOM = 2
_ALPHA = 0


class CodestreamHeader(NamedTuple):
    size: Size  # before it is turned
    orientation: int = 1
    color_space: ColorSpace | None = None  # None for sRGB, and where a profile says it
    bits: int = 8  # of a sample
    needs_profile: bool = False


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        value = self._rest & ((1 << count) - 1)
        self._rest >>= count
        return value

    def number(self, *choices: tuple[int, int]) -> int:
        """Two bits choose among four pairs of an offset and a count of bits to add to it."""
        offset, count = choices[self.take(2)]
        return offset + self.take(count)

    def enum(self) -> int:
        return self.number((0, 0), (1, 0), (2, 4), (18, 6))


def read(codestream: bytes) -> CodestreamHeader:
    """The header at the start of a codestream. Raises ValueError if there is none."""
    if not codestream.startswith(b"\xff\x0a"):
        raise ValueError("no JPEG XL codestream")
    bits = _Bits(codestream[2:])
    size = _size(bits)
    if bits.take(1):  # all else has its default
        return CodestreamHeader(size)
    orientation = 1
    if bits.take(1):
        orientation = 1 + bits.take(3)
        if bits.take(1):
            _size(bits)  # at which to show it
        if bits.take(1):
            _skip_preview(bits)
        if bits.take(1):
            _skip_animation(bits)
    depth = _depth(bits)
    bits.take(1)  # whether 16 bits suffice to decode it
    for _ in range(bits.number((0, 0), (1, 0), (2, 4), (1, 12))):
        if not _skip_alpha(bits):
            return CodestreamHeader(size, orientation, None, depth, needs_profile=True)
    is_xyb = bool(bits.take(1))
    if bits.take(1):  # sRGB
        return CodestreamHeader(size, orientation, None, depth)
    if not bits.take(1):  # it has no profile
        return CodestreamHeader(size, orientation, _color_space(bits), depth)
    if is_xyb:  # libjxl cannot convert a lossy picture back to a profile, and gives linear light
        return CodestreamHeader(size, orientation, ColorSpace(transfer=Transfer.LINEAR), depth)
    return CodestreamHeader(size, orientation, None, depth, needs_profile=True)


def _size(bits: _Bits) -> Size:
    is_small = bits.take(1)

    def side() -> int:
        return 8 * (1 + bits.take(5)) if is_small else bits.number((1, 9), (1, 13), (1, 18), (1, 30))

    height = side()
    if ratio := _ASPECT_RATIOS.get(bits.take(3)):
        return height * ratio[0] // ratio[1], height
    return side(), height


def _skip_preview(bits: _Bits) -> None:
    in_eights = bits.take(1)
    side = ((16, 0), (32, 0), (1, 5), (33, 9)) if in_eights else ((1, 6), (65, 8), (321, 10), (1345, 12))
    bits.number(*side)
    if bits.take(3) not in _ASPECT_RATIOS:
        bits.number(*side)


def _skip_animation(bits: _Bits) -> None:
    bits.number((100, 0), (1000, 0), (1, 10), (1, 30))  # ticks a second: numerator
    bits.number((1, 0), (1001, 0), (1, 8), (1, 10))  # and denominator
    bits.number((0, 0), (0, 3), (0, 16), (0, 32))  # loops
    bits.take(1)  # whether it has time codes


def _depth(bits: _Bits) -> int:
    if not bits.take(1):
        return bits.number((8, 0), (10, 0), (12, 0), (1, 6))
    depth = bits.number((32, 0), (16, 0), (24, 0), (1, 6))
    bits.take(4)  # how many of a float's bits are its exponent
    return depth


def _skip_alpha(bits: _Bits) -> bool:
    """Pass over an extra channel. False if it is of another kind, after which nothing more can be read."""
    if bits.take(1):
        return True
    if bits.enum() != _ALPHA:
        return False
    _depth(bits)
    bits.number((0, 0), (3, 0), (4, 0), (1, 3))  # its scale
    name_length = bits.number((0, 0), (0, 4), (16, 5), (48, 10))
    bits.take(8 * name_length + 1)  # and whether it is premultiplied
    return True


def _color_space(bits: _Bits) -> ColorSpace | None:
    """The space of the decoded pixels."""
    model = bits.enum()
    if model not in (_RGB, _GREY):
        return None
    white = _chromaticity(bits) if bits.enum() == _CUSTOM else D65
    primaries = SRGB
    if model == _RGB and (number := bits.enum()) == _CUSTOM:
        primaries = (_chromaticity(bits), _chromaticity(bits), _chromaticity(bits), white)
    elif model == _RGB:
        primaries = ColorSpace.numbered(number, Transfer.SRGB).primaries
    if bits.take(1):
        return ColorSpace(primaries, gamma=10_000_000 / bits.take(24))
    space = ColorSpace(primaries, bits.enum())
    return None if space == ColorSpace() else space


def _chromaticity(bits: _Bits) -> tuple[float, float]:
    def coordinate() -> float:
        packed = bits.number((0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21))  # odd is negative
        return (-(packed + 1) if packed % 2 else packed) / 2_000_000

    return coordinate(), coordinate()
