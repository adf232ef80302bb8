"""`hvdb doctor`"""

import typer

import hvdb
from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """It exits with 1 if something needs mending.

    \b
    hvdb doctor
    """
    from hvdb import cache_root
    from hvdb_onnx import diagnose

    found = diagnose()
    problems, database = list(found.problems), None
    try:
        with open_collection(db, collection) as photos:
            names = photos.collections()
            database = f"{photos.location} (collections: {', '.join(names) or 'none yet'})"
            if collection in names:
                photos.info()
    except hvdb.HvdbError as error:
        problems.append(error.for_command_line())
    facts = {
        "provider": found.provider,
        "cuda": found.cuda,
        "cache": str(cache_root()),
        "models": found.models,
        "database": database,
    }
    if as_json:
        output.print_json({"versions": found.versions, **facts, "problems": problems})
    else:
        output.print_fields(
            {**found.versions, **facts, "models": ", ".join(found.models) or "none exported yet"}
        )
        for problem in problems:
            output.say(f"Problem: {problem}", lines=True)
    if problems:
        raise typer.Exit(1)
