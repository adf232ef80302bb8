"""Trees of categories in a table."""

import csv
import io
import re
from itertools import zip_longest
from pathlib import Path

from hvdb.catalogue.prompt_files import MAX_FILE_BYTES
from hvdb.catalogue.text import read_text
from hvdb.errors import InputError

_ID = re.compile(r"|[\d.]+|gid://\S+")
_HEADING = re.compile(
    r"(.*[\W_])?(id|(sub)?category|level|tier|department|path|name|type)[\W_]*\d*|l\d", re.IGNORECASE
)


def read_branches(file: Path) -> list[str]:
    """As "A > B", from the column that has them so, or else from a level in each column but those of ids."""
    advice = (
        f'Write one branch on each line of {file}, as in "Footwear > Shoes", or name their column "prompt".'
    )
    if file.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"This table cannot be read as a tree. {advice}")
    text = read_text(file, MAX_FILE_BYTES)
    separator = "\t" if "\t" in text else max(",;", key=text.count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = [list(map(str.strip, row)) for row in lines if any(row) and not row[0].startswith(("#", "sep="))]
    heads_ids = len(rows) > 1 and rows[1][0].isdigit() and not _ID.fullmatch(rows[0][0])
    if heads_ids or (rows and any(map(_HEADING.fullmatch, rows[0]))):
        if any(each.lower().startswith("parent") for each in rows[0]) and ">" not in text:
            raise InputError(f"A column of parents is not read. {advice}")
        del rows[0]
    columns = [cells for cells in zip_longest(*rows, fillvalue="") if not all(map(_ID.fullmatch, cells))]
    if paths := next((cells for cells in columns if any(">" in cell for cell in cells)), None):
        return list(paths)
    branches: list[tuple[str, ...]] = [()]
    for row in zip(*columns, strict=True):
        indent = next((index for index, cell in enumerate(row) if cell), 0)  # an outline repeats no parent
        branches.append(branches[-1][:indent] + row[indent:])
    return [" > ".join(filter(None, branch)) for branch in branches[1:]]
