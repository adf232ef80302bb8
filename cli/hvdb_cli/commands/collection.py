"""`hvdb collection`"""

from typing import Annotated

import typer
from typer import Argument

from hvdb.errors import InputError
from hvdb_cli import options, output
from hvdb_cli.options import open_collection

command = typer.Typer(rich_markup_mode=None)


@command.command("list")
def list_collections(
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """List hvdb's collections in a database.

    \b
    hvdb collection list
    """
    with open_collection(db, collection) as photos:
        names = photos.collections()
    if as_json:
        output.print_json(names)
    elif names:
        output.print_table((), ([name] for name in names))
    else:
        output.say("There are no collections yet. Make one with `hvdb ingest`.")


@command.command()
def index(
    fields: Annotated[list[str], Argument(metavar="FIELD...", help="Named as in a filter.")],
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Index fields for filters: an attached collection's, or columns past the first 64.

    \b
    hvdb collection index color price -c products
    """
    with open_collection(db, collection, vector=vector) as photos:
        photos.index_fields(*fields)
    output.print_result(as_json, {"indexed": fields}, f"Indexed {', '.join(fields)}.")


@command.command()
def delete(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Default: the one that -c names.")] = None,
    yes: options.Yes = False,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Delete a collection and its notions. An attached one is only detached.

    \b
    hvdb collection delete holiday --yes
    """
    name = name or collection
    with open_collection(db, name) as photos:
        if name in photos.collections() and not (yes or output.confirm(f"Delete the collection {name}?")):
            raise InputError("Nothing was deleted. To delete without being asked, add --yes.")
        is_deleted = photos.delete()
    sentence = (
        f"Deleted {name}."
        if is_deleted
        else f"Detached {name}. Its points belong to another application, and stay."
    )
    output.print_result(as_json, {"deleted" if is_deleted else "detached": name}, sentence)
