"""`hvdb values`"""

from typing import Annotated

from typer import Argument

from hvdb_cli import options, output, results
from hvdb_cli.options import open_collection


def command(
    column: Annotated[str, Argument(metavar="COL", help="A column, or a field such as camera or place.")],
    where: options.Where = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """The commonest comes first, and blanks last.

    \b
    hvdb values color --where gender=Women
    """
    with open_collection(db, collection, vector=vector) as photos:
        counts = photos.values(column, where=where)
    if as_json:
        values = [{"value": value, "count": count} for value, count in counts.items()]
        output.print_json({"column": column, "values": values})
    elif counts:
        rows = [
            (f"{count:,}", "(blank)" if value is None else results.as_cell(value))
            for value, count in counts.items()
        ]
        output.print_table(["assets", column], rows)
    else:
        output.say("Nothing matches.")
