"""Drawing hits in the terminal: as pictures where it has a way, and else in coloured blocks."""

import base64
import io
import os
import shutil
import sys
from collections.abc import Sequence

from more_itertools import chunked, sliced
from PIL import Image, ImageOps

import hvdb
from hvdb.errors import ImageError
from hvdb_cli import output

MOST = 60
_CELLS = 24  # across one hit. A cell holds two pixels, one above the other.
_KITTY_CHUNK = 4096
_CELLS_OF_A_TILE = 16


def draw(photos: hvdb.Collection, hits: Sequence[hvdb.Hit], first_rank: int) -> None:
    if hits[MOST:]:
        output.say(f"Only the first {MOST} are drawn.")
    width, hits = shutil.get_terminal_size().columns, hits[:MOST]
    if not (protocol := _protocol()):
        for row in chunked(enumerate(hits, first_rank), max(1, width // (_CELLS + 1))):
            print(" ".join(f"{rank}.".ljust(_CELLS) for rank, _ in row))
            for line in zip(*(_blocks(_thumbnail(photos, hit)) for _, hit in row), strict=True):
                print(" ".join(line))
        return
    for tiles in chunked(hvdb.Tile.ranked(hits, first_rank), min(max(1, width // _CELLS_OF_A_TILE), 11)):
        hvdb.contact_sheet([("", tiles)]).save(png := io.BytesIO(), "PNG")
        data, cells = (
            base64.b64encode(png.getvalue()).decode(),
            min(_CELLS_OF_A_TILE * max(len(tiles), 2), width),
        )
        print(
            _for_kitty(data, cells)
            if protocol == "kitty"
            else f"\x1b]1337;File=inline=1;width={cells}:{data}\a"
        )


def _protocol() -> str | None:
    """Asking the terminal could hang. Under tmux or screen, the variables are the outer terminal's."""
    term, program = os.environ.get("TERM", ""), os.environ.get("TERM_PROGRAM", "")
    if not sys.stdout.isatty() or term.startswith(("tmux", "screen")):
        return None
    if term in ("xterm-kitty", "xterm-ghostty"):
        return "kitty"
    return "iterm" if program in ("iTerm.app", "WezTerm") else None


def _for_kitty(data: str, cells: int) -> str:
    chunks = list(sliced(data, _KITTY_CHUNK))
    return "".join(
        f"\x1b_G{f'a=T,f=100,c={cells},' * (not number)}m={int(number + 1 < len(chunks))};{chunk}\x1b\\"
        for number, chunk in enumerate(chunks)
    )


def _thumbnail(photos: hvdb.Collection, hit: hvdb.Hit) -> Image.Image:
    try:
        jpeg = photos.thumbnail(hit.id, part=hit.payload.get("_hvdb", {}).get("part", 0))
    except ImageError:
        return Image.new("RGB", (1, 1), "gray")
    return Image.open(io.BytesIO(jpeg))


def _blocks(picture: Image.Image) -> list[str]:
    pixels = ImageOps.fit(picture.convert("RGB"), (_CELLS, _CELLS)).tobytes()
    rows = list(chunked(map(_colour, chunked(pixels, 3)), _CELLS))
    return [
        "".join(f"\x1b[38;{above};48;{below}m▀" for above, below in zip(*pair, strict=True)) + "\x1b[0m"
        for pair in chunked(rows, 2)
    ]


def _colour(channels: list[int]) -> str:
    if os.environ.get("COLORTERM") in ("truecolor", "24bit"):
        return "2;{};{};{}".format(*channels)
    red, green, blue = (max(0, round((each - 55) / 40)) for each in channels)  # xterm's cube of 216 colours
    return f"5;{16 + 36 * red + 6 * green + blue}"
