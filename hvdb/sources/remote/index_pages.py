"""A web server's list of a folder. fsspec's own reader ends a link at an apostrophe, and keeps `&amp;`."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urljoin

from fsspec.asyn import sync


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (target := dict(attrs).get("href")):
            self.targets.append(target)


def names_on_page(system: Any, folder: str) -> set[str]:
    """The folder's own files and subfolders among its page's links. A subfolder's name ends in a slash."""
    page, links = f"{folder}/", _Links()
    links.feed(sync(system.loop, _html, system, page))
    names = set()
    for target in links.targets:
        with suppress(ValueError):  # a link that is no URL
            names.add(urljoin(page, target).removeprefix(page))
    return {name for name in names if re.fullmatch(r"[^/?#:]+/?", name)}


async def _html(system: Any, url: str) -> str:
    session = await system.set_session()
    async with session.get(system.encode_url(url), **system.kwargs) as response:
        response.raise_for_status()
        is_a_page = response.headers.get("Content-Type", "text/html").startswith("text/html")
        return str(await response.text(errors="ignore")) if is_a_page else ""
