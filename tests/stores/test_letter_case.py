"""Notions whose names differ only in case, which some disks take for one file."""

import os

import pytest

from hvdb.errors import ConflictError


def ignores_case(folder):
    (folder / "probe").touch()
    return (folder / "PROBE").exists()


def test_both_are_kept_where_the_disk_tells_them_apart(catalogue, factors, tmp_path):
    if ignores_case(tmp_path):
        pytest.skip("this disk ignores letter case")
    factors.create(catalogue, "shape", "Color")
    assert [catalogue.notion(name).prompts[0] for name in ("color", "Color")] == ["color0", "shape0"]


@pytest.mark.parametrize("replace", [False, True])
def test_the_second_is_refused_where_it_does_not(catalogue, factors, tmp_path, monkeypatch, replace):
    if not ignores_case(tmp_path):
        exists = os.path.exists
        monkeypatch.setattr("os.path.exists", lambda path: exists(str(path).replace("Color", "color")))
    with pytest.raises(ConflictError, match="letter case"):
        factors.create(catalogue, "shape", "Color", replace=replace)
    assert [(each.name, each.prompts[0]) for each in catalogue.notions()] == [
        ("color", "color0"),
        ("shape", "shape0"),
    ]
