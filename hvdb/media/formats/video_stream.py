"""Seeking and decoding with FFmpeg, through PyAV."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, dropwhile
from typing import Any, BinaryIO, Self

import av
import numpy as np
from av import VideoFrame
from PIL import Image

from hvdb.errors import ImageError
from hvdb.media.color_spaces import BT2020, ColorSpace
from hvdb.media.metadata.video_tags import camcorder_time
from hvdb.media.picture import Picture, Size, upright, upright_size

# The signs of a, b, c and d in a display matrix, as an EXIF orientation.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_MOST_DAMAGED_PACKETS = 100
_NO_FRAME = "damaged video: no frame can be decoded"


class VideoStream:
    """The main picture stream of an open file. Times are in seconds from its first frame."""

    def __init__(self, file: BinaryIO, container: str) -> None:
        file.seek(0)
        self._format = container
        self._container = av.open(
            file, "r", format=container, options={"export_xmp": "1"}, metadata_errors="replace"
        )
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in self._container.streams.video if not stream.disposition & cover]
        if not streams or streams[0].codec_context is None:
            self._container.close()
            raise ImageError("a video in a codec that hvdb cannot read" if streams else "sound without video")
        self._stream = streams[0]
        self._stream.codec_context.thread_count = 1  # each thread of an ingest has a file of its own
        self._tick = float(self._stream.time_base or 0)
        self._start = self._stream.start_time or 0
        tags = self._stream.metadata | self._container.metadata
        self.tags = {name.lower(): value for name, value in tags.items()}
        if container == "mpegts" and (first := next(self._packets_from(0), None)):
            self.tags["date"] = camcorder_time(bytes(first)) or ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def duration(self) -> float:
        """The length. A recording that was streamed doesn't state it, and is read to its end."""
        if self._stream.duration:
            return round(self._stream.duration * self._tick, 3)
        if self._container.duration:
            return round(self._container.duration / av.time_base, 3)
        ends = ((packet.pts or 0) + (packet.duration or 0) for packet in self._packets_from(0))
        return self._seconds(max(ends, default=0))

    def shown_size(self) -> Size:
        """The width and height, upright. PyAV gives the rotation only with a frame."""
        frame = next(self.frames_from(0), None)
        if frame is None:
            raise ImageError(_NO_FRAME)
        if _has_dolbys_own_colours(frame):
            raise ImageError("Dolby Vision profile 5, whose colours hvdb cannot decode; convert it to HDR10")
        return upright_size(self._size_in_square_pixels(frame), _orientation(frame))

    def key_frames(self, times: Iterable[float]) -> Iterator[VideoFrame]:
        """The key frame near each time, each once."""
        seen = set()
        for time in times:
            packets = self._packets_from(time)
            key = next(packets, None)
            if key is None or (key.pts, key.dts) in seen:
                continue
            seen.add((key.pts, key.dts))
            if frame := next(self._decode(chain([key], packets)), None):
                yield frame

    def frames_from(self, time: float) -> Iterator[VideoFrame]:
        """The frames from the key frame near a time to the end."""
        return self._decode(self._packets_from(time))

    def frame_at(self, time: float) -> VideoFrame:
        """The frame that shows at a time."""
        lead = 0.0
        while True:
            frames = self.frames_from(time - lead)
            shown = next(frames, None)
            if lead >= time or (shown and self.time_of(shown) <= time):
                break
            lead = max(1, 2 * lead)  # without an index, a seek finds the key frame after the time
        if shown is None:
            raise ImageError(_NO_FRAME)
        while self.time_of(shown) < time and (frame := next(frames, None)) and self.time_of(frame) <= time:
            shown = frame
        return shown

    def time_of(self, frame: VideoFrame) -> float:
        """When a frame shows, to the millisecond."""
        return self._seconds(frame.pts if frame.pts is not None else frame.dts or 0)

    def picture(self, frame: VideoFrame, side: int) -> Picture:
        """A frame upright and in sRGB, scaled down to a short side of no less than twice `side`."""
        size = self._size_in_square_pixels(frame)
        scale = min(1, 2 * side / min(size))
        width, height = (max(1, round(length * scale)) for length in size)
        space = ColorSpace.numbered(frame.color_primaries, frame.color_trc)
        scaled = frame.reformat(width, height, "rgb24", interpolation="AREA", threads=1)
        image = Image.fromarray(scaled.to_ndarray())
        if space.is_hdr or space.primaries == BT2020:
            image = space.to_srgb(image)
        return Picture(upright(image, _orientation(frame)), self.time_of(frame))

    def _size_in_square_pixels(self, frame: VideoFrame) -> Size:
        return max(1, round(frame.width * (self._stream.sample_aspect_ratio or 1))), frame.height

    def _seconds(self, ticks: int) -> float:
        return max(0.0, round((ticks - self._start) * self._tick, 3))

    def _packets_from(self, time: float) -> Iterator[Any]:
        with suppress(av.FFmpegError):  # a file that was cut short ends where it is damaged
            self._seek(time)
            yield from dropwhile(lambda packet: not packet.is_keyframe, self._container.demux(self._stream))

    def _seek(self, time: float) -> None:
        if time > 0:
            self._container.seek(self._start + round(time / self._tick), stream=self._stream)
        elif self._format in ("mpegts", "mpeg"):  # the first key frame is stored before its time
            self._container.seek(0, unsupported_byte_offset=True)
        else:
            self._container.seek(self._start, stream=self._stream)

    def _decode(self, packets: Iterable[Any]) -> Iterator[VideoFrame]:
        damaged = 0
        for packet in packets:
            try:
                yield from packet.decode()
            except av.FFmpegError:
                damaged += 1
                if damaged > _MOST_DAMAGED_PACKETS:
                    return


def _has_dolbys_own_colours(frame: VideoFrame) -> bool:
    """As FFmpeg tells profile 5. The other profiles have a base layer in ordinary colours."""
    side_data = frame.side_data.get("DOVI_METADATA")
    if side_data is None:
        return False
    metadata = bytes(side_data)  # an AVDOVIMetadata, which starts with the offset of its AVDOVIRpuDataHeader
    rpu_profile, is_full_range = struct.unpack_from("4xB5x?", metadata, *struct.unpack_from("N", metadata))
    return bool(rpu_profile == 0 and is_full_range)


def _orientation(frame: VideoFrame) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    entries = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
    signs = np.rint(entries / max(1, np.abs(entries).max())).astype(int)
    return _ORIENTATIONS.get(tuple(signs.tolist()), 1)
