"""`hvdb export`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    vectors: Annotated[Path | None, Option(metavar="FILE.npy", help="Write the vectors here.")] = None,
    metadata: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rows here: .csv, .jsonl or .parquet.")
    ] = None,
    notions: options.Notions = None,
    where: options.Where = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Both files have a row for each picture, in the same order. The second line below takes them back.

    \b
    hvdb export --vectors all.npy --metadata all.csv
    hvdb ingest --vectors all.npy --metadata all.csv --id-column id -c again
    """
    if not (vectors or metadata):
        raise typer.BadParameter("give --vectors, --metadata or both")
    if notions and not vectors:
        raise typer.BadParameter("--notion needs --vectors")
    with open_collection(db, collection, vector=vector) as photos:
        report = photos.export(vectors=vectors, metadata=metadata, notion=notions, where=where)
    files = " and ".join(str(file) for file in (vectors, metadata) if file)
    output.print_result(as_json, report, f"Wrote {report.rows:,} rows of {report.assets:,} assets to {files}")
