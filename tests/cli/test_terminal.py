"""Previews, completion and sheets."""

import base64
import io
import re
import sys

import pytest
from PIL import Image

import hvdb


@pytest.fixture
def plain_colours(quick, tmp_path):
    for name in ("red", "blue", "lime"):
        Image.new("RGB", (40, 40), name).save(tmp_path / f"{name}.png")
    quick.ingest(tmp_path)


def test_a_preview_draws_each_hit_in_its_colours(cli, plain_colours, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    drawn = re.findall(r"38;2;(\d+);(\d+);(\d+)", cli("search", "red.png", "--preview").out)
    assert {tuple(int(each) > 127 for each in pixel) for pixel in drawn} == {(0, 0, 1), (0, 1, 0)}
    monkeypatch.delenv("COLORTERM")
    assert set(re.findall(r"38;5;(\d+)", cli("search", "red.png", "--preview").out)) == {"21", "46"}


@pytest.mark.parametrize(
    ("variable", "value", "pattern"),
    [
        ("TERM", "xterm-kitty", r"\x1b_G[^;]*m=[01];([^\x1b]{1,4096})\x1b\\"),
        ("TERM_PROGRAM", "iTerm.app", r"\x1b\]1337;File=inline=1[^:]*:([^\a]+)\a"),
    ],
)
def test_a_terminal_that_can_gets_a_picture(cli, plain_colours, monkeypatch, variable, value, pattern):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv(variable, value)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    png = base64.b64decode("".join(re.findall(pattern, cli("search", "red.png", "--preview").out)))
    assert {(0, 0, 255), (0, 255, 0)} <= {
        color for _, color in Image.open(io.BytesIO(png)).getcolors(1 << 20)
    }


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("hvdb over", ["overview"]),
        ("hvdb notion cre", ["create"]),
        ("hvdb search --div", ["--diverse"]),
        ("hvdb search a.jpg --notion shap", ["shape"]),
        ("hvdb search a.jpg --notion moo", ["mood"]),
        ("hvdb list --show year,col", ["year,color"]),
        ("hvdb notion delete c", ["color"]),
        ("hvdb list -c missing --sort ye", []),
    ],
)
def test_the_shell_completes(cli, catalogue, monkeypatch, line, offered):
    for name, value in (
        ("_HVDB_COMPLETE", "complete_bash"),
        ("COMP_WORDS", line),
        ("COMP_CWORD", line.count(" ")),
    ):
        monkeypatch.setenv(name, str(value))
    assert cli().out.split() == offered


def test_tiles_have_ranks_and_the_digits_that_tell_scores_apart():
    hits = [hvdb.Hit(key, None, score, {}) for key, score in (("a", 0.13412), ("b", 0.13404), ("c", 0.1))]
    assert [tile.caption.split()[:2] for tile in hvdb.Tile.ranked(hits, 11)] == [
        ["11.", "0.1341"],
        ["12.", "0.1340"],
        ["13.", "0.1000"],
    ]


def test_list_and_tag_make_sheets(cli, demo):
    cli("list", "--where", "name~cat", "--sheet", "cats.png")
    cli("tag", "colors", "--sheet", "tags.png")
    assert Image.open("cats.png").size == (10 + 6 * 160, 232)
    assert Image.open("tags.png").height > 5 * 222
