"""`hvdb tag`"""

from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer
from more_itertools import map_reduce
from typer import Argument, Option

import hvdb
from hvdb_cli import completion, options, output, results
from hvdb_cli.options import open_collection

_DRAWN_TAGS = 60
_IN_A_ROW = 11


def command(
    notion: Annotated[
        str | None,
        Argument(metavar="NOTION", autocompletion=completion.notions, help="A notion, its file or a word."),
    ] = None,
    column: Annotated[
        str | None,
        Option("--as", metavar="COL", help="Store the tags in a new column, which ingests keep filled."),
    ] = None,
    min_confidence: Annotated[
        float, Option(min=0, max=1, metavar="P", help="Leave an asset blank below this, from 0 to 1.")
    ] = 0.0,
    out: results.Out = None,
    sheet: options.Sheet = None,
    where: options.Where = None,
    remove: Annotated[str | None, Option(metavar="COL", help="Remove a column that --as made.")] = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """The tags are model-labelled, and blank where no prompt applies.
    Without --as, --out or --sheet they are printed, with --json one on each line.

    \b
    hvdb tag colors --out tags.csv
    hvdb tag colors --as shade --min-confidence 0.8
    """
    if bool(notion) == bool(remove) or (remove and (column or out or where or sheet)):
        raise typer.BadParameter("give a notion, or --remove alone")
    output.check_picture_path(sheet)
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
        if sheet:
            _draw(sheet, photos, photos.tags(notion, min_confidence=min_confidence, where=where))
        if out or column or sheet:
            return
        tags = photos.tags(notion, min_confidence=min_confidence, where=where)
        if as_json:
            for tag in tags:
                output.print_json(tag._asdict())
        else:
            table = [(tag.tag, f"{tag.confidence:.2f}", output.short_path(tag.id)) for tag in tags]
            output.print_table(["tag", "confidence", "id"], sorted(table, key=lambda row: row[2]))


def _draw(file: Path, photos: "hvdb.Collection", tags: "Iterable[hvdb.Tag]") -> None:
    """For each of the commonest tags, a row that runs from its surest asset to its least sure."""
    by_tag = map_reduce(tags, attrgetter("tag"))
    rows = []
    for name, members in sorted(by_tag.items(), key=lambda each: -len(each[1]))[:_DRAWN_TAGS]:
        members.sort(key=attrgetter("confidence"), reverse=True)
        places = sorted({round(step * (len(members) - 1) / (_IN_A_ROW - 1)) for step in range(_IN_A_ROW)})
        hits = [photos.get(members[place].id).scored(members[place].confidence) for place in places]
        rows.append((f"{name or '(blank)'} ({len(members):,})", list(map(hvdb.Tile.of, hits))))
    if rows:
        output.save_picture(hvdb.contact_sheet(rows), file)
