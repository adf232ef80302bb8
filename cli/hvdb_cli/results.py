"""The options and the printing that the commands with hits share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import hvdb
from hvdb.errors import InputError
from hvdb_cli import completion, output

Same = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        autocompletion=completion.columns,
        help="Only hits with the query's own value here. Repeatable.",
    ),
]
Different = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        autocompletion=completion.columns,
        help="Only hits without the query's own value here. Repeatable.",
    ),
]
Sort = Annotated[
    str | None,
    Option(
        metavar="COL",
        autocompletion=completion.columns,
        help="Order by a column; -COL for the largest first.",
    ),
]
Show = Annotated[
    list[str] | None,
    Option(metavar="COL,...", autocompletion=completion.columns, help="Add these columns to the table."),
]
CopyTo = Annotated[
    Path | None, Option(metavar="FOLDER", help="Copy the files there. No file is ever replaced.")
]
Out = Annotated[
    Path | None, Option("-o", "--out", metavar="FILE", help="Write a .csv, .jsonl or .parquet file.")
]
Paths = Annotated[bool, Option("--paths", help="Print only the paths.")]
Null = Annotated[bool, Option("-0", "--null", help="Print only paths, each ended by NUL, for xargs -0.")]


def column_names(typed: list[str] | None) -> list[str]:
    return [name.strip() for each in typed or () for name in each.split(",") if name.strip()]


def shown_columns(photos: "hvdb.Collection", show: list[str] | None) -> list[str]:
    """The names given to --show. An unknown one is refused here, before the work."""
    if names := column_names(show):
        photos.columns([], names)
    return names


def print_hits(
    photos: "hvdb.Collection", hits: "Sequence[hvdb.Hit]", shown: list[str], first_rank: int | None = None
) -> None:
    """With `first_rank` the hits are numbered and scored. Of the usual columns, a blank one is left out."""
    if not hits:
        output.say("Nothing matches.")
        return
    usual: dict[str, Sequence[object]] = {}
    if first_rank:
        usual["#"] = range(first_rank, first_rank + len(hits))
        usual["score"] = [f"{hit.score:.3f}" for hit in hits]
    if any(hit.match is False for hit in hits):
        usual["match"] = ["yes" if hit.match else "no" for hit in hits]
    usual["nearest prompt"] = [hit.prompt for hit in hits]
    usual["id"] = [None if hit.id == hit.path else hit.id for hit in hits]
    usual["time"] = [None if hit.time is None else output.clock(hit.time) for hit in hits]
    usual["region"] = [hit.region and _stretch(*hit.region) for hit in hits]
    columns = [(name, cells) for name, cells in usual.items() if any(cell is not None for cell in cells)]
    rows = photos.columns(hits, shown) if shown else []
    columns += [(name, [as_cell(row[name]) for row in rows]) for name in shown]
    if any(hit.path for hit in hits):
        columns.append(("path", [hit.path and output.short_path(hit.path) for hit in hits]))
    output.print_table([name for name, _ in columns], zip(*(cells for _, cells in columns), strict=True))


def _stretch(left: float, top: float, width: float, height: float) -> str:
    """A square spans its picture's short side."""
    start, length, edge = (left, width, "left") if width < height else (top, height, "top")
    return f"{100 * start:.0f}–{start + length:.0%} from the {edge}"


def print_paths(hits: "Sequence[hvdb.Hit]", *, null: bool) -> None:
    output.print_paths([hit.path or str(hit.id) for hit in hits], null=null)


def as_cell(value: object) -> object:
    """A value as a filter would name it."""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else value


def print_counts(column: str, counts: Mapping[Any, int], as_json: bool) -> None:
    if as_json:
        values = [{"value": value, "count": count} for value, count in counts.items()]
        output.print_json({"column": column, "values": values})
    elif counts:
        rows = [
            (f"{count:,}", "(blank)" if value is None else as_cell(value)) for value, count in counts.items()
        ]
        output.print_table(["assets", column], rows)
    else:
        output.say("Nothing matches.")


def print_written(file: Path, rows: int, as_json: bool) -> None:
    output.print_result(as_json, {"path": str(file), "rows": rows}, f"Wrote {rows:,} rows to {file}")


def copy_files(hits: "Sequence[hvdb.Hit]", folder: Path) -> None:
    report = hvdb.copy_files(hits, folder)
    for failure in report.failed:
        output.say(f"Warning: Cannot copy {failure.path}: {failure.reason}")
    were_there = f", and {len(report.present):,} were there already" if report.present else ""
    output.say(f"Copied {len(report.copied):,} files to {folder}{were_there}.")
    if report.failed:
        raise InputError(f"{len(report.failed):,} could not be copied.")
