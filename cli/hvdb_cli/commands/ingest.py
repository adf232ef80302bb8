"""`hvdb ingest`"""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import hvdb
from hvdb.errors import InputError
from hvdb_cli import options, output
from hvdb_cli.ingest_output import print_report, print_watch
from hvdb_cli.options import open_collection


def command(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH|URL...", help="Folders or files. Default: the folders ingested before."),
    ] = None,
    model: options.Model = None,
    precision: Annotated[
        Literal["auto", "fp32", "fp16", "int8"] | None,
        Option(help="auto is int8 on a CPU and fp16 on a GPU. Default: the collection's; auto if it is new."),
    ] = None,
    device: options.Device = "auto",
    exclude: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="Skip matching names or paths from now on. Repeatable; '' clears."),
    ] = None,
    prune: Annotated[
        bool,
        Option("--prune", help="Remove assets that are gone, excluded, or dropped from their catalogue."),
    ] = False,
    yes: options.Yes = False,
    videos: Annotated[
        bool | None,
        Option("--videos/--no-videos", help="Take videos too. Default: as last time; yes if it is new."),
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Keep ingesting as files change, until Ctrl-C.")] = False,
    reread: Annotated[
        bool, Option("--reread", help="Read unchanged files too, to bring their metadata up to date.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List what would be read, skipped and pruned. Change nothing.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if any file or row fails.")] = False,
    max_pixels: options.MaxPixels = None,
    metadata: Annotated[
        list[str] | None,
        Option(
            metavar="FILE|URL",
            help="A catalogue (CSV, JSON Lines, Parquet, XLSX or an XML feed). Repeatable.",
        ),
    ] = None,
    id_column: Annotated[
        str | None, Option(metavar="COL", help="Key the assets by this column, not by path.")
    ] = None,
    path_column: Annotated[
        str | None,
        Option(metavar="COL", help="The column of paths, or several with commas, if they are not found."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, Option(help="How the catalogue means 03/04/2024.")
    ] = None,
    decimal_mark: Annotated[
        Literal["point", "comma"] | None, Option(help="How the catalogue means 1,234.")
    ] = None,
    list_columns: Annotated[
        str | None,
        Option(metavar="COL,...", help="The columns whose cells are lists, if they are not found."),
    ] = None,
    vectors: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE|FOLDER", help="Store these embeddings: .npy, .npz, Parquet or shards. Repeatable."
        ),
    ] = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Take only the Ith of N stable shares of the files.")
    ] = "1/1",
    ray: Annotated[
        str | None,
        Option(
            metavar="local|ADDRESS", help="Embed on Ray: on this machine, or on the cluster at HOST:PORT."
        ),
    ] = None,
    shards: options.Shards = None,
    replicas: options.Replicas = None,
    on_disk: options.OnDisk = False,
    quantization: options.Quantization = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """\b
    hvdb ingest ./photos
    hvdb ingest --prune --watch
    hvdb ingest ./products --metadata catalog.csv --id-column sku
    hvdb ingest s3://bucket/photos --ray local
    hvdb ingest --vectors embeddings.npy --metadata rows.csv --id-column id
    hvdb ingest --vectors ./clip-retrieval-output
    """
    share = _parse_shard(shard)
    about_files = paths or prune or exclude or watch or reread or dry_run or ray or share != (1, 1)
    if vectors and about_files:
        raise typer.BadParameter("--vectors takes no paths and no option about files")
    lacks_ids = not id_column if metadata else any(each.suffix == ".npy" for each in vectors or ())
    if vectors and lacks_ids:
        raise typer.BadParameter("these --vectors need --metadata and --id-column")
    if (id_column or path_column or list_columns or date_order or decimal_mark) and not (metadata or vectors):
        raise typer.BadParameter("--id-column and the other options of a catalogue need --metadata")
    if exclude and not paths:
        raise typer.BadParameter("--exclude needs the paths that it applies to")
    if watch and dry_run:
        raise typer.BadParameter("give either --watch or --dry-run")
    tables = [
        hvdb.Metadata(file, id_column, path_column, date_order, decimal_mark, list_columns)
        for file in metadata or map(str, vectors or ())
    ]
    layout = hvdb.Layout(shards, replicas, on_disk, quantization)
    settings: hvdb.IngestKeywords = {
        "metadata": tables or None,
        "prune": prune,
        "confirm": yes if yes or watch else lambda doubt: output.confirm(f"{doubt}. Go ahead?"),
        "shard": share,
        "precision": precision,
        "max_pixels": max_pixels or hvdb.MAX_PIXELS,
        "layout": layout,
        "videos": videos,
        "reread": reread,
        "dry_run": dry_run,
        "ray": ray,
    }
    with open_collection(db, collection, model, device) as photos:
        if watch:
            print_watch(photos.watch(paths or (), exclude=exclude or (), **settings), as_json)
            return
        if vectors:
            report = photos.ingest_vectors(vectors, tables, layout=layout, confirm=settings["confirm"])
        elif paths:
            report = photos.ingest(paths, exclude=exclude or (), **settings)
        else:
            report = photos.refresh(**settings)
    print_report(report, as_json, dry_run=dry_run)
    if not (report.usable or report.removed):
        if report.failed:
            raise InputError("No file could be read.")
        if paths and share == (1, 1) and not dry_run:
            raise InputError("No images were found there.")
    if strict and report.failed:
        raise InputError(f"{len(report.failed):,} failed, and --strict allows none.")


def _parse_shard(text: str) -> tuple[int, int]:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
        raise typer.BadParameter("give I/N with 1 ≤ I ≤ N, such as 2/8", param_hint="--shard")
    return int(number), int(count)
