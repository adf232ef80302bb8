"""Files of prompts."""

import openpyxl
import pytest

from hvdb import Prompts
from hvdb.errors import InputError

CARS = ("a red car", "a blue, shiny car")


@pytest.mark.parametrize(
    "data",
    [
        b"a red car\r\n\r\n  a blue, shiny  car \r\nA Red Car\r\n# a comment",
        "a red car\r\na blue, shiny car\r\n".encode("utf-16"),
        "a red car\ra blue, shiny car".encode("utf-8-sig"),
        b'My prompts\nPrompt\na red car;;\n;;\n"a blue, shiny car";;',
        b'id,Prompt\n1,a red car\n2,"a blue, shiny car"',
        b',prompt\n0,a red car\n1,"a blue, shiny car"',
        b"text\na red car\na blue, shiny car",
        b"Prompts:\na red car\na blue, shiny car",
        b"```\na red car\na blue, shiny car\n```",
        b"a red car\na blue, shiny car\n```",
        b"Here they are.\n\n```text\na red car\na blue, shiny car\n```\nEnjoy!",
        b'```csv\nid,prompt\n1,a red car\n2,"a blue, shiny car"\n```',
        b'Two colours:\n\n1. a red car\n2. "a blue, shiny car"\n---',
        b"## Cars\n- a red car\n- a blue, shiny car",
        b"| n | Prompt |\n|---|---|\n| 1 | a red car |\n| 2 | a blue, shiny car |",
        b'[\n  "a red car",\n  "a blue, shiny car"\n]',
    ],
)
def test_a_prompt_file_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "colors.txt").write_bytes(data)
    assert Prompts.from_file(tmp_path / "colors.txt") == Prompts.of(
        ["a red car", "a blue, shiny car"], "colors"
    )


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("красная машина\nсиняя машина\nзелёная машина", "cp1251"), ("a crème car\na café car", "cp1252")],
)
def test_prompts_in_windows_code_pages(tmp_path, text, encoding):
    (tmp_path / "p.txt").write_bytes(text.encode(encoding))
    assert Prompts.from_file(tmp_path / "p.txt").labels == tuple(text.split("\n"))


@pytest.mark.parametrize(
    "lines",
    [
        ("photo", "drawing", "text", "chart", "map"),
        ("text", "photo", "line drawing"),
        ("late", "prompt", "early"),
        ("a photo of a dog", "text", "a drawing of a cat"),
        ("slow, late", "quick, prompt", "never", "soon"),
        ("- 5 degrees", "0 degrees", "20 degrees"),
    ],
)
def test_a_list_loses_no_line(save, lines):
    assert Prompts.from_file(save("\n".join(lines), "p.txt")).labels == lines


def test_lines_that_are_left_out_are_named(save, caplog):
    Prompts.from_file(save("Here they are.\n```\na red car\na blue car\n```", "p.txt"))
    assert "left out 'Here they are.'" in caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        [[each] for each in CARS],
        [["Prompt"], *([each] for each in CARS)],
        [["n", "prompt"], *enumerate(CARS)],
    ],
)
def test_prompts_in_a_workbook(tmp_path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "p.xlsx")
    assert Prompts.from_file(tmp_path / "p.xlsx").labels == CARS


def test_a_table_needs_a_column_of_prompts(save):
    assert Prompts.from_file(save("id,text\n1,red\n2,blue")).labels == ("red", "blue")
    assert Prompts.from_file(save('{"prompt": "red"}\n{"prompt": "blue"}', "p.jsonl")).labels == (
        "red",
        "blue",
    )
    with pytest.raises(InputError, match="no column 'prompt'"):
        Prompts.from_file(save('{"colour": "red"}', "p.jsonl"))
    with pytest.raises(InputError, match="no column 'prompt'"):
        Prompts.from_file(save("id,caption\n1,red\n2,blue"))


def test_a_cell_of_two_lines_is_one_prompt(save):
    assert Prompts.from_file(save('prompt\r\n"a red\ncar"\r\n"a blue, shiny car"')).labels == CARS
