"""Expected failures. Each gives its cause and what to do next, and is safe to show as it is."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Remedy:
    """A next step that each front end spells in its own way.

    Attributes:
        advice: A sentence with {} where the spelling goes, such as "To replace it, add {}."
        command_line: The step as a flag or a command, such as "--replace".
        python: The step as an argument or a call, such as "replace=True".
    """

    advice: str
    command_line: str
    python: str


class HvdbError(Exception):
    """Base of every error that hvdb raises on purpose. Made as `HvdbError(cause, *remedies)`."""

    @property
    def cause(self) -> str:
        """What went wrong."""
        return " ".join(str(each) for each in self.args if not isinstance(each, Remedy))

    @property
    def remedies(self) -> list[Remedy]:
        """The steps that would mend it."""
        return [each for each in self.args if isinstance(each, Remedy)]

    def for_command_line(self) -> str:
        """The message with its remedies as flags and commands. `str` gives them as Python."""
        steps = [remedy.advice.replace("{}", remedy.command_line) for remedy in self.remedies]
        return " ".join([self.cause, *steps])

    def for_page(self) -> str:
        """The message with only the remedies that are whole commands: a page has no flags to add."""
        commands = [remedy for remedy in self.remedies if remedy.command_line.startswith("`hvdb ")]
        return HvdbError(self.cause, *commands).for_command_line()

    def __str__(self) -> str:
        steps = [remedy.advice.replace("{}", remedy.python) for remedy in self.remedies]
        return " ".join([self.cause, *steps])


class InputError(HvdbError):
    """An argument or a file cannot be used."""


class NotFoundError(InputError):
    """A named file, asset, notion, field or collection does not exist."""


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


class NewerFormatError(FormatError):
    """Stored data was written by a newer hvdb."""


class DamageError(StoreError):
    """Files of the database are missing or changed, so its answers cannot be trusted."""


class TrainingError(HvdbError):
    """Training cannot start or go on."""


def check_version(what: str, found: object, supported: int) -> None:
    if not isinstance(found, int):
        raise FormatError(f"{what} has no format version: it is damaged, or hvdb did not write it.")
    if found > supported:
        raise NewerFormatError(
            f"{what} has format {found}, and this hvdb reads up to {supported}. Upgrade hvdb."
        )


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
    if not lines:
        return type(error).__name__
    return lines[0] if len(lines[0]) <= 300 else lines[0][:300].rsplit(" ", 1)[0] + "…"
