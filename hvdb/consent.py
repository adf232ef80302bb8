"""Asking before a step that looks like an accident, or cannot be undone."""

from collections.abc import Callable

from hvdb.errors import InputError, Remedy

Confirm = bool | Callable[[str], bool]


def is_confirmed(confirm: Confirm, doubt: str) -> bool:
    return confirm(doubt) if callable(confirm) else confirm


def refusal(cause: str, advice: str = "If that is right, add {}.") -> InputError:
    """The error for a step that was not confirmed."""
    return InputError(cause, Remedy(advice, "--yes", "confirm=True"))
