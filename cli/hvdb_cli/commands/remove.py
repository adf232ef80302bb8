"""`hvdb remove`"""

from typing import Annotated

from typer import Argument

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    targets: Annotated[list[str], Argument(metavar="PATH|KEY...", help="What to take out.")],
    yes: options.Yes = False,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """\b
    hvdb remove ./photos/private SKU-123
    """
    with open_collection(db, collection) as photos:
        count = photos.remove(
            *targets, confirm=yes or (lambda doubt: output.confirm(f"{doubt}. Remove anyway?"))
        )
    output.print_result(as_json, {"removed": count}, f"{count:,} removed")
