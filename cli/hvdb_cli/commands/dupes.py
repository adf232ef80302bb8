"""`hvdb dupes`"""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from hvdb_cli import options, output
from hvdb_cli.options import open_collection

if TYPE_CHECKING:
    from hvdb import DuplicateGroup, Hit

_GROUPS_ON_A_SHEET = 100
_LOOK_ALIKES = 255


def command(
    threshold: Annotated[
        float | None,
        Option(
            min=0, max=1, help="The least cosine. Default: 0.5, and up to 0.97 where no files confirm it."
        ),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(min=0, help="How far 8×8 versions may differ. Default: 2.5. 255 skips the confirmation."),
    ] = None,
    extras: Annotated[
        bool, Option("--extras", help="Print only the paths of the copies that can go without a loss.")
    ] = False,
    null: Annotated[
        bool, Option("-0", "--null", help="With --extras, end each path with NUL, for xargs -0.")
    ] = False,
    where: options.Where = None,
    sheet: options.Sheet = None,
    vector: options.Vector = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Each group starts with its best file, and the others were compared with that one.

    \b
    hvdb dupes --sheet dupes.png
    hvdb dupes --extras -0 | xargs -0 -r rm --     # delete the plain copies
    hvdb dupes --threshold 0.95 --tolerance 255    # bursts and look-alikes too
    """
    wants_look_alikes = tolerance is not None and tolerance >= _LOOK_ALIKES
    if extras and wants_look_alikes:
        raise BadParameter("--tolerance 255 finds different pictures, so none of them is one of the --extras")
    if null and (as_json or not extras):
        raise BadParameter("-0 goes with --extras, and without --json")
    output.check_picture_path(sheet)
    with open_collection(db, collection, vector=vector) as photos:
        groups = photos.duplicates(threshold=threshold, tolerance=tolerance, where=where)
    if sheet and groups:
        _draw(sheet, groups)  # first, as `| head` ends the command
    if unconfirmed := sum(not group.confirmed for group in groups):
        reason = "--tolerance 255 compares no files" if wants_look_alikes else "Their files are not at hand"
        output.say(f"Unconfirmed groups: {unconfirmed:,}. {reason}, so --extras leaves them out.")
    if withheld := [path for group in groups for path in group.withheld]:
        output.say(
            f"Files that may be the original, or hold an id, a link or a fact that the best file lacks: "
            f"{len(withheld):,}, such as {output.short_path(withheld[0])}. --extras leaves them out."
        )
    if extras:
        _print_extras([path for group in groups for path in group.extras], null=null, as_json=as_json)
    elif as_json:
        output.print_json({"groups": groups})
    elif groups:
        rows = (
            (number, _kind(group), _verdict(group, hit), f"{hit.score:.3f}", *_describe(hit))
            for number, group in enumerate(groups, 1)
            for hit in group.members
        )
        output.print_table(
            ("group", "kind", "verdict", "cosine", "dimensions", "size", "folder", "image"), rows
        )
    else:
        output.say("No duplicates were found.")


def _print_extras(paths: list[str], *, null: bool, as_json: bool) -> None:
    if as_json:
        output.print_json({"extras": paths})
        return
    # A piece of a path that is split may be the name of a file to keep.
    if not (null or sys.stdout.isatty()) and any(re.search(r"""[\s'"\\]""", path) for path in paths):
        output.say("Warning: plain xargs misreads paths with spaces or quotes. Use -0 and xargs -0.")
    output.print_paths(paths, null=null)


def _kind(group: "DuplicateGroup") -> str:
    if not group.confirmed:
        return "unconfirmed"
    return "exact" if group.exact else "near"


def _verdict(group: "DuplicateGroup", hit: "Hit") -> str | None:
    if not group.confirmed:
        return None
    if hit is group.members[0]:
        return "best"
    return "withheld" if hit.path in group.withheld else "extra"


def _describe(hit: "Hit") -> tuple[str | None, str | None, str | None, str]:
    """The file's dimensions, size, folder and name. An asset's own id follows the name."""
    from rich.filesize import decimal

    own = hit.payload.get("_hvdb", {})
    dimensions = f"{own['width']}×{own['height']}" if own.get("width") else None
    size = decimal(own["size"]) if own.get("size") else None
    if not hit.path:
        return dimensions, size, None, str(hit.id)
    folder, name = os.path.split(output.short_path(hit.path))
    is_named_by_a_path = os.path.isabs(str(hit.id))
    return dimensions, size, folder or os.curdir, name if is_named_by_a_path else f"{name} ({hit.id})"


def _draw(file: Path, groups: "list[DuplicateGroup]") -> None:
    from hvdb import Tile, contact_sheet

    if len(groups) > _GROUPS_ON_A_SHEET:
        output.say(f"The sheet shows the first {_GROUPS_ON_A_SHEET} of {len(groups):,} groups.")
    rows = [
        (f"{number}: {len(group.members)} {_kind(group)} duplicates", list(map(Tile.of, group.members[:11])))
        for number, group in enumerate(groups[:_GROUPS_ON_A_SHEET], 1)
    ]
    output.save_picture(contact_sheet(rows, packed=True), file)
