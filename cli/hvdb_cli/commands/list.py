"""`hvdb list`"""

from itertools import islice
from typing import Annotated

import typer
from more_itertools import chunked
from typer import Option

import hvdb
from hvdb_cli import options, output, results
from hvdb_cli.options import open_collection


def command(
    where: options.Where = None,
    sort: results.Sort = None,
    k: Annotated[int | None, Option("-k", min=1, help="List only the first so many.")] = None,
    show: results.Show = None,
    copy_to: results.CopyTo = None,
    paths: results.Paths = False,
    null: results.Null = False,
    sheet: options.Sheet = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """With --json, each asset is one line.

    \b
    hvdb list --where "taken>=2024" --sort taken --show taken,camera
    hvdb list --where "rating>=4" --paths
    """
    if as_json and (paths or null):
        raise typer.BadParameter("give either --json or --paths")
    output.check_picture_path(sheet)
    with open_collection(db, collection, vector=vector) as photos:
        shown = results.shown_columns(photos, show)
        hits = islice(photos.assets(where=where, sort=sort), k)
        # Only a table, whose columns must line up, a copy and a sheet need all the assets at once.
        is_streamed = (as_json or paths or null) and not (copy_to or sheet)
        for batch in chunked(hits, 2048) if is_streamed else [list(hits)]:
            if as_json:
                for hit in batch:
                    output.print_json(hit)
            elif paths or null:
                results.print_paths(batch, null=null)
            else:
                results.print_hits(photos, batch, shown)
            if copy_to:
                results.copy_files(batch, copy_to)
            if sheet and batch:
                title = " and ".join(where or ()) or collection
                output.save_picture(hvdb.contact_sheet([(title, hvdb.Tile.ranked(batch))]), sheet)
