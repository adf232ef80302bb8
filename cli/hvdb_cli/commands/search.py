"""`hvdb search`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

import typer
from typer import Argument, Option

import hvdb
from hvdb.errors import NotFoundError
from hvdb.text import without_signatures
from hvdb_cli import completion, options, output, results
from hvdb_cli.options import open_collection


class _Answer(NamedTuple):
    name: str  # fit to show
    query: "hvdb.Query | None"
    hits: "hvdb.Hits"


def command(
    typed: Annotated[
        list[str] | None,
        Argument(metavar="[QUERY]...", help="An image, or words in quotes. Each is a query of its own."),
    ] = None,
    texts: Annotated[
        list[str] | None, Option("--text", metavar="TEXT", help="Search for a description.")
    ] = None,
    keys: Annotated[
        list[str] | None, Option("--id", metavar="KEY", help="Search from a stored asset. Repeatable.")
    ] = None,
    k: Annotated[int | None, Option("-k", min=1, help="The number of hits. Default: 10.")] = None,
    every: Annotated[bool, Option("--all", help="Give all that match the text, and no others.")] = False,
    notions: options.Notions = None,
    ignore: Annotated[
        str | None,
        Option(
            metavar="NAME", autocompletion=completion.notions, help="Disregard what this notion is about."
        ),
    ] = None,
    prompts: Annotated[
        Path | None, Option(metavar="FILE", help="Search by a notion that is never stored.")
    ] = None,
    like: Annotated[
        list[str] | None,
        Option(metavar="X[:WEIGHT]", help="A right image or key, or a text to add. Repeatable."),
    ] = None,
    unlike: Annotated[
        list[str] | None, Option(metavar="X[:WEIGHT]", help="A wrong image or key, or a text to avoid.")
    ] = None,
    where: options.Where = None,
    rerank: options.Rerank = None,
    diverse: options.Diverse = False,
    same: results.Same = None,
    different: results.Different = None,
    group_by: Annotated[
        str | None,
        Option(
            metavar="COL", autocompletion=completion.columns, help="Give only the best hit for each value."
        ),
    ] = None,
    offset: Annotated[int, Option(min=0, metavar="N", help="Pass over the first N hits.")] = 0,
    min_score: Annotated[float | None, Option(metavar="S", help="Leave out hits that score less.")] = None,
    sort: results.Sort = None,
    crop: Annotated[
        str | None,
        Option(metavar="X,Y,W,H", help="Search with this part of the picture: pixels, or shares up to 1."),
    ] = None,
    show: results.Show = None,
    copy_to: results.CopyTo = None,
    paths: results.Paths = False,
    null: results.Null = False,
    preview: Annotated[bool, Option("--preview", help="Also draw the hits in the terminal.")] = False,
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
    hvdb search img.jpg --like red
    hvdb search "a dog in the snow" --all --where "taken>=2024" --sort taken --copy-to dogs
    hvdb search --id 21446 --same gender --different color --show color,name
    hvdb search img.jpg --notion colors:0.7 --notion type:0.3 --sheet out.png
    """
    queries: list[tuple[str, hvdb.Query]] = [(each, hvdb.parse_query(each)) for each in typed or ()]
    queries += [(text, hvdb.Text(text)) for text in texts or ()] + [(key, hvdb.Id(key)) for key in keys or ()]
    if not (queries or like):
        raise typer.BadParameter("give an image, a text, --id or --like")
    if as_json + (paths or null) + preview > 1:
        raise typer.BadParameter("give only one of --json, --paths and --preview")
    if every and k:
        raise typer.BadParameter("give either --all or -k")
    if len(queries) == 2 and sum(isinstance(query, hvdb.Text) for _, query in queries) == 1:
        output.say("These are two searches. For one with both the picture and the text, use --like TEXT.")
    output.check_picture_path(sheet)
    plain = hvdb.SearchRequest(
        k=k or 10,
        all=every,
        diverse=diverse,
        where=where,
        like=like or (),
        unlike=unlike or (),
        max_pixels=max_pixels or hvdb.MAX_PIXELS,
        same=same,
        different=different,
        group_by=group_by,
        offset=offset,
        sort=sort,
        crop=_parse_crop(crop) if crop else None,
    )
    request = replace(
        plain, notion=notions, ignore=ignore, prompts=prompts, rerank=rerank, min_score=min_score
    )
    has_headings = len(queries) > 1
    with open_collection(db, collection, model, device, vector) as photos:
        shown = results.shown_columns(photos, show)
        answers, unknown = _answer(photos, queries, request)
        if sheet and answers:
            title = _title(notions, prompts, ignore)
            rows = (
                {f"by {title}": answers, "plain": _answer(photos, queries, plain)[0]}
                if title
                else {"plain": answers}
            )
            _draw(sheet, photos, rows, offset + 1)
        for name, _, hits in answers:
            if as_json:
                counts = {"matches": hits.matches, "is_estimate": hits.is_estimate}
                output.print_json({"query": name, "hits": hits, **counts})
                continue
            if paths or null:
                results.print_paths(hits, null=null)
            else:
                if has_headings:
                    print()
                    output.print_line(name)
                if hits or hits.matches is None:
                    results.print_hits(photos, hits, shown, first_rank=offset + 1)
                if preview:
                    from hvdb_cli.preview import draw

                    draw(photos, hits, offset + 1)
            if hits.matches is not None:
                output.say(_how_many_match(hits, is_all=every))
    if copy_to and answers:
        results.copy_files([hit for answer in answers for hit in answer.hits], copy_to)
    if unknown:
        raise NotFoundError(
            f"No asset has the id {', '.join(repr(each.key) for each in unknown)}. "
            "An id is a file's path, or its value in the id column."
        )


