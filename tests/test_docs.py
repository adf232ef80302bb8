"""The docs' examples run, and the generated parts are current."""

import re
import runpy
import shutil

import pytest
from helpers import ROOT

import hvdb
from hvdb_cli.main import COMMANDS


def test_the_python_examples_run(db, demo_photos, tmp_path):
    shutil.copytree(demo_photos, tmp_path / "photos")
    shutil.copy(demo_photos / "cat-red.jpg", tmp_path / "img.jpg")
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert len(examples) >= 4
    for example in examples:
        exec(example, {})


def test_an_encoder_can_be_added_by_entry_point(db, demo_photos, tmp_path, monkeypatch):
    from hvdb import registry

    (tmp_path / "plugin-1.dist-info").mkdir()
    (tmp_path / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    (tmp_path / "plugin-1.dist-info/entry_points.txt").write_text(
        "[hvdb.encoders]\npixels = pixel_encoder:PixelEncoder\n"
    )
    for folder in (tmp_path, ROOT / "examples"):
        monkeypatch.syspath_prepend(folder)
    registry._installed.cache_clear()
    with hvdb.open(db, model="pixels:2") as photos:
        photos.ingest(demo_photos)
        assert photos.search(demo_photos / "cat-green.jpg")[0].path.endswith("-green.jpg")
    registry._installed.cache_clear()


def test_the_command_reference_is_current():
    generated = runpy.run_path(ROOT / "docs/make_reference.py")["reference"]()
    # Compared by flags, as the layout of help changes with Typer's version.
    words = [
        set(re.findall(r"--[a-z-]+|^## .*", text, re.MULTILINE))
        for text in (generated, (ROOT / "docs/commands.md").read_text(encoding="utf-8"))
    ]
    assert words[0] == words[1], "run `make reference`"
    for name, text in re.findall(r"## (hvdb .*)\n\n```text\n((?s:.*?))```", generated):
        assert f"\n  {name}" in text, f"{name} has no example"
    assert all(f"## hvdb {name}" in generated for name in COMMANDS)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_public_name_resolves():
    assert all(getattr(hvdb, name) for name in dir(hvdb))
