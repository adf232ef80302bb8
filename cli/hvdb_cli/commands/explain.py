"""`hvdb explain`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    image: Annotated[str, Argument(metavar="IMAGE", help="The image to explain, or its URL.")],
    notions: Annotated[
        list[str], Option("--notion", metavar="NAME[:WEIGHT]", help="The notion. Repeat it to blend.")
    ],
    out: options.Picture = Path("explain.png"),
    model: options.Model = None,
    vector: options.Vector = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Red is where the notion looks more than plain search does, and blue where it looks less.

    \b
    hvdb explain img.jpg --notion colors --out why.png
    """
    output.check_picture_path(out)
    with open_collection(db, collection, model, device, vector) as photos:
        explanation = photos.explain(image, notions)
    output.save_picture(explanation.picture(), out)
    if as_json:
        output.print_json({"path": str(out), "prompt": explanation.prompt})
    elif explanation.prompt:
        output.print_line(f"Nearest prompt: {explanation.prompt}")
