"""`hvdb ingest`"""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import hvdb
from hvdb.errors import InputError
from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH...", help="Folders or images.", readable=False)
    ] = None,
    model: options.Model = None,
    precision: Annotated[
        Literal["auto", "fp32", "fp16", "int8"] | None,
        Option(help="auto is int8 on a CPU and fp16 on a GPU. Default: the collection's; auto if it is new."),
    ] = None,
    device: options.Device = "auto",
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Skip matching names or paths. Repeatable.")
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Remove entries under the paths whose files are gone.")
    ] = False,
    yes: options.Yes = False,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if any file or row fails.")] = False,
    max_pixels: options.MaxPixels = None,
    metadata: Annotated[
        Path | None, Option(metavar="CSV", help="A catalogue, whose columns are stored.")
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="COL", help="Key the points by this column, not by path.")
    ] = None,
    path_column: Annotated[
        str | None, Option(metavar="COL", help="The column of paths, if it is not found.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="How the CSV means 03/04/2024.")
    ] = None,
    decimal_mark: Annotated[Literal["point", "comma"] | None, Option(help="How the CSV means 1,234.")] = None,
    vectors: Annotated[
        Path | None, Option(metavar="FILE.npy", help="Store these embeddings, one for each CSV row.")
    ] = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Take only the Ith of N stable shares of the files.")
    ] = "1/1",
    shards: options.Shards = None,
    replicas: options.Replicas = None,
    on_disk: options.OnDisk = False,
    quantization: options.Quantization = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """\b
    hvdb ingest ./photos --model lite
    hvdb ingest ./products --metadata catalog.csv --id-column sku
    hvdb ingest --vectors embeddings.npy --metadata rows.csv --id-column id
    """
    from hvdb.media import MAX_PIXELS

    share = _parse_shard(shard)
    if bool(paths) == bool(vectors):
        raise typer.BadParameter("give either paths or --vectors")
    if vectors and (not (metadata and id_column) or prune or exclude or share != (1, 1)):
        raise typer.BadParameter(
            "--vectors needs --metadata and --id-column, and takes no --prune, --exclude or --shard"
        )
    if (id_column or path_column) and not metadata:
        raise typer.BadParameter("--id-column and --path-column need --metadata")
    table = hvdb.Metadata(metadata, id_column, path_column, date_order, decimal_mark) if metadata else None
    layout = hvdb.Layout(shards, replicas, on_disk, quantization)
    with open_collection(db, collection, model, device) as photos:
        if vectors and table:
            report = photos.ingest_vectors(vectors, table, layout=layout)
        else:
            report = photos.ingest(
                *paths or (),
                metadata=table,
                exclude=exclude or (),
                prune=prune,
                confirm=yes or (lambda doubt: output.confirm(f"{doubt}. Prune anyway?")),
                shard=share,
                precision=precision,
                max_pixels=max_pixels or MAX_PIXELS,
                layout=layout,
            )
    counts = {**vars(report), "failed": len(report.failed)}
    output.print_result(as_json, report, ", ".join(f"{count:,} {name}" for name, count in counts.items()))
    if not (report.usable or report.removed) and (report.failed or share == (1, 1)):
        raise InputError("No file could be read." if report.failed else "No images were found there.")
    if strict and report.failed:
        raise InputError(f"{len(report.failed):,} failed, and --strict allows none.")


def _parse_shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
        raise typer.BadParameter("give I/N with 1 ≤ I ≤ N, such as 2/8", param_hint="--shard")
    return int(number), int(count)
