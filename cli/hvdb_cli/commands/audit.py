"""`hvdb audit`"""

import os
from typing import Annotated

from typer import Option

import hvdb
from hvdb_cli import completion, options, output, results
from hvdb_cli.options import open_collection

_ON_A_SHEET = 110


def command(
    label: Annotated[
        str,
        Option(
            metavar="COL",
            autocompletion=completion.columns,
            help='A column, or "folder" for the name of each file\'s folder.',
        ),
    ],
    notions: options.Notions = None,
    where: options.Where = None,
    out: results.Out = None,
    sheet: options.Sheet = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """The most doubtful comes first, with the label that its picture suggests. Nothing is changed.

    \b
    hvdb audit --label color --notion colors --out doubts.csv --sheet doubts.png
    """
    output.check_picture_path(sheet)
    with open_collection(db, collection, vector=vector) as photos:
        doubts = photos.audit(label, notion=notions, where=where, out=out)
    if sheet and doubts:
        tiles = [
            hvdb.Tile(each.path, f"{os.path.basename(str(each.id))}\n{each.label} → {each.likely}?")
            for each in doubts[:_ON_A_SHEET]
        ]
        title = f"The {len(tiles)} most doubtful values of {label}"
        output.save_picture(hvdb.contact_sheet([(title, tiles)]), sheet)
    if as_json:
        output.print_json({"label": label, "doubts": doubts})
    elif out:
        results.print_written(out, len(doubts), as_json)
    elif doubts:
        rows = [(f"{each.doubt:.2f}", each.label, each.likely, output.short_path(each.id)) for each in doubts]
        output.print_table(["doubt", label, "likely", "id"], rows)
    else:
        output.say("The pictures contradict no label.")
