"""Pruning and removing."""

import os

import numpy as np
import pytest
from helpers import counts, everything, save_pictures

from hvdb.errors import InputError, NotFoundError


@pytest.fixture
def paths(quick, tmp_path):
    paths = save_pictures(tmp_path / "a", 6)
    assert counts(quick.ingest("a")) == {"added": 6}
    return paths


def test_an_unreadable_folder_is_reported_and_not_pruned(quick, paths, tmp_path, monkeypatch):
    save_pictures(tmp_path / "a/locked", 1, start=9)
    quick.ingest("a")

    def denying(real):  # root ignores permissions, so the system's refusal is played
        def call(path, *arguments, **options):
            if "/locked" in str(path):
                raise PermissionError(13, "Permission denied")
            return real(path, *arguments, **options)

        return call

    for name in ("scandir", "lstat"):
        monkeypatch.setattr(os, name, denying(getattr(os, name)))
    report = quick.ingest("a", prune=True)
    assert (counts(report), report.failed[0].reason) == ({"unchanged": 6, "failed": 1}, "Permission denied")
    with pytest.raises(InputError, match="unreadable"):
        quick.ingest("a/locked", prune=True)


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unplugged_drive_never_empties_the_index(quick, paths, leaves_mount_point):
    os.rename("a", "backup")
    if leaves_mount_point:
        os.mkdir("a")
    with pytest.raises(InputError, match="unplugged"):
        quick.ingest("a", prune=True)
    assert counts(quick.ingest("backup")) == {"added": 6}
    with pytest.raises(InputError, match="unplugged"):
        quick.ingest(".", prune=True)
    assert quick.info().points == 12
    assert counts(quick.ingest("a", prune=True, confirm=True)) == {"removed": 6}


def test_prune_stays_under_the_given_paths(quick, paths, tmp_path):
    save_pictures(tmp_path / "ab", 3, start=10)
    quick.ingest("ab")
    os.remove("ab/10.jpg")
    paths[0].unlink()
    assert counts(quick.ingest("a")) == {"unchanged": 5}
    assert counts(quick.ingest("a", prune=True)) == {"unchanged": 5, "removed": 1}
    assert str(tmp_path / "ab/10.jpg") in everything(quick)


def test_pruning_most_entries_needs_a_yes(cli, paths):
    for path in paths[1:]:
        path.unlink()
    assert "5 of the 6 assets" in cli("ingest", "a", "--prune", status=1).err
    assert cli("ingest", "a", "--prune", "--yes", "--json").json["removed"] == 5


def test_remove(quick, paths):
    for targets in (["a/0.jpg", "a/none.jpg"], [""]):
        with pytest.raises(NotFoundError):
            quick.remove(*targets)
    assert (quick.remove("a/0.jpg"), quick.remove("a"), quick.info().points) == (1, 5, 0)
    assert all(path.exists() for path in paths)
    with pytest.raises(InputError, match="is empty"):
        quick.create_notion("colors", ["red", "blue"], embeddings=np.eye(2, 12))
    assert quick.notions() == []
