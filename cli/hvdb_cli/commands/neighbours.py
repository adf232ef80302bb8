"""`hvdb neighbours`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from hvdb_cli import completion, options, results
from hvdb_cli.options import open_collection


def command(
    out: Annotated[Path, Option("-o", "--out", metavar="FILE", help="A .csv, .jsonl or .parquet file.")],
    k: Annotated[int, Option("-k", min=1, help="The number of neighbours of each asset.")] = 10,
    notions: options.Notions = None,
    ignore: Annotated[
        str | None,
        Option(
            metavar="NAME", autocompletion=completion.notions, help="Disregard what this notion is about."
        ),
    ] = None,
    where: options.Where = None,
    of: Annotated[
        list[str] | None, Option(metavar="EXPR", help="Only these assets get neighbours. Repeatable.")
    ] = None,
    same: results.Same = None,
    different: results.Different = None,
    min_score: Annotated[float | None, Option(metavar="S", help="Leave out pairs that score less.")] = None,
    rerank: options.Rerank = None,
    diverse: options.Diverse = False,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Each gets the hits of `hvdb search --id`, so --where says which assets may be neighbours.

    \b
    hvdb neighbours --notion type --same gender --where "stock>0" --out related.csv
    """
    with open_collection(db, collection, vector=vector) as photos:
        rows = photos.write_neighbours(
            out,
            of=of,
            k=k,
            notion=notions,
            ignore=ignore,
            where=where,
            same=same,
            different=different,
            min_score=min_score,
            rerank=rerank,
            diverse=diverse,
        )
    results.print_written(out, rows, as_json)
