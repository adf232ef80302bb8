"""The docs' examples run, and the generated parts are current."""

import re
import runpy
import shlex
import shutil
import subprocess

import pytest
from helpers import ROOT
from models.references import export_or_skip

import hvdb
from hvdb_cli.main import COMMANDS

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_python_examples_run(db, demo_photos, tmp_path):
    shutil.copytree(demo_photos, tmp_path / "photos")
    shutil.copy(demo_photos / "cat-red.jpg", tmp_path / "img.jpg")
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert len(examples) >= 4
    names = {}
    for example in examples:
        exec(example, names)


def hits_in(table):
    """The score of each row, by the row's other cells. The order of close hits depends on the processor."""
    rows = [re.split(r" {2,}", line) for line in table.splitlines()[1:]]
    return {tuple(cells): float(score) for _, score, *cells in rows}


def test_the_first_session_gives_the_output_that_it_shows(cli, demo_photos, tmp_path):
    export_or_skip("siglip2")
    shutil.copytree(demo_photos, tmp_path / "photos")
    shutil.copy(ROOT / "examples/colors.txt", tmp_path)
    blocks = re.findall(
        r"```console\n(.*?)```", (ROOT / "docs/first-session.md").read_text("utf-8"), re.DOTALL
    )
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks), re.MULTILINE)
    assert len(steps) >= 8
    for command, shown in steps:
        program, *arguments = shlex.split(command)
        if program != "hvdb":
            subprocess.run([program, *arguments], check=True)
            continue
        printed = cli(*arguments).out
        if arguments[0] == "search":
            assert printed.splitlines()[0] == shown.splitlines()[0]
            assert hits_in(printed) == pytest.approx(hits_in(shown), abs=0.05), command
        else:
            summary = 0 if arguments[0] == "notion" else -1
            assert printed.splitlines()[summary] == shown.splitlines()[summary]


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


def help_by_command(reference):
    return dict(re.findall(r"## (hvdb.*)\n\n```text\n((?s:.*?))```", reference))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z0]\b)", text))


@pytest.fixture(scope="module")
def helps():
    return help_by_command(runpy.run_path(ROOT / "docs/make_reference.py")["reference"]())


def test_help_lists_every_command_once_with_the_main_ones_first(cli):
    *_, listing = cli("--help").out.partition("Main commands:")
    groups = [re.findall(r"^  ([a-z]+)  ", group, re.MULTILINE) for group in listing.split("\n\n")]
    assert groups[0] == ["ingest", "notion", "search"]
    assert "train" in groups[-1]
    modules = [file.stem for file in ROOT.glob("cli/hvdb_cli/commands/[a-z]*.py")]
    assert sorted(name for group in groups for name in group) == sorted(modules)


def test_the_command_reference_is_current(helps):
    """Compared by flags, as the layout of help changes with Typer's version."""
    saved = help_by_command((ROOT / "docs/commands.md").read_text(encoding="utf-8"))
    assert saved.keys() == helps.keys(), "run `make reference`"
    for name, text in helps.items():
        assert flags_in(saved[name]) == flags_in(text), f"{name}: run `make reference`"
        assert f"\n  {name}" in text, f"{name} has no example"
    assert all(any(name.split()[1:2] == [command] for name in helps) for command in COMMANDS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_documented_flag_belongs_to_its_command(helps, page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for line in re.findall(r"(?:^ *\$? *|`|')(hvdb [a-z][^`|#\n]*)", text, re.MULTILINE):
        words = re.sub(r"\"[^\"]*\"|'[^']*'", "", line).split()
        command = next((name for size in (3, 2) if (name := " ".join(words[:size])) in helps), None)
        if command:
            options = helps[command].partition("Options:")[2]
            own = {
                flag
                for start in re.findall(r"^  (-.*?)(?:  |$)", options, re.MULTILINE)
                for flag in flags_in(start)
            }
            assert flags_in(" ".join(words)) <= own, line


def test_the_api_reference_is_current():
    generated = runpy.run_path(ROOT / "docs/make_api.py")["reference"]()
    assert generated == (ROOT / "docs/api.md").read_text(encoding="utf-8"), "run `make reference`"


def test_every_public_function_documents_its_arguments_and_result():
    lacking = []
    for name, member in runpy.run_path(ROOT / "docs/make_api.py")["public_objects"]():
        sections = (
            {each.kind.value: each.value for each in member.docstring.parsed} if member.docstring else {}
        )
        if not sections:
            lacking.append(name)
        elif member.is_function:
            arguments = {each.name for each in member.parameters} - {"self", "cls"}
            documented = {each.name.lstrip("*") for each in sections.get("parameters", ())}
            has_result = arguments and str(member.returns) != "None"
            if arguments != documented or (has_result and not sections.keys() & {"returns", "yields"}):
                lacking.append(name)
    assert lacking == []


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        file = page.parent / target if target else page
        if not file.exists() or (anchor and anchor not in anchors_in(file)):
            broken.append(f"{target}#{anchor}")
    assert broken == []


def test_every_public_name_resolves():
    assert all(getattr(hvdb, name) for name in hvdb.__all__)
