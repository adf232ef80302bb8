"""Making photos and videos as cameras, phones and editors write them."""

from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import tifffile
from PIL import ExifTags, Image

from hvdb.media import open_media
from hvdb.sources.folders import Scan

RATE = 10
# From linear sRGB to BT.2020, as ITU-R BT.2087 prints it.
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def encoded(image, format, **options):
    buffer = BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def difference(image, expected):
    assert np.shape(image) == np.shape(expected)
    return np.abs(np.asarray(image, float) - np.asarray(expected)).mean()


def exif(details=None, gps=None, **tags):
    """EXIF from the names of its tags."""
    block = Image.Exif()
    block.update({ExifTags.Base[name]: value for name, value in tags.items()})
    if details:
        block[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in details.items()}
    if gps:
        block[ExifTags.IFD.GPSInfo] = {ExifTags.GPS[name]: value for name, value in gps.items()}
    return block.tobytes()


def xmp(attributes="", elements=""):
    return f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
 {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>""".encode()


def bag(name, *items):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:Bag></{name}>"


def facts_of(path):
    """A file's facts, with the sidecars that a scan finds for it."""
    (file,) = Scan([path], videos=True)
    with open_media(file.path, file.sidecars) as media:
        return media.facts()


def linear_light(image):
    srgb = np.asarray(image) / 255
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def hdr_signal(image, transfer, gain=1):
    """An sRGB picture in BT.2020 with PQ (16) or HLG (18), from 0 to 1, with white at 203 nits × gain."""
    nits = 203 * gain * linear_light(image) @ TO_BT2020.T
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    luminance = np.maximum(nits @ (0.2627, 0.6780, 0.0593), 1e-6)[..., None] / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def write_video(
    path,
    scenes,
    seconds=2,
    codec="mpeg4",
    key_every=RATE,
    tags=(),
    options=None,
    prepare=None,
    matrix="ITU601",
):
    """Show each scene for some seconds. `prepare` may change the stream before the first frame."""
    with av.open(str(path), "w", options=options or {}) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, RATE)
        stream.width, stream.height = scenes[0].size
        stream.bit_rate, stream.gop_size = 400_000, key_every
        stream.codec_context.thread_count = 1
        stream.options = {"sc_threshold": "1000000000"} if codec == "mpeg4" else {}
        if prepare:
            prepare(stream)
        for number in range(round(len(scenes) * seconds * RATE)):
            frame = av.VideoFrame.from_image(scenes[int(number / (seconds * RATE))])
            frame = frame.reformat(
                format=stream.pix_fmt, dst_colorspace=matrix, dst_color_range=stream.color_range or 1
            )
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_dng(path, preview, orientation=1, taken=None):
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (274, "H", 1, orientation),
        (271, "s", 0, "Acme"),
        (272, "s", 0, "One"),
    ]
    if taken:
        tags.append((36867, "s", 0, taken))
    with tifffile.TiffWriter(path) as file:
        jpeg = iter([encoded(preview, "JPEG", quality=95, subsampling=2)])
        shape = (preview.height, preview.width, 3)
        file.write(
            jpeg,
            shape=shape,
            dtype="uint8",
            compression="zlib",  # tifffile has no JPEG codec, so the tag is corrected below
            photometric="ycbcr",
            rowsperstrip=shape[0],
            subfiletype=1,
            subifds=1,
            extratags=tags,
        )
        mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        file.write(
            np.full((4 * shape[0], 4 * shape[1]), 900, np.uint16),
            photometric="cfa",
            subfiletype=0,
            extratags=mosaic,
        )
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(7)
