"""`hvdb model`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import hvdb
from hvdb_cli import options, output

command = typer.Typer(rich_markup_mode=None)


@command.command("list")
def list_models(as_json: options.Json = False) -> None:
    """List the named models, and the others in the cache.

    \b
    hvdb model list
    """
    from hvdb_onnx import list_models

    models = list_models()
    if as_json:
        output.print_json(models)
    else:
        rows = (
            (
                model.name,
                "yes" if model.bundle else "no",
                f"{model.download_mb:,} MB" if model.download_mb else "",
                model.about,
            )
            for model in models
        )
        output.print_table(("model", "exported", "download", "about"), rows)


@command.command()
def export(
    name: Annotated[
        str | None,
        Argument(metavar="[MODEL]", help="A name, hf:NAME, open_clip:ARCH/TAG, timm:NAME or a folder."),
    ] = None,
    model: Annotated[
        str, Option("--model", envvar="HVDB_MODEL", metavar="MODEL", help="The same as MODEL.")
    ] = "siglip2",
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Also copy the bundle here, for a machine with no network."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Fetch a model and export it to ONNX now, not on first use.

    \b
    hvdb model export lite
    """
    from hvdb_onnx import Manifest, export_model

    folder = export_model(name or model, out)
    output.print_result(as_json, {"path": str(folder), **vars(Manifest.read(folder))}, str(folder))


@command.command()
def align(
    image: Annotated[str, Option(metavar="MODEL", help="A DINOv2 model on the hub, or timm:NAME.")],
    text: Annotated[str, Option(metavar="MODEL", help="A mean-pooled sentence model on the hub.")],
    pairs: Annotated[
        Path, Option(metavar="CSV", help="The columns path and caption; an image may have many rows.")
    ],
    out: Annotated[Path, Option(metavar="FOLDER", help="Gets the bundle.")],
    size: Annotated[int, Option(min=16, help="The images' side in pixels.")] = 112,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Join an image model and a text model by a matrix fitted on captioned images.

    \b
    hvdb model align --image facebook/dinov2-small --pairs captions.csv \\
        --text sentence-transformers/all-MiniLM-L6-v2 --out my-model
    """
    count = hvdb.align(image, text, pairs, out, size=size, device=device)
    output.print_result(
        as_json, {"path": str(out), "images": count}, f"Fitted on {count:,} images. Use it with --model {out}"
    )
