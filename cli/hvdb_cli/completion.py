"""What the shell offers for the names that depend on the collection."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import typer

import hvdb


def notions(ctx: typer.Context, incomplete: str) -> list[str]:
    return _starting_with(incomplete, [*_from_info(ctx, lambda info: info.notions), *hvdb.words(), "colour"])


def stored_notions(ctx: typer.Context, incomplete: str) -> list[str]:
    return _starting_with(incomplete, _from_info(ctx, lambda info: info.notions))


def columns(ctx: typer.Context, incomplete: str) -> list[str]:
    """Also after a comma, as in --show color,na."""
    before = incomplete[: incomplete.rfind(",") + 1]
    return _starting_with(incomplete, (before + name for name in _from_info(ctx, lambda info: info.fields)))


def _from_info(ctx: typer.Context, names: "Callable[[hvdb.Info], Iterable[str]]") -> Iterable[str]:
    place = ctx.params.get("db"), ctx.params.get("collection") or "default"
    with suppress(hvdb.HvdbError), hvdb.open(*place) as photos:
        return names(photos.info())
    return []


def _starting_with(incomplete: str, names: Iterable[str]) -> list[str]:
    """A shell would split or run a name with other signs than these."""
    plain = (name for name in names if all(each.isalnum() or each in "_-.," for each in name))
    return [name for name in dict.fromkeys(plain) if name.startswith(incomplete)]
