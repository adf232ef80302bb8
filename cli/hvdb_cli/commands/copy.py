"""`hvdb copy`"""

from typing import Annotated

from typer import Option

import hvdb
from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    to: Annotated[str, Option(metavar="FOLDER|URL", help="The destination database.")],
    to_collection: Annotated[
        str | None, Option(metavar="NAME", help="Its name there. Default: the same.")
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Also remove the points and notions that only the destination has.")
    ] = False,
    shards: options.Shards = None,
    replicas: options.Replicas = None,
    on_disk: options.OnDisk = False,
    quantization: options.Quantization = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Running it again copies only what differs, so it also resumes and keeps a backup current.

    \b
    hvdb copy --to /mnt/backup/hvdb
    hvdb copy --to https://qdrant.example.com:6333 --shards 6 --replicas 2
    """
    with (
        open_collection(db, collection) as source,
        open_collection(to, to_collection or collection) as target,
    ):
        report = source.copy_to(
            target, layout=hvdb.Layout(shards, replicas, on_disk, quantization), prune=prune
        )
    sentence = (
        f"{report.copied:,} copied, {report.unchanged:,} unchanged, {report.removed:,} removed, "
        f"{report.notions} notions{f' ({report.notions_removed} removed)' if report.notions_removed else ''}"
        "; verified"
    )
    output.print_result(as_json, report, sentence)
    if report.extra:
        output.say(f"The destination has {report.extra:,} more points. --prune removes them.")
