"""`hvdb overview`"""

from collections.abc import Iterator
from dataclasses import replace

import hvdb
from hvdb_cli import options, output
from hvdb_cli.options import open_collection

_LISTED = 10  # of one group's children
_DRAWN = 60


def command(
    where: options.Where = None,
    sheet: options.Sheet = None,
    model: options.Model = None,
    vector: options.Vector = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """The names are model-labelled. A picture is counted only as far down as its name is sure.

    \b
    hvdb overview
    hvdb overview --where "taken>=2024" --sheet overview.png
    """
    output.check_picture_path(sheet)
    with open_collection(db, collection, model, device, vector) as photos:
        found = photos.overview(where=where)
    if as_json:
        output.print_json(found)
    elif not found.groups:
        output.say("Nothing matches.")
    else:
        heading = "assets" if found.sampled == found.count else "about"
        output.print_table((heading, "group", "such as"), _rows(found.groups, ""))
        if found.notions:
            output.print_line(f"They vary most by: {', '.join(found.notions)}. Give one to --notion.")
    if sheet and found.groups:
        largest = sorted(_named(found.groups, ""), key=lambda each: -each[1].count)[:_DRAWN]
        rows = [
            (f"{name} ({group.count:,})", [hvdb.Tile.of(replace(hit, prompt=None)) for hit in group.examples])
            for name, group in _named(found.groups, "")
            if (name, group) in largest
        ]
        output.save_picture(hvdb.contact_sheet(rows, packed=True), sheet)


def _rows(groups: "list[hvdb.Group]", indent: str) -> Iterator[tuple[str, str, str]]:
    listed = groups[:_LISTED] if indent else groups
    for group in listed:
        example = "".join(output.short_path(hit.id) for hit in group.examples[:1])
        yield f"{group.count:,}", indent + group.name, example
        yield from _rows(group.children, indent + "  ")
    if rest := groups[len(listed) :]:
        yield f"{sum(group.count for group in rest):,}", f"{indent}({len(rest)} more; --json lists all)", ""


def _named(groups: "list[hvdb.Group]", above: str) -> "Iterator[tuple[str, hvdb.Group]]":
    """A group that is no more than its one child is left out."""
    for group in groups:
        if [child.count for child in group.children] != [group.count]:
            yield above + group.name, group
        yield from _named(group.children, f"{group.name} > ")
