"""`hvdb eval`"""

from typing import Annotated

from typer import Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    label: Annotated[
        str, Option(metavar="COL", help='A column, or "folder" for the name of each file\'s folder.')
    ],
    notions: Annotated[
        list[str] | None, Option("--notion", metavar="NAME", help="A notion to score. Repeatable.")
    ] = None,
    where: options.Where = None,
    baselines: Annotated[
        bool, Option("--baselines", help="Add the notion paper's comparison, over five seeds.")
    ] = False,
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
        rows = photos.evaluate(label, notions=notions or (), where=where, baselines=baselines)
    if as_json:
        results = [
            {"name": row.name, "rerank": row.rerank, **vars(row.scores), "deviation": row.deviation}
            for row in rows
        ]
        output.print_json({"label": label, "results": results})
        return
    table = []
    for row in rows:
        cells = [output.percent(value) for value in row.scores.columns().values()]
        if row.deviation:
            spreads = row.deviation.columns().values()
            cells = [f"{cell}±{output.percent(spread)}" for cell, spread in zip(cells, spreads, strict=True)]
        table.append([row.name + (", re-ranked" if row.rerank else ""), *cells])
    output.print_table([f"{rows[0].scores.queries:,} queries", *rows[0].scores.columns()], table)
