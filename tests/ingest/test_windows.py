"""Windows' times of files, played on another system."""

import os

import pytest
from helpers import catalogue_of, counts, named, picture, swap


@pytest.fixture
def shop(quick, monkeypatch):
    """A path gives the time of making, which passes to the next file of that name. An open file does not."""
    stat = os.stat

    def stat_on_windows(path, **options):
        status = stat(path, **options)
        if not str(path).endswith(".bmp"):
            return status
        fields = {name: getattr(status, name) for name in dir(status) if name.endswith("_ns")}
        return os.stat_result(status, fields | {"st_ctime_ns": 1})

    monkeypatch.setattr(os, "stat", stat_on_windows)
    monkeypatch.setattr("hvdb.ingest.places._CTIME_TELLS_NOTHING", True)
    os.mkdir("lib")
    for n in range(3):
        picture(n).save(f"lib/{n}.bmp")
        os.utime(f"lib/{n}.bmp", (1, 1))
    quick.ingest("lib", metadata=catalogue_of(**{f"S{n}": f"lib/{n}.bmp" for n in range(3)}))
    return quick


def test_an_edit_that_keeps_its_original(shop):
    os.rename("lib/0.bmp", "lib/original.bmp")
    picture(9).save("lib/0.bmp")
    assert counts(shop.ingest("lib")) == {"added": 1, "moved": 1, "unchanged": 2}
    assert named(shop)["S0"] == "lib/original.bmp"


def test_renumbering_and_swapping(shop):
    for n in reversed(range(3)):
        os.rename(f"lib/{n}.bmp", f"lib/{n + 1}.bmp")
    assert counts(shop.ingest("lib")) == {"moved": 3}
    swap("lib/1.bmp", "lib/2.bmp")
    assert counts(shop.ingest("lib")) == {"moved": 2, "unchanged": 1}
    assert named(shop) == {"S0": "lib/2.bmp", "S1": "lib/1.bmp", "S2": "lib/3.bmp"}
