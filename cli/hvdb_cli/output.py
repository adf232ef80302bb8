"""Printing. Results go to stdout and messages to stderr, and users' text never acts on the terminal."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import hvdb
from hvdb.errors import InputError
from hvdb.text import printable, without_signatures

if TYPE_CHECKING:
    from PIL.Image import Image

_SIGNATURE = "drawn by hvdb"


def say(message: str, *, lines: bool = False) -> None:
    message = without_signatures(message)
    print("\n".join(map(printable, message.split("\n"))) if lines else printable(message), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, default=_as_object))


def _as_object(value: Any) -> dict[str, Any]:
    """A failure is a message, and may name a signed URL from a catalogue."""
    named = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, hvdb.Failure):
        return {name: without_signatures(text) for name, text in named.items()}
    return named


def print_line(text: str) -> None:
    print(printable(text))


def print_result(as_json: bool, value: object, sentence: str) -> None:
    print_json(value) if as_json else print_line(sentence)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never wrapped or cut, so that a path can be copied whole."""
    table = [
        [printable("-" if cell is None else str(cell)) for cell in row] for row in (header, *rows) if row
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for number, row in enumerate(table):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        typer.secho(line, bold=(bool(header) and number == 0) or None)


def print_fields(values: Mapping[str, object]) -> None:
    print_table((), values.items())


def print_paths(paths: Sequence[str], *, null: bool) -> None:
    """The names' own bytes, unless a person is reading."""
    if sys.stdout.isatty():
        for path in paths:
            print_line(path)
        return
    if not null and any("\n" in path for path in paths):
        raise InputError("A path holds a line break, and would be read as two. Use -0 to end each with NUL.")
    sys.stdout.flush()
    sys.stdout.buffer.writelines(os.fsencode(path) + (b"\0" if null else b"\n") for path in paths)


def short_path(path: object) -> str:
    return str(path).removeprefix(os.path.join(os.getcwd(), ""))


def clock(seconds: float) -> str:
    """A time in a video, as its player shows it."""
    return str(timedelta(seconds=int(seconds))).removeprefix("0:")


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def confirm(question: str) -> bool:
    return sys.stdin.isatty() and typer.confirm(printable(question), err=True)


def check_picture_path(path: Path | None) -> None:
    """Called before the work. hvdb writes over its own pictures, and never over a photo."""
    if path is None:
        return
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise typer.BadParameter(f"{printable(str(path))} should end in .png or .jpg")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _SIGNATURE.encode() not in file.read(512):
                raise InputError(f"{path} exists, and hvdb did not draw it. Choose another name.")


def save_picture(picture: Image, path: Path) -> None:
    from PIL.PngImagePlugin import PngInfo

    note = PngInfo()
    note.add_text("Comment", _SIGNATURE)
    picture.save(path, pnginfo=note, comment=_SIGNATURE, quality=90)
    say(f"Saved {path}")
