"""`hvdb eval`"""

from typing import Annotated

from typer import Option

import hvdb
from hvdb_cli import completion, options, output
from hvdb_cli.options import open_collection


def command(
    label: Annotated[
        str,
        Option(
            metavar="COL",
            autocompletion=completion.columns,
            help='A column, or "folder" for the name of each file\'s folder.',
        ),
    ],
    notions: Annotated[
        list[str] | None, Option("--notion", metavar="NAME", help="A notion to score. Repeatable.")
    ] = None,
    where: options.Where = None,
    baselines: Annotated[
        bool, Option("--baselines", help="Add the notion paper's comparison, over five seeds.")
    ] = False,
    classes: Annotated[bool, Option("--classes", help="Add the scores of each class.")] = False,
    seeds: Annotated[
        int | None, Option(min=1, help="Fit a tree, an indirect notion or a baseline with so many seeds.")
    ] = None,
    queries: Annotated[
        int | None, Option(min=1, help="Score a sample of so many. Default: all, up to 10,000 assets.")
    ] = None,
    vector: options.Vector = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """The table is in percent, and JSON from 0 to 1.

    \b
    hvdb eval --label color --notion colors
    """
    with open_collection(db, collection, device=device, vector=vector) as photos:
        rows = photos.evaluate(
            label, notions=notions or (), where=where, baselines=baselines, seeds=seeds, queries=queries
        )
    if as_json:
        output.print_json({"label": label, "results": [_as_json(row, classes) for row in rows]})
        return
    output.print_table(
        [f"{rows[0].scores.queries:,} queries", *rows[0].scores.columns()], [_cells(row) for row in rows]
    )
    if margins := [row.margin for row in rows if row.margin]:
        widest = output.percent(max(max(margin.columns().values()) for margin in margins))
        of_map = output.percent(max(margin.map_at_r for margin in margins))
        output.print_line(
            f"The queries are a sample. 95% intervals: up to ±{of_map} for MAP@R, and ±{widest} for the rest."
        )
    own_rows = [row for row in rows if row.classes]
    if rows[0].levels:
        _print_levels(own_rows)
    if classes:
        _print_classes(own_rows)


def _title(row: "hvdb.EvalRow") -> str:
    return row.name + (", re-ranked" if row.rerank else "")


def _as_json(row: "hvdb.EvalRow", classes: bool) -> dict[str, object]:
    more = {"deviation": row.deviation, "margin": row.margin, "levels": row.levels}
    result = {"name": row.name, "rerank": row.rerank, **vars(row.scores), **more}
    return result | {"classes": row.classes} if classes else result


def _cells(row: "hvdb.EvalRow") -> list[str]:
    cells = [output.percent(value) for value in row.scores.columns().values()]
    if row.deviation:
        spreads = row.deviation.columns().values()
        cells = [f"{cell}±{output.percent(spread)}" for cell, spread in zip(cells, spreads, strict=True)]
    return [_title(row), *cells]


def _print_levels(rows: "list[hvdb.EvalRow]") -> None:
    table = []
    for row in rows:
        values = [level.map_at_r for level in row.levels]
        table.append([_title(row), *map(output.percent, [*values, sum(values) / len(values)])])
    print()
    output.print_table(["MAP@R", *(f"level {n + 1}" for n in range(len(rows[0].levels))), "mean"], table)


def _print_classes(rows: "list[hvdb.EvalRow]") -> None:
    table = []
    for name, plain in rows[0].classes.items():
        scores = [row.classes[name] for row in rows]
        pairs = [
            f"{output.percent(each.map_at_r)} / {output.percent(each.precision_at_1)}" for each in scores
        ]
        table.append([name, plain.queries, *pairs])
    print()
    output.print_table(["MAP@R / P@1", "queries", *map(_title, rows)], table)
