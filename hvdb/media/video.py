"""A video: its facts, the frame at a time, and a few frames that stand for all of it."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image

from hvdb.errors import ImageError
from hvdb.media import likeness
from hvdb.media.formats.boxes import nested_box
from hvdb.media.metadata import video_tags
from hvdb.media.picture import Picture, check_size

if TYPE_CHECKING:
    from hvdb.media.formats.video_stream import VideoStream

_MOST_FRAMES = 16
_SEEKS = 32
_SEEKS_FOR_A_COVER = 4
_FEW_KEY_FRAMES = 4
_SECONDS_BETWEEN_SAMPLES = 2
_MOST_FRAMES_PLAYED = 600


class Video:
    """A video in an open file.

    Attributes:
        size: The width and height at which it is shown.
        duration: Its length in seconds.
        tags: The container's tags, named in lower case.
        metadata: What they say, the most trusted first.
    """

    def __init__(self, file: BinaryIO, container: str) -> None:
        self._file, self._container = file, container
        with self._open() as stream:
            self.tags = stream.tags
            self.size = stream.shown_size()
            self.duration = stream.duration()
        if container == "mov" and not self.tags.keys() & {"creation_time", "date"}:
            # FFmpeg does not pass on this box.
            self.tags["date"] = nested_box(file, b"moov", b"udta", b"date").decode(errors="replace")
        self.metadata = video_tags.read(self.tags)

    def frame(self, time: float | None, side: int, max_pixels: int) -> Image.Image:
        """The frame that shows at a time in seconds; for None, the least blank of a few key frames."""
        check_size(self.size, max_pixels)
        if time is not None and not math.isfinite(time):
            raise ImageError(f"{time} is not a time in a video")
        with self._open() as stream:
            if time is not None:
                latest = self.duration + 1  # some containers only estimate it
                return stream.picture(stream.frame_at(min(max(time, 0), latest)), side).image
            samples = self._key_frames(stream, _SEEKS_FOR_A_COVER, side)
        return max((sample.image for sample in samples), key=likeness.contrast)

    def distinct_frames(self, side: int, max_pixels: int) -> list[Picture]:
        """A few frames that differ, in the order of their times. The work doesn't grow with the length."""
        check_size(self.size, max_pixels)
        with self._open() as stream:
            samples = self._key_frames(stream, _SEEKS, side)
            if len(samples) < min(_FEW_KEY_FRAMES, self.duration / _SECONDS_BETWEEN_SAMPLES):
                samples += self._played_frames(stream, side)
        samples.sort(key=lambda sample: sample.time or 0)
        chosen = likeness.most_different([sample.image for sample in samples], _MOST_FRAMES)
        return [samples[index] for index in chosen]

    def _key_frames(self, stream: "VideoStream", count: int, side: int) -> list[Picture]:
        """The key frames at the start and at evenly spread times, each once."""
        times = [0.0] + [self.duration * (number + 0.5) / count for number in range(count)]
        samples = [stream.picture(frame, side) for frame in stream.key_frames(times)]
        if not samples:
            raise ImageError("damaged video: no frame can be decoded")
        return samples

    def _played_frames(self, stream: "VideoStream", side: int) -> Iterator[Picture]:
        """Frames from playing the start, for a video whose key frames are too few to show what happens."""
        due = interval = min(self.duration / 8, _SECONDS_BETWEEN_SAMPLES)
        for frame in islice(stream.frames_from(0), _MOST_FRAMES_PLAYED):
            if (time := stream.time_of(frame)) >= due:
                due = time + interval
                yield stream.picture(frame, side)

    def _open(self) -> "VideoStream":
        from hvdb.media.formats.video_stream import VideoStream  # FFmpeg is slow to load

        return VideoStream(self._file, self._container)
