"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import hvdb
from hvdb_cli import completion

Db = Annotated[
    str | None,
    Option("--db", envvar="HVDB_DB", metavar="FOLDER|URL", help="The database. Default: your data folder."),
]
CollectionName = Annotated[
    str, Option("-c", "--collection", envvar="HVDB_COLLECTION", metavar="NAME", help="The collection.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Model = Annotated[
    str | None,
    Option(
        "--model",
        envvar="HVDB_MODEL",
        metavar="MODEL",
        help="See `hvdb model list`. Default: the collection's; siglip2 for a new one.",
    ),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where the model runs.")]
Vector = Annotated[
    str | None, Option(metavar="NAME", help="The named vector, in a collection that hvdb did not make.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="EXPR",
        help="Only assets like color=red,blue or color!=red or 'year>=2012' or name~shirt (contains) "
        "or color= (blank), in any case and accents. Repeatable.",
        autocompletion=completion.columns,
    ),
]
Notions = Annotated[
    list[str] | None,
    Option(
        "--notion",
        metavar="NAME[:WEIGHT]",
        help="A notion, its file, or a word such as colour. Repeat it to blend.",
        autocompletion=completion.notions,
    ),
]
Rerank = Annotated[
    Literal["hyperbolic", "none"] | None, Option(help="Default: hyperbolic for a picture or with a notion.")
]
Diverse = Annotated[bool, Option("--diverse", help="Lower the near twins of better hits.")]
Yes = Annotated[bool, Option("-y", "--yes", help="Go ahead without asking.")]
Seed = Annotated[int, Option(min=0, help="Seeds all that is random.")]
MaxPixels = Annotated[int | None, Option(min=1, help="Refuse larger images. Default: 268435456.")]
Geometry = Annotated[Literal["hyperbolic", "spherical"], Option(help="Where the head puts its points.")]
Curvature = Annotated[
    str, Option(metavar="C|auto", help="The ball's curvature; auto takes it from Gromov's δ.")
]
Picture = Annotated[Path, Option("-o", "--out", metavar="OUT.png", help="Where to save the picture.")]
Sheet = Annotated[Path | None, Option(metavar="OUT.png", help="Also draw a contact sheet.")]
Shards = Annotated[int | None, Option(min=1, help="For a new collection on a cluster: its number of shards.")]
Replicas = Annotated[
    int | None, Option(min=1, help="For a new collection on a cluster: copies of each shard.")
]
OnDisk = Annotated[bool, Option("--on-disk", help="For a new collection on a server: keep vectors on disk.")]
Quantization = Annotated[
    Literal["scalar", "binary"] | None, Option(help="For a new collection: search compressed vectors.")
]


def open_collection(
    db: str | None,
    name: str,
    model: str | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    vector: str | None = None,
    api_key: str | None = None,
) -> "hvdb.Collection":
    defaults = hvdb.Connection()
    connection = hvdb.Connection(
        api_key=api_key,
        grpc_port=_number_from("HVDB_GRPC_PORT"),
        timeout=_number_from("HVDB_TIMEOUT") or defaults.timeout,
        batch_size=_number_from("HVDB_BATCH_SIZE") or defaults.batch_size,
        ca_file=os.environ.get("HVDB_CA_FILE") or None,
    )
    return hvdb.open(db, name, model=model, device=device, vector=vector, connection=connection)


def parse_curvature(text: str) -> float | Literal["auto"]:
    try:
        return "auto" if text == "auto" else float(text)
    except ValueError:
        raise typer.BadParameter("give a number or auto", param_hint="--curvature") from None


def _number_from(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    if text and not (text.isdecimal() and int(text)):
        raise typer.BadParameter("give a whole number above 0", param_hint=variable)
    return int(text) if text else None
