"""Expected failures. A message gives the cause and the next step, and is safe to show as it is."""

from collections.abc import Iterable


class HvdbError(Exception):
    """Base of every error that hvdb raises on purpose."""


class InputError(HvdbError):
    """An argument or a file cannot be used."""


class NotFoundError(InputError):
    """A named file, point, notion, field or collection does not exist."""


class ConflictError(InputError):
    """A name is already in use."""


class ImageError(InputError):
    """A file cannot be decoded as an image. The message is the reason."""


class ModelError(HvdbError):
    """A model cannot be fetched, exported or run, or does not match the collection."""


class StoreError(HvdbError):
    """The database cannot do what was asked."""


class FormatError(HvdbError):
    """Stored data is damaged, or was written by a newer hvdb."""


class TrainingError(HvdbError):
    """Training cannot start or go on."""


def check_version(what: str, found: object, supported: int) -> None:
    if not isinstance(found, int):
        raise FormatError(f"{what} has no format version: it is damaged, or hvdb did not write it.")
    if found > supported:
        raise FormatError(f"{what} has format {found}, and this hvdb reads up to {supported}. Upgrade hvdb.")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the near matches of a mistyped name, or nothing."""
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = get_close_matches(name.lower(), by_lower_case, n=3)
    return f" Did you mean {' or '.join(repr(by_lower_case[match]) for match in near)}?" if near else ""


def first_line(error: BaseException) -> str:
    """The gist of a library's error."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
