"""`hvdb values`"""

from typing import Annotated

from typer import Argument

from hvdb_cli import completion, options, results
from hvdb_cli.options import open_collection


def command(
    column: Annotated[
        str,
        Argument(
            metavar="COL",
            autocompletion=completion.columns,
            help="A column, or a field such as camera or place.",
        ),
    ],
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
    results.print_counts(column, counts, as_json)
