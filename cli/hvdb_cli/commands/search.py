"""`hvdb search`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import hvdb
from hvdb_cli import options, output
from hvdb_cli.options import open_collection


def command(
    images: Annotated[
        list[str] | None, Argument(metavar="[IMAGE]...", help="Each is a query of its own.")
    ] = None,
    texts: Annotated[
        list[str] | None, Option("--text", metavar="TEXT", help="Search for a description.")
    ] = None,
    keys: Annotated[
        list[str] | None, Option("--id", metavar="KEY", help="Search from a stored asset. Repeatable.")
    ] = None,
    k: Annotated[int, Option("-k", min=1, help="The number of hits.")] = 10,
    notions: options.Notions = None,
    ignore: Annotated[str | None, Option(metavar="NAME", help="Disregard what this notion is about.")] = None,
    prompts: Annotated[
        Path | None, Option(metavar="FILE", help="Search by a notion that is never stored.")
    ] = None,
    like: Annotated[
        list[str] | None, Option(metavar="X[:WEIGHT]", help="Add an image or a text. Repeatable.")
    ] = None,
    unlike: Annotated[
        list[str] | None, Option(metavar="X[:WEIGHT]", help="Subtract an image or a text.")
    ] = None,
    where: options.Where = None,
    rerank: Annotated[
        Literal["hyperbolic", "none"] | None, Option(help="Default: hyperbolic with a notion.")
    ] = None,
    paths: Annotated[bool, Option("--paths", help="Print only the hits' paths.")] = False,
    null: Annotated[
        bool, Option("-0", "--null", help="Print only paths, each ended by NUL, for xargs -0.")
    ] = False,
    sheet: options.Sheet = None,
    max_pixels: options.MaxPixels = None,
    model: options.Model = None,
    vector: options.Vector = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """\b
    hvdb search img.jpg --notion colors
    hvdb search --text "a dog in the snow" --where "taken>=2024"
    hvdb search img.jpg --notion colors:0.7 --notion type:0.3 --sheet out.png
    """
    queries: list[tuple[str, hvdb.Query]] = [(image, image) for image in images or ()]
    queries += [(text, hvdb.Text(text)) for text in texts or ()] + [(key, hvdb.Id(key)) for key in keys or ()]
    if not (queries or like):
        raise typer.BadParameter("give an image, --text, --id or --like")
    if as_json and (paths or null):
        raise typer.BadParameter("give either --json or --paths")
    output.check_picture_path(sheet)
    plain = hvdb.SearchRequest(
        k=k, where=where, like=like or (), unlike=unlike or (), max_pixels=max_pixels or hvdb.MAX_PIXELS
    )
    request = replace(plain, notion=notions, ignore=ignore, prompts=prompts, rerank=rerank)
    names = [name for name, _ in queries] or [" + ".join(like or ())]
    with open_collection(db, collection, model, device, vector) as photos:

        def run(request: hvdb.SearchRequest) -> list[list[hvdb.Hit]]:
            if not queries:
                return [photos.search(request)]
            return photos.search_many([query for _, query in queries], request)

        results = run(request)
        if sheet:
            title = _title(notions, prompts, ignore)
            rows = {f"by {title}": results, "plain": run(plain)} if title else {"plain": results}
            _draw(sheet, names, [_picture(photos, query) for _, query in queries] or [None], rows)
    for name, hits in zip(names, results, strict=True):
        if as_json:
            output.print_json({"query": name, "hits": hits})
        elif paths or null:
            output.print_paths([hit.path or str(hit.id) for hit in hits], null=null)
        else:
            _print_hits(name if len(names) > 1 else None, hits)


def _print_hits(heading: str | None, hits: "list[hvdb.Hit]") -> None:
    if heading:
        print()
        output.print_line(heading)
    if not hits:
        output.say("Nothing matches.")
        return
    columns: dict[str, list[object]] = {
        "#": list(range(1, len(hits) + 1)),
        "score": [f"{hit.score:.3f}" for hit in hits],
        "nearest prompt": [hit.prompt for hit in hits],
        "id": [None if hit.id == hit.path else hit.id for hit in hits],
        "time": [None if hit.time is None else output.clock(hit.time) for hit in hits],
        "path": [hit.path and output.short_path(hit.path) for hit in hits],
    }
    columns = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    output.print_table(list(columns), zip(*columns.values(), strict=True))


def _title(notions: list[str] | None, prompts: Path | None, ignore: str | None) -> str:
    others = [prompts.stem if prompts else None, f"ignoring {ignore}" if ignore else None]
    return " + ".join([*(notions or ()), *filter(None, others)])


def _picture(photos: "hvdb.Collection", query: "hvdb.Query") -> str | None:
    if isinstance(query, hvdb.Id):
        return photos.get(query.key).path
    return query if isinstance(query, str) else None


def _draw(
    file: Path, names: list[str], pictures: list[str | None], rows: "dict[str, list[list[hvdb.Hit]]]"
) -> None:
    sheet = []
    for number, (name, picture) in enumerate(zip(names, pictures, strict=True)):
        query = hvdb.Tile(picture, Path(name).name if picture else name, is_query=True)
        sheet += [(title, [query, *map(hvdb.Tile.of, results[number])]) for title, results in rows.items()]
    output.save_picture(hvdb.contact_sheet(sheet), file)
