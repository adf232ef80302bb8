"""`hvdb copy`"""

import os
from typing import Annotated, Literal

import typer
from typer import Option

import hvdb
from hvdb.errors import InputError
from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    to: Annotated[
        str | None, Option(metavar="FOLDER|URL", help="The destination database. Default: the same.")
    ] = None,
    to_collection: Annotated[
        str | None, Option(metavar="NAME", help="Its name there. Default: the same.")
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Also remove the points and notions that only the destination has.")
    ] = False,
    yes: options.Yes = False,
    # No HVDB_MODEL here: a variable left in a shell must not turn a backup into hours of embedding.
    model: Annotated[
        str | None,
        Option("--model", metavar="MODEL", help="Embed every file again with this model, and refit notions."),
    ] = None,
    precision: Annotated[
        Literal["auto", "fp32", "fp16", "int8"], Option(help="With --model, as for `hvdb ingest`.")
    ] = "auto",
    device: options.Device = "auto",
    shards: options.Shards = None,
    replicas: options.Replicas = None,
    on_disk: options.OnDisk = False,
    quantization: options.Quantization = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Running it again copies only what differs, so it also resumes and keeps a backup current. Between two
    servers, QDRANT_API_KEY goes only to the source, and HVDB_TO_API_KEY to the destination.

    \b
    hvdb copy --to /mnt/backup/hvdb
    hvdb copy --to https://qdrant.example.com:6333 --shards 6 --replicas 2
    hvdb copy --to-collection new --model siglip2
    """
    if not (to or to_collection):
        raise typer.BadParameter("give --to, --to-collection or both")
    key = _destination_key(db, to)
    with (
        open_collection(db, collection) as source,
        open_collection(to or db, to_collection or collection, device=device, api_key=key) as target,
    ):
        report = source.copy_to(
            target,
            layout=hvdb.Layout(shards, replicas, on_disk, quantization),
            prune=prune,
            confirm=yes or (lambda doubt: output.confirm(f"{doubt}. Prune anyway?")),
            model=model,
            precision=precision,
        )
    sentence = (
        f"{report.copied:,} copied, {report.unchanged:,} unchanged, {report.removed:,} removed, "
        f"{report.notions} notions{f' ({report.notions_removed} removed)' if report.notions_removed else ''}"
        + ("" if model else "; verified")
    )
    output.print_result(as_json, report, sentence)
    if report.extra:
        output.say(f"The destination has {report.extra:,} more points. --prune removes them.")
    if report.failed:
        raise InputError(
            f"{len(report.failed):,} files could not be embedded, so their assets were left out."
        )


def _destination_key(db: str | None, to: str | None) -> str | None:
    """None stands for QDRANT_API_KEY, which belongs to the source if that is another server."""
    is_second_server = db and to and "://" in db and db.rstrip("/") != to.rstrip("/")
    return os.environ.get("HVDB_TO_API_KEY") or ("" if is_second_server else None)
