"""Telling a video or an archive from a photo by its first bytes."""

from typing import BinaryIO

from hvdb.errors import ImageError
from hvdb.media.opening import EMPTY, as_image_errors, head_of, open_source

# HEIF, AVIF and Canon's CR3 are built like MP4.
_STILL_BRANDS = (b"avif", b"avis", b"hei", b"hev", b"mif", b"msf1", b"crx ")
_QUICKTIME_ATOMS = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip", b"pnot")
_BY_SIGNATURE = {
    b"\x1aE\xdf\xa3": "matroska",
    b"\0\0\x01\xba": "mpeg",
    b"0&\xb2u": "asf",
    b"FLV\x01": "flv",
    b"OggS": "ogg",
    b"\x06\x0e+4": "mxf",
    b"\x1f\x07\0\x3f": "dv",  # NTSC
    b"\x1f\x07\0\xbf": "dv",  # PAL
}
_ARCHIVE_SIGNATURES = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"(\xb5/\xfd", b"7z\xbc\xaf", b"Rar!")
_TAR_MARK_AT = 257
_PACKETS_CHECKED = 5


def video_container(file: BinaryIO) -> str | None:
    """FFmpeg's name for the file's container, or None if it is not a video.

    FFmpeg is never left to guess: it would also take playlists, and fetch what they name.
    """
    head = head_of(file, 1024)
    if head.startswith(b"\xff\xd8"):  # a JPEG, as most files are
        return None
    if head[4:8] in _QUICKTIME_ATOMS:
        return None if head.startswith(_STILL_BRANDS, 8) else "mov"
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        return "avi"
    # Each packet of a transport stream starts with "G". Camcorders put four bytes of time before it.
    marks = b"G" * _PACKETS_CHECKED
    if not head.startswith(b"GIF8") and (head[::188].startswith(marks) or head[4::192].startswith(marks)):
        return "mpegts"
    return _BY_SIGNATURE.get(head[:4])


def may_be_video(path: str) -> bool:
    """True also of a file that cannot be read, so that its failure is reported."""
    try:
        with open_source(path, peek=True) as file, as_image_errors():
            return video_container(file) is not None
    except ImageError as error:
        return error.cause != EMPTY


def is_archive(file: BinaryIO) -> bool:
    head = head_of(file, 512)
    return head.startswith(_ARCHIVE_SIGNATURES) or head.startswith(b"ustar", _TAR_MARK_AT)
