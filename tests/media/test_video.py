"""A few frames that differ, upright and in sRGB, each with its time."""

from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from helpers import picture
from media.makers import difference, facts_of, hdr_signal, write_video
from PIL import Image

from hvdb.errors import ImageError
from hvdb.media import decode, open_media
from hvdb.media.thumbnails import thumbnail

SCENES = [picture(seed) for seed in range(4)]
BLACK = Image.new("RGB", SCENES[0].size)
CODECS = {
    "mp4": "libx264",
    "mov": "libx264",
    "mkv": "libx264",
    "webm": "libvpx",
    "avi": "mpeg4",
    "mts": "libx264",
    "m2ts": "libx264",
    "mpg": "mpeg2video",
    "wmv": "wmv2",
}


def frames_of(path):
    with open_media(path) as media:
        return media.pictures(224)


def scene_in(image):
    differences = [difference(image, scene) for scene in SCENES]
    assert min(differences) < 8
    return int(np.argmin(differences))


@pytest.mark.parametrize("suffix", CODECS)
def test_each_scene_is_found_once_with_its_time(suffix, tmp_path):
    path = write_video(tmp_path / f"a.{suffix}", SCENES, codec=CODECS[suffix])
    facts = facts_of(path)
    assert (facts.kind, facts.width, facts.height) == ("video", 96, 64)
    assert facts.duration == pytest.approx(8, abs=1 if suffix == "mpg" else 0.2)  # which only estimates it
    frames = frames_of(path)
    assert [scene_in(frame.image) for frame in frames] == [0, 1, 2, 3]
    assert [frame.time // 2 for frame in frames] == [0, 1, 2, 3]
    for frame in frames:
        assert difference(decode(path, 224, time=frame.time).image, frame.image) == 0
    times = (-1, 1.95, 2.05, 5.5, 7.9, 100)
    assert [scene_in(decode(path, 224, time=time).image) for time in times] == [0, 0, 1, 2, 3, 3]


def test_a_video_with_one_key_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", SCENES, key_every=600)
    with av.open(str(path)) as container:
        assert sum(packet.is_keyframe for packet in container.demux()) == 1
    assert [scene_in(frame.image) for frame in frames_of(path)] == [0, 1, 2, 3]


def test_a_streamed_recording_states_no_length(tmp_path):
    path = write_video(tmp_path / "a.webm", SCENES, codec="libvpx", options={"live": "1"})
    assert facts_of(path).duration == pytest.approx(8, abs=0.2)
    assert [scene_in(frame.image) for frame in frames_of(path)] == [0, 1, 2, 3]


def test_frames_are_capped_and_spread(tmp_path):
    frames = frames_of(write_video(tmp_path / "a.mp4", [picture(seed) for seed in range(60)], seconds=1))
    assert len(frames) == 16
    assert {frame.time // 20 for frame in frames} == {0, 1, 2}


def test_blank_frames_are_left_out_unless_all_are(tmp_path):
    path = write_video(tmp_path / "a.mp4", [BLACK, SCENES[1], BLACK])
    assert [scene_in(frame.image) for frame in frames_of(path)] == [1]
    assert scene_in(decode(path, 224).image) == 1
    assert len(frames_of(write_video(tmp_path / "black.mp4", [BLACK]))) == 1


def test_thumbnails_go_by_time(tmp_path):
    path = str(write_video(tmp_path / "a.mp4", SCENES))
    assert [scene_in(Image.open(BytesIO(thumbnail(path, 96, time)))) for time in (3, 7, 3)] == [1, 3, 1]


@pytest.mark.parametrize("suffix", ["mov", "mkv"])
@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_frames_are_upright(degrees, suffix, tmp_path):
    stored = SCENES[0].rotate(-degrees, expand=True)
    path = write_video(
        tmp_path / f"a.{suffix}", [stored], prepare=lambda stream: stream.set_display_rotation(degrees)
    )
    assert (facts_of(path).width, facts_of(path).height) == (96, 64)
    assert scene_in(frames_of(path)[0].image) == 0


def test_wide_pixels_are_stretched(tmp_path):
    def wide_pixels(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_video(tmp_path / "a.mp4", [SCENES[0].resize((48, 64))], prepare=wide_pixels)
    assert scene_in(frames_of(path)[0].image) == 0


@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
def test_the_matrix_and_range_are_honoured(color_range, tmp_path):
    def high_definition(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, color_range

    green = Image.new("RGB", (64, 64), (20, 230, 60))
    path = write_video(tmp_path / "a.mp4", [green], codec="libx264", prepare=high_definition, matrix="ITU709")
    assert difference(frames_of(path)[0].image, green) < 2.5


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_is_tone_mapped(transfer, tmp_path):
    def hdr(stream):
        stream.pix_fmt, context = "yuv420p10le", stream.codec_context
        context.color_primaries, context.color_trc, context.colorspace = 9, transfer, 9

    signal = Image.fromarray((255 * hdr_signal(SCENES[0], transfer)).round().astype(np.uint8))
    path = write_video(tmp_path / "a.mov", [signal], 0.5, codec="libx265", prepare=hdr, matrix="BT2020")
    assert difference(signal, SCENES[0]) > 15
    assert scene_in(frames_of(path)[0].image) == 0


def test_an_iphones_tags(tmp_path):
    tags = {
        "creation_time": "2011-03-04T04:06:07Z",
        "com.apple.quicktime.creationdate": "2011-03-04T05:06:07+0100",
        "com.apple.quicktime.make": "Apple",
        "com.apple.quicktime.model": "iPhone 15",
        "com.apple.quicktime.location.ISO6709": "+41.8902+012.4922+021.000/",
    }
    path = write_video(tmp_path / "a.mov", SCENES[:1], tags=tags, options={"movflags": "use_metadata_tags"})
    facts = facts_of(path)
    assert (facts.taken, facts.camera, facts.place[0]) == ("2011-03-04T05:06:07", "Apple iPhone 15", "Rome")


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_an_androids_tags(suffix, tmp_path):
    tags = {"creation_time": "2011-03-04T05:06:07Z", "location": "-33.8568+151.2153/"}
    facts = facts_of(write_video(tmp_path / f"a.{suffix}", SCENES[:1], tags=tags))
    assert (facts.taken, facts.place[0]) == ("2011-03-04T16:06:07", "Sydney")


def test_a_camcorders_time(tmp_path):
    user_data = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
    user_data += bytes.fromhex("02 1802201103 1904050607")
    message = b"\0\0\0\1\6\5" + bytes([len(user_data)]) + user_data + b"\x80"
    plain = write_video(tmp_path / "plain.mts", SCENES[:1], codec="libx264")
    with av.open(str(plain)) as source, av.open(str(tmp_path / "a.mts"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            marked = av.Packet(message + bytes(packet))
            marked.pts, marked.dts, marked.time_base = packet.pts, packet.dts, packet.time_base
            marked.stream = stream
            target.mux(marked)
    assert (facts_of(plain).taken, facts_of(tmp_path / "a.mts").taken) == (None, "2011-03-04T05:06:07")


@pytest.mark.parametrize("suffix", ["mkv", "mts", "avi"])
def test_a_recording_that_was_cut_short_gives_what_it_has(suffix, tmp_path):
    path = write_video(tmp_path / f"a.{suffix}", SCENES, codec=CODECS[suffix])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert [scene_in(frame.image) for frame in frames_of(path)][:2] == [0, 1]


def test_what_is_no_video_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", SCENES[:1])
    with pytest.raises(ImageError, match="more than 100 pixels"):
        decode(path, 64, max_pixels=100)
    with pytest.raises(ImageError, match="damaged video"):
        decode(path.read_bytes()[:2000], 64)
    with pytest.raises(ImageError, match="not an image"):
        decode(b"#EXTM3U\n#EXTINF:2,\na.mp4\n", 64)
    with av.open(str(tmp_path / "sound.mp4"), "w") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        container.mux(stream.encode(silence) + stream.encode())
    with pytest.raises(ImageError, match="sound without video"):
        decode(tmp_path / "sound.mp4", 64)


def test_a_video_that_grows_while_it_is_read(tmp_path):
    path = write_video(tmp_path / "a.mkv", SCENES[:1])
    with open_media(path) as media, path.open("ab", buffering=0) as recorder:
        recorder.write(b"more")
        with pytest.raises(ImageError, match="changed while it was read"):
            media.pictures(64)
