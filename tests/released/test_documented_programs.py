"""The programs that the docs of 0.1.0 show run as they are."""

import runpy
import shutil
from pathlib import Path

from hvdb.text import printable
from hvdb_cli.output import print_table

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
README_COMMANDS = [
    "hvdb ingest ./photos",
    "hvdb notion create --prompts colors.txt",
    "hvdb search img.jpg --notion colors",
]


def test_the_programs_run_in_order(db, demo_photos, tmp_path, capsys):
    shutil.copytree(demo_photos, tmp_path / "photos")
    shutil.copy(demo_photos / "cat-red.jpg", tmp_path / "img.jpg")
    assert len(PROGRAMS) == 4
    for program in PROGRAMS:
        runpy.run_path(str(program))
    best_hit = capsys.readouterr().out.splitlines()[0]
    assert "cat-red.jpg" in best_hit
    assert best_hit.endswith("a red car")
    assert (tmp_path / "disk.png").is_file()


def test_the_three_commands_of_the_readme(cli, demo_photos, tmp_path, monkeypatch):
    monkeypatch.setenv("HVDB_MODEL", "lite")
    (tmp_path / "photos").mkdir()
    for file in demo_photos.glob("cat-*.jpg"):
        shutil.copy(file, tmp_path / "photos")
    shutil.copy(demo_photos / "cat-red.jpg", tmp_path / "img.jpg")
    (tmp_path / "colors.txt").write_text("a red car\na blue car\na green car\n")
    *_, search = [cli(*command.split()[1:]) for command in README_COMMANDS]
    best_hit = next(line for line in search.out.splitlines() if "cat-" in line)
    assert "cat-red.jpg" in best_hit


def test_what_the_demo_prints_with(capsys):
    print_table(["plain", "notion"], iter([["a.jpg", printable("b\n.jpg")]]))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows == [["plain", "notion"], ["a.jpg", r"b\n.jpg"]]
