"""A search loads only the readers that its query needs."""

import subprocess
import sys

from helpers import picture


def modules_after(script):
    script += "; import sys; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True)
    return set(run.stdout.split())


def test_nothing_is_loaded_before_there_is_a_picture_or_a_filter():
    loaded = modules_after("from hvdb.media import Preprocess, decode; import hvdb.where.readings")
    assert not loaded & {"PIL", "hvdb.media.photo", "hvdb.catalogue", "hvdb.where.texts"}


def test_a_jpeg_loads_no_other_format_and_no_metadata(tmp_path):
    picture(1).save(tmp_path / "a.jpg")
    loaded = modules_after(f"from hvdb.media import decode; decode({str(tmp_path / 'a.jpg')!r}, 32)")
    assert "PIL.JpegImagePlugin" in loaded
    assert not loaded & {
        "PIL.PngImagePlugin",
        "hvdb.media.formats.raw",
        "hvdb.media.video",
        "hvdb.media.metadata",
    }
