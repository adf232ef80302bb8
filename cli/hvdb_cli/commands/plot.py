"""`hvdb plot`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from hvdb_cli import completion, options, output
from hvdb_cli.options import open_collection


def command(
    notions: options.Notions = None,
    label: Annotated[
        str | None,
        Option(metavar="COL", autocompletion=completion.columns, help='Colour by a column, or by "folder".'),
    ] = None,
    where: options.Where = None,
    out: options.Picture = Path("plot.png"),
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """A tree, or another hyperbolic space, is drawn on the Poincaré disk.

    \b
    hvdb plot --notion colors --label color --out colors.png
    """
    output.check_picture_path(out)
    with open_collection(db, collection, vector=vector) as photos:
        output.save_picture(photos.plot(notion=notions, label=label, where=where), out)
    if as_json:
        output.print_json({"path": str(out)})
