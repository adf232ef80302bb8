"""`hvdb dupes`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection

if TYPE_CHECKING:
    from hvdb import DuplicateGroup

_GROUPS_ON_A_SHEET = 100


def command(
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, help="The least cosine. Default: 0.7; 0.97 for points with no pixels."),
    ] = None,
    tolerance: Annotated[
        float | None, Option(min=0, help="How far 8×8 versions may differ, of 255. Default: 2.5.")
    ] = None,
    where: options.Where = None,
    sheet: options.Sheet = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Each group starts with its largest image.

    \b
    hvdb dupes --sheet dupes.png
    hvdb dupes --threshold 0.95 --tolerance 255    # bursts and look-alikes too
    """
    output.check_picture_path(sheet)
    with open_collection(db, collection, vector=vector) as photos:
        groups = photos.duplicates(threshold=threshold, tolerance=tolerance, where=where)
    if sheet and groups:
        _draw(sheet, groups)  # first, as `| head` ends the command
    if as_json:
        output.print_json({"groups": groups})
    elif groups:
        rows = (
            (number, _kind(group), f"{hit.score:.3f}", output.short_path(hit.id))
            for number, group in enumerate(groups, 1)
            for hit in group.members
        )
        output.print_table(("group", "kind", "cosine", "image"), rows)
    else:
        output.say("No duplicates were found.")


def _kind(group: "DuplicateGroup") -> str:
    return "exact" if group.exact else "near"


def _draw(file: Path, groups: "list[DuplicateGroup]") -> None:
    from hvdb import Tile, contact_sheet

    if len(groups) > _GROUPS_ON_A_SHEET:
        output.say(f"The sheet shows the first {_GROUPS_ON_A_SHEET} of {len(groups):,} groups.")
    rows = [
        (f"{number}: {len(group.members)} {_kind(group)} duplicates", list(map(Tile.of, group.members[:11])))
        for number, group in enumerate(groups[:_GROUPS_ON_A_SHEET], 1)
    ]
    output.save_picture(contact_sheet(rows, packed=True), file)
