"""`hvdb check`"""

from typing import Annotated

import typer
from typer import Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    repair: Annotated[
        bool, Option("--repair", help="Rebuild what is damaged, from what is sound and from the photos.")
    ] = False,
    model: options.Model = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """It reads the database's files, the documents, every point and the notions' vectors, and exits with 1 if
    any is damaged.

    \b
    hvdb check
    hvdb check --repair
    """
    with open_collection(db, collection, model, device) as photos:
        report = photos.check(repair=repair)
    if as_json:
        output.print_json({**vars(report), "sound": report.is_sound})
    else:
        for line in (*report.repaired, *report.problems, *report.notes):
            output.print_line(line)
        if report.is_sound:
            output.print_line(f"The collection is sound: {report.points:,} points checked.")
    if not report.is_sound:
        output.say(
            "Some damage is left." if repair else "`hvdb check --repair` rebuilds what can be rebuilt."
        )
        raise typer.Exit(1)
