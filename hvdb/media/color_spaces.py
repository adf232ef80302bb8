"""Colour spaces that a file names in place of carrying a profile: HDR, and a camera's Adobe RGB."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from PIL import Image

from hvdb.arrays import Array
from hvdb.media import exif_tags

Chromaticities = tuple[tuple[float, float], ...]  # x and y of red, green, blue and white

D65 = (0.3127, 0.3290)
SRGB: Chromaticities = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), D65)
BT2020: Chromaticities = ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), D65)
_P3: Chromaticities = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), D65)
_ADOBE: Chromaticities = ((0.640, 0.330), (0.210, 0.710), (0.150, 0.060), D65)
_PRIMARIES_BY_NUMBER = {9: BT2020, 11: _P3, 12: _P3}


class Transfer(IntEnum):
    """Numbered as in ITU-T H.273."""

    LINEAR = 8
    SRGB = 13
    PQ = 16
    HLG = 18


_WHITE_NITS = 203  # of a sheet of paper in HDR, by ITU-R BT.2408
_KNEE = 0.5  # light below this share of white is never compressed
_ROWS_AT_ONCE = 256


class ColorSpace(NamedTuple):
    """What a picture's numbers mean. The defaults are sRGB."""

    primaries: Chromaticities = SRGB
    transfer: int = Transfer.SRGB
    gamma: float | None = None  # a plain power, in place of the transfer function

    @classmethod
    def numbered(cls, primaries: int, transfer: int) -> "ColorSpace":
        """The space with these numbers in ITU-T H.273. Those that hvdb doesn't know count as sRGB's."""
        return cls(_PRIMARIES_BY_NUMBER.get(primaries, SRGB), transfer)

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (Transfer.PQ, Transfer.HLG)

    def to_srgb(self, image: Image.Image) -> Image.Image:
        """An RGB image of this space in sRGB, with HDR's highlights compressed to fit."""
        signal = np.asarray(image)
        peak = 1.0
        if self.is_hdr:
            step = max(1, min(image.size) // 128)
            peak = float(np.percentile(self._light(signal[::step, ::step]).max(axis=-1), 99.5))
        result = np.empty_like(signal)
        for top in range(0, image.height, _ROWS_AT_ONCE):
            rows = slice(top, top + _ROWS_AT_ONCE)
            result[rows] = _srgb_signal(_compress_highlights(self._light(signal[rows]), peak))
        return Image.fromarray(result)

    def _light(self, signal: Array) -> Array:
        """Linear light with sRGB's primaries, in which white is 1."""
        levels = np.arange(256) / 255
        curve = levels**self.gamma if self.gamma else _linear(levels, self.transfer)
        light = curve.astype(np.float32)[signal]
        to_xyz = _rgb_to_xyz(self.primaries)
        if self.transfer == Transfer.HLG:  # it records the scene; this is BT.2100's display of 1,000 nits
            luminance = light @ to_xyz[1]
            light *= (1000 / _WHITE_NITS * luminance**0.2)[..., None]
        to_srgb = np.linalg.solve(_rgb_to_xyz(SRGB), to_xyz)
        return np.asarray(np.maximum(light @ to_srgb.T, 0))


def declared_by(image: Image.Image) -> ColorSpace | None:
    """The space that an image's header names, if that and not its ICC profile says how to show it."""
    if named := image.info.get("color_space"):  # set by hvdb.media.formats
        assert isinstance(named, ColorSpace)
        return named
    if not image.info.get("icc_profile") and exif_tags.marks_adobe_rgb(image):
        return ColorSpace(_ADOBE, gamma=563 / 256)
    return None


def _linear(signal: Array, transfer: int) -> Array:
    if transfer == Transfer.PQ:  # SMPTE ST 2084
        power = signal ** (1 / 78.84375)
        share = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        return np.asarray(share ** (1 / 0.1593017578125) * 10_000 / _WHITE_NITS)
    if transfer == Transfer.HLG:  # ITU-R BT.2100
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    if transfer == Transfer.LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _rgb_to_xyz(primaries: Chromaticities) -> Array:
    """The matrix to XYZ, scaled so that the space's own white becomes D65."""
    xyz = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*primaries, D65)], np.float32)
    channels, white, daylight = xyz[:3].T, xyz[3], xyz[4]
    return np.asarray(channels * np.linalg.solve(channels, white) * (daylight / white)[:, None])


def _compress_highlights(light: Array, peak: float) -> Array:
    """Reinhard's extended curve above the knee, which takes the peak to white. It keeps each pixel's hue."""
    if peak <= 1:
        return light
    brightest = np.maximum(light.max(axis=-1, keepdims=True), _KNEE)
    excess, peak_excess = (brightest - _KNEE) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
    compressed = excess * (1 + excess / peak_excess**2) / (1 + excess)
    return np.asarray(light * (_KNEE + (1 - _KNEE) * compressed) / brightest)


def _srgb_signal(light: Array) -> Array:
    light = light.clip(0, 1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray((255 * signal).round(), np.uint8)