def _answer(
    photos: "hvdb.Collection", queries: "list[tuple[str, hvdb.Query]]", request: "hvdb.SearchRequest"
) -> "tuple[list[_Answer], list[hvdb.Id]]":
    """The answers, and the keys that have none."""
    if not queries:
        name = without_signatures(" + ".join(map(str, request.like)))
        return [_Answer(name, None, photos.search(request))], []
    unknown: list[hvdb.Id] = []
    pages = photos.search_many([query for _, query in queries], request, on_unknown=unknown.append)
    unanswered = set(unknown)
    answers = [
        _Answer(without_signatures(name), query, hits)
        for (name, query), hits in zip(queries, pages, strict=True)
    ]
    return [answer for answer in answers if answer.query not in unanswered], unknown


def _how_many_match(hits: "hvdb.Hits", *, is_all: bool) -> str:
    if not hits.matches:
        return "Nothing matches." + " These are only the nearest." * bool(hits)
    counted = "1 asset matches" if hits.matches == 1 else f"{hits.matches:,} assets match"
    has_more = not is_all and hits.matches > sum(bool(hit.match) for hit in hits)
    is_narrowed = not hits or (is_all and len(hits) < hits.matches)
    rest = f" The other options leave {len(hits):,}." if is_narrowed else " --all gives them." * has_more
    return f"{'About ' * hits.is_estimate}{counted}.{rest}"


def _parse_crop(text: str) -> tuple[float, float, float, float]:
    try:
        left, top, width, height = map(float, text.replace(",", " ").split())
    except ValueError:
        raise typer.BadParameter(
            "give left,top,width,height, such as 0,0,400,300", param_hint="--crop"
        ) from None
    return left, top, width, height


def _title(notions: list[str] | None, prompts: Path | None, ignore: str | None) -> str:
    others = [prompts.stem if prompts else None, f"ignoring {ignore}" if ignore else None]
    return " + ".join([*(notions or ()), *filter(None, others)])


def _picture(photos: "hvdb.Collection", query: "hvdb.Query | None") -> str | None:
    if isinstance(query, hvdb.Id):
        return photos.get(query.key).path
    return query if isinstance(query, str) else None


def _draw(file: Path, photos: "hvdb.Collection", rows: dict[str, list[_Answer]], first_rank: int) -> None:
    sheet = []
    for answers in zip(*rows.values(), strict=True):
        for title, (name, query, hits) in zip(rows, answers, strict=True):
            picture = _picture(photos, query)
            first = hvdb.Tile(picture, Path(name).name if picture else name, is_query=True)
            sheet.append((title, [first, *hvdb.Tile.ranked(hits, first_rank)]))
    output.save_picture(hvdb.contact_sheet(sheet), file)
