"""`hvdb tag`"""

from typing import Annotated

import typer
from typer import Argument, Option

from hvdb_cli import options, output, results
from hvdb_cli.options import open_collection


def command(
    notion: Annotated[str | None, Argument(metavar="NOTION", help="A notion, its file or a word.")] = None,
    column: Annotated[
        str | None,
        Option("--as", metavar="COL", help="Store the tags in a new column, which ingests keep filled."),
    ] = None,
    min_confidence: Annotated[
        float, Option(min=0, max=1, metavar="P", help="Leave an asset blank below this, from 0 to 1.")
    ] = 0.0,
    out: results.Out = None,
    where: options.Where = None,
    remove: Annotated[str | None, Option(metavar="COL", help="Remove a column that --as made.")] = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """The tags are model-labelled, and blank where no prompt applies.
    Without --as or --out they are printed, with --json one on each line.

    \b
    hvdb tag colors --out tags.csv
    hvdb tag colors --as shade --min-confidence 0.8
    """
    if bool(notion) == bool(remove) or (remove and (column or out or where)):
        raise typer.BadParameter("give a notion, or --remove alone")
    with open_collection(db, collection, vector=vector) as photos:
        if remove:
            photos.remove_tags(remove)
            output.print_result(as_json, {"removed": remove}, f"Removed the column {remove}")
        if not notion:
            return
        if out:
            rows = photos.write_tags(notion, out, min_confidence=min_confidence, where=where)
            if not column:
                results.print_written(out, rows, as_json)
        if column:
            counts = photos.store_tags(notion, column, min_confidence=min_confidence, where=where)
            results.print_counts(column, counts, as_json)
        if out or column:
            return
        tags = photos.tags(notion, min_confidence=min_confidence, where=where)
        if as_json:
            for tag in tags:
                output.print_json(tag._asdict())
        else:
            table = [(tag.tag, f"{tag.confidence:.2f}", output.short_path(tag.id)) for tag in tags]
            output.print_table(["tag", "confidence", "id"], sorted(table, key=lambda row: row[2]))
