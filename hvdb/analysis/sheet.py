"""Contact sheets: rows of captioned pictures."""

import math
import os
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from PIL import Image, ImageDraw, ImageFont, ImageOps

from hvdb.errors import ImageError, InputError
from hvdb.media import decode
from hvdb.schema.hit import Hit
from hvdb.text import printable

MAX_TILES = 2000
_TILE, _GAP, _TITLE, _LINE = 150, 10, 30, 16
_COLUMNS = 11


@dataclass(frozen=True)
class Tile:
    """One picture of a contact sheet.

    Attributes:
        picture: A path, a file's bytes or an image. With None, the caption is drawn in its place.
        caption: Up to two lines of text.
        is_query: Whether to draw a frame round it.
        time: Which frame of a video, in seconds.
    """

    picture: str | bytes | Image.Image | None
    caption: str
    is_query: bool = False
    time: float | None = None

    @classmethod
    def of(cls, hit: Hit) -> "Tile":
        """Make a hit's tile.

        Args:
            hit: A result of a search.

        Returns:
            Its picture, with its score, name and prompt as the caption.
        """
        return cls._labelled(hit, f"{hit.score:.2f}")

    @classmethod
    def ranked(cls, hits: Sequence[Hit], first_rank: int = 1) -> "list[Tile]":
        """Make the tiles of a list of hits.

        Args:
            hits: In their order.
            first_rank: The number of the first.

        Returns:
            Their pictures with their ranks, and with as many digits of their scores as tell those apart.
        """
        scores = {hit.score for hit in hits}
        enough = (
            digits for digits in range(2, 6) if len({round(each, digits) for each in scores}) == len(scores)
        )
        digits = next(enough, 6)
        return [
            cls._labelled(hit, f"{rank}." + f" {hit.score:.{digits}f}" * any(scores))
            for rank, hit in enumerate(hits, first_rank)
        ]

    @classmethod
    def _labelled(cls, hit: Hit, label: str) -> "Tile":
        name = os.path.basename(hit.path) if hit.path and hit.id == hit.path else hit.id
        remark = "no match" if hit.match is False else hit.prompt or ""
        return cls(hit.path, f"{label}  {printable(str(name))}\n{printable(remark)}", time=hit.time)


def contact_sheet(rows: Sequence[tuple[str, Sequence[Tile]]], *, packed: bool = False) -> Image.Image:
    """Draw rows of captioned pictures. A picture that cannot be read shows the reason.

    Args:
        rows: Each row's title and tiles. A long row runs on over several lines.
        packed: Whether short rows share a line.

    Returns:
        The sheet.

    Raises:
        InputError: There are more than 2,000 pictures.
    """
    lengths = [max(2, len(tiles)) for _, tiles in rows]
    if (count := sum(lengths)) > MAX_TILES:
        raise InputError(f"A sheet holds up to {MAX_TILES:,} pictures, and this would have {count:,}.")
    columns = min(_COLUMNS, count + len(rows) - 1 if packed else max(lengths))
    across, down = _TILE + _GAP, _TILE + 2 * _LINE + _GAP
    corners, column, top, bottom = [], columns, _GAP, _GAP
    for length in lengths:
        if not packed or column + length > columns:
            column, top = 0, bottom
            bottom += _TITLE + down * math.ceil(length / columns)
        corners.append((_GAP + column * across, top))
        column += length + 1
    sheet = Image.new("RGB", (_GAP + columns * across, bottom), "white")
    draw = ImageDraw.Draw(sheet)
    for (title, tiles), length, (left, top) in zip(rows, lengths, corners, strict=True):
        title = _fitted(printable(title), min(length, columns) * across - _GAP, 16)
        draw.text((left, top + 4), title, "#111", _font(16))
        for place, tile in enumerate(tiles):
            _draw_tile(sheet, tile, left + place % columns * across, top + _TITLE + place // columns * down)
    return sheet


def _draw_tile(sheet: Image.Image, tile: Tile, left: int, top: int) -> None:
    draw, frame = ImageDraw.Draw(sheet), (left, top, left + _TILE - 1, top + _TILE - 1)
    draw.rectangle(frame, "#f0f0f2")
    try:
        if tile.picture is None:
            raise ImageError(tile.caption)
        picture = decode(tile.picture, _TILE, time=tile.time).image
        sheet.paste(ImageOps.pad(picture, (_TILE, _TILE), color="#f0f0f2"), (left, top))
    except (ImageError, ValueError) as error:  # a strip can be too thin to show
        draw.text(
            (left + 10, top + 10), textwrap.fill(printable(str(error)), 18, max_lines=8), "#444", _font(13)
        )
    if tile.is_query:
        draw.rectangle(frame, outline="#2563eb", width=4)
    for number, line in enumerate(tile.caption.split("\n")[:2]):
        draw.text(
            (left, top + _TILE + 3 + number * _LINE), _fitted(printable(line), _TILE, 12), "#444", _font(12)
        )


def _fitted(text: str, width: int, size: int) -> str:
    text = text[:200]
    while _font(size).getlength(text) > width:
        text = text[:-2] + "…"
    return text


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib  # its font covers far more scripts than Pillow's own

    return ImageFont.truetype(
        os.path.join(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size
    )
