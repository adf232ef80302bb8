"""The programs that the docs of 0.1.0 show run as they are."""

import runpy
import shutil
from pathlib import Path

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))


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
