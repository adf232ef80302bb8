"""`hvdb detach`"""

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Its notions go too: export those that you want to keep.

    \b
    hvdb detach --db http://localhost:6333 -c products
    """
    with open_collection(db, collection) as photos:
        photos.detach()
    output.print_result(as_json, {"detached": collection}, f"Detached {collection}.")
