"""Files that are easily passed over, or taken twice."""

import os
import shutil
from pathlib import Path

import av
import pytest
from helpers import everything, picture, save_pictures
from media.makers import exif, write_dng

from hvdb.errors import ImageError
from hvdb.media import belong_together, decode
from hvdb.sources.folders import Scan

CONTAINERS = {
    "a.VOB": ("vob", "mpeg2video"),
    "a.MOD": ("vob", "mpeg2video"),
    "a.TOD": ("mpegts", "mpeg2video"),
    "a.ts": ("mpegts", "mpeg2video"),
    "a.mxf": ("mxf", "mpeg2video"),
    "a.dv": ("dv", "dvvideo"),
    "a.flv": ("flv", "flv"),
    "a.ogv": ("ogg", "libvpx"),
}


def test_camcorders_files_are_read_and_source_code_is_no_failure(quick):
    os.mkdir("a")
    for name, (format, codec) in CONTAINERS.items():
        with av.open(f"a/{name}", "w", format=format) as container:
            stream = container.add_stream(codec, 25, width=720, height=576)
            for _ in range(3):
                container.mux(stream.encode(av.VideoFrame.from_image(picture(1))))
            container.mux(stream.encode())
    for name, text in {"app.ts": "export {};", "empty.ts": "", "go.mod": "module a"}.items():
        Path("a", name).write_text(text)
    report = quick.ingest("a")
    assert (report.failed, report.skipped) == ([], {"extension .ts": 2, "extension .mod": 1})
    assert sorted(map(os.path.basename, everything(quick))) == sorted(CONTAINERS)
    assert min(hit.score for hit in quick.search(picture(1), k=len(CONTAINERS), rerank="none")) > 0.98


@pytest.mark.parametrize(
    ("photo", "raw"),
    [(".RAW-01.COVER", ".RAW-02.ORIGINAL"), (".RAW-01.MP.COVER", ".RAW-02.ORIGINAL"), (".MP", "")],
)
def test_a_pixels_raw_file_goes_with_its_jpeg(photo, raw, db):
    os.mkdir("a")
    shot, next_shot, time = "PXL_20231207_032111247", "PXL_20231207_032111900", "2023:12:07 04:21:11"
    picture(1).save(f"a/{shot}{photo}.jpg", exif=exif({"DateTimeOriginal": time}))
    for name in (shot, next_shot):
        write_dng(f"a/{name}{raw}.dng", picture(1), taken=time)
    found = [os.path.basename(file.path) for file in Scan(["a"], belong_together=belong_together)]
    assert found == [f"{shot}{photo}.jpg", f"{next_shot}{raw}.dng"]


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        *((f"a-{mark}.jpg", "a.jpg.json") for mark in ("ha editado", "editat", "SMILE", "MIX")),
        (f"{'x' * 43}-edi.jpg", f"{'x' * 43}.jp.json"),
        (f"🎂🎂{'x' * 43}.jpg", f"🎂🎂{'x' * 42}.json"),
    ],
)
def test_takeouts_translated_and_shortened_names(name, sidecar, tmp_path):
    for each in (name, sidecar, "a-red.jpg", "a-edi.jpg"):
        (tmp_path / each).touch()
    found = {os.path.basename(file.path): file.sidecars for file in Scan([tmp_path])}
    assert found == {name: (str(tmp_path / sidecar),), "a-red.jpg": (), "a-edi.jpg": ()}


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_is_to_be_unpacked(format, db, tmp_path):
    save_pictures(tmp_path / "a", 1)
    archive = shutil.move(shutil.make_archive("takeout", format, "a"), "a")
    scan = Scan(["a"])
    assert len(list(scan)) == 1
    assert ["unpack it" in each.reason for each in scan.skipped] == [True]
    with pytest.raises(ImageError, match="unpack it"):
        decode(archive, 64)
