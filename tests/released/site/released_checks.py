"""How the plugins refuse what 0.1.0 did not define."""

import dataclasses

REFUSALS = []  # kept as well as raised, in case the core catches the error


def require(holds, what):
    if not holds:
        REFUSALS.append(what)
        raise AssertionError(f"A plugin written for 0.1.0 does not know {what!r}.")


def require_only(value, *known_fields):
    """A field added since then must be at its default, as an old plugin would ignore it."""
    for field in dataclasses.fields(value):
        if field.name not in known_fields:
            has_factory = field.default_factory is not dataclasses.MISSING
            default = field.default_factory() if has_factory else field.default
            require(getattr(value, field.name) == default, f"{type(value).__name__}.{field.name}")
