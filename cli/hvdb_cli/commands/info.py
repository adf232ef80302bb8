"""`hvdb info`"""

from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """\b
    hvdb info --json
    """
    with open_collection(db, collection, vector=vector) as photos:
        info = photos.info()
    if as_json:
        output.print_json(info)
        return
    output.print_fields(
        {
            "database": info.db,
            "collection": info.collection + (" (attached)" if info.adopted else ""),
            "assets": f"{info.points:,}"
            + (f" ({info.parts:,} pictures)" if info.parts != info.points else ""),
            "model": f"{info.model or 'none'} ({info.dim} dimensions, {info.geometry})",
            "precision": info.precision if info.model and not info.adopted else None,
            "folders": ", ".join(map(_with_excludes, info.folders, info.folders.values())) or None,
            "notions": ", ".join(info.notions) or None,
            "fields": ", ".join(f"{name} ({kind})" for name, kind in info.fields.items()) or None,
        }
    )


def _with_excludes(folder: str, excludes: list[str]) -> str:
    return f"{folder} (without {', '.join(excludes)})" if excludes else folder
