"""Camera RAW files, read through the preview that the camera embedded."""

from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO

from PIL import ExifTags, Image

from hvdb.media import exif_tags
from hvdb.media.formats.boxes import metadata_in_uuid_boxes
from hvdb.media.metadata import embedded
from hvdb.media.metadata.metadata_values import MetadataValues
from hvdb.media.opening import head_of
from hvdb.media.picture import Size

_LIBRAW_FLIP_TO_ORIENTATION = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}
# Olympus and Panasonic write TIFFs, but for these first bytes.
_TIFF_MARK_BY_MAKERS_OWN = {b"IIRO": b"II*\0", b"IIRS": b"II*\0", b"MMOR": b"MM\0*", b"IIU\0": b"II*\0"}
_Tag = ExifTags.Base
_FINISHED_COLOURS = (0, 1, 2, 3, 5, 6, 8)  # TIFF's numbers for grey, RGB, palette, CMYK, YCbCr and Lab
_RAW_TAGS = (_Tag.DNGVersion, _Tag.CFARepeatPatternDim, 33424, 34310, 65024)  # then Kodak's, Leaf's, Kodak's
_RAW_MARKS = (b"CR\2", b"IIII", b"MMMM")  # after the TIFF header: Canon's and Phase One's
_HEADER_BYTES = 1 << 20
_MAX_BYTES = 1 << 29  # LibRaw reads from memory, and no camera writes a larger file


@dataclass(frozen=True)
class RawFile:
    """What the RAW file says, where its preview may say less."""

    size: Size
    orientation: int
    metadata: list[MetadataValues]
    preview: Image.Image | None  # as the sensor lay, not yet turned upright


def read(file: BinaryIO) -> RawFile | None:
    """The header and the preview of a RAW file; None if the file is not one."""
    if file.seek(0, 2) > _MAX_BYTES or _is_plain_tiff(file):
        return None
    import rawpy

    with rawpy.RawPy() as raw:
        try:
            file.seek(0)
            raw.open_buffer(file)
        except rawpy.LibRawError:
            return None
        preview = None
        # rawpy has no type for the H.265 preview of a CR3 that was shot in HDR.
        with suppress(rawpy.LibRawError, NotImplementedError, OSError):
            preview = _image_of(raw.extract_thumb().data)
        sizes = raw.sizes
    orientation = _LIBRAW_FLIP_TO_ORIENTATION.get(sizes.flip, 1)
    metadata = header_metadata(file)
    if preview is not None:
        metadata += embedded.read(preview)
    return RawFile((sizes.width, sizes.height), orientation, metadata, preview)


def develop(file: BinaryIO) -> Image.Image:
    """The picture from the sensor's own values, for a file without a preview."""
    import rawpy

    with rawpy.RawPy() as raw:
        file.seek(0)
        raw.open_buffer(file)
        return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))


def header_metadata(file: BinaryIO) -> list[MetadataValues]:
    """What the EXIF and XMP in a RAW file's own header say."""
    head = head_of(file, _HEADER_BYTES)
    if head[4:12] == b"ftypcrx ":
        return embedded.read_blocks(_canon_tags(head), metadata_in_uuid_boxes(file).get("xmp"))
    if tiff_mark := _TIFF_MARK_BY_MAKERS_OWN.get(head[:4]):
        file = BytesIO(tiff_mark + head[4:])
    return embedded.read_blocks(exif_tags.of_tiff(file))


def _is_plain_tiff(file: BinaryIO) -> bool:
    """Whether it is a TIFF that does not say it is RAW. LibRaw would take any 16-bit grey for a sensor's."""
    tags = exif_tags.of_tiff(file)
    starts_with_a_cameras_preview = tags.get(_Tag.NewSubfileType) == 1 and _Tag.Make in tags
    return tags.get(_Tag.PhotometricInterpretation) in _FINISHED_COLOURS and not (
        starts_with_a_cameras_preview
        or any(tag in tags for tag in _RAW_TAGS)
        or head_of(file, 12).startswith(_RAW_MARKS, 8)
    )


def _canon_tags(head: bytes) -> Image.Exif:
    """A CR3 has each of EXIF's directories in a box, as a TIFF of its own."""
    tags = Image.Exif()
    with suppress(Exception):
        main, details, gps = (
            exif_tags.of_tiff(BytesIO(head.partition(box)[2])) for box in (b"CMT1", b"CMT2", b"CMT4")
        )
        tags.update(main)
        tags.update({ExifTags.IFD.Exif: dict(details), ExifTags.IFD.GPSInfo: dict(gps)})
    return tags


def _image_of(thumbnail: Any) -> Image.Image:
    if isinstance(thumbnail, bytes):
        return Image.open(BytesIO(thumbnail), formats=["JPEG"])
    return Image.fromarray(thumbnail.squeeze())
