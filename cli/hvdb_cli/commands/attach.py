"""`hvdb attach`"""

from typing import Annotated

from typer import Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    model: Annotated[
        str | None,
        Option("--model", envvar="HVDB_MODEL", metavar="MODEL", help="The model that made the vectors."),
    ] = None,
    vector: options.Vector = None,
    path_field: Annotated[
        str | None, Option(metavar="FIELD", help="The payload field with each image's path. Default: path.")
    ] = None,
    image_root: Annotated[str | None, Option(metavar="FOLDER", help="Where relative paths start.")] = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Where a few images can be read, they are embedded again to check the model.

    \b
    hvdb attach --db http://localhost:6333 -c products --model clip-openai --path-field image
    """
    with open_collection(db, collection, model, device, vector) as photos:
        report = photos.attach(path_field=path_field, image_root=image_root)
    checked = (
        f" The model reproduces {report.images_checked} images at cosine {report.cosine:.3f}."
        if report.cosine
        else ""
    )
    output.print_result(
        as_json,
        report,
        f"Attached {collection}: {report.points:,} points of {report.dim} dimensions.{checked}",
    )
