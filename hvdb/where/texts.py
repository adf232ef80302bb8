"""Tests of text. A store compares bytes, so they run here on a field's values, and name those that pass."""

from collections.abc import Iterable

from hvdb.errors import InputError
from hvdb.files import absolute
from hvdb.filters import AnyOf, Condition, Not, OneOf
from hvdb.folding import fold
from hvdb.progress import log
from hvdb.schema.payload import FOLDERS, HASH, ITS_FOLDERS, KIND, PATH
from hvdb.storage.base import Repository
from hvdb.text import storable
from hvdb.where.expression import Expression
from hvdb.where.nearest import nearest_texts, warn_of_no_match
from hvdb.where.readings import reading_of, stored_path
from hvdb.where.values import MAX_VALUES, NOTHING, StoredValues

_MAX_WARNINGS = 5  # for one expression


def text_condition(repository: Repository, stored: StoredValues, expression: Expression) -> Condition:
    """The expression's test, before any negation.

    Raises:
        InputError: The test needs all of the field's values, and they cannot be listed.
    """
    if expression.path == KIND:
        return _kind_condition(expression)
    if exact := _naming_files(stored, expression):
        return exact
    path = stored_path(expression.path)
    can_guess = expression.test == "=" and path == expression.path
    listed = stored.of(path)
    is_whole = len(listed) <= MAX_VALUES
    too_many = f"has more than {MAX_VALUES:,} different values"
    if not is_whole and not can_guess:
        name = "path" if path == PATH else expression.name if path == expression.path else ".".join(path)
        raise InputError(
            f"The filter {expression.typed!r} needs every value of {name!r}, which {too_many}. "
            f"Give a whole value of {name!r}, with =."
        )
    if expression.test == "filled":
        passing = [value for value in listed if value.strip()]
    else:
        passing = _passing(repository, expression, listed)
    if not is_whole:
        passing = sorted({*passing, *_usual_spellings(expression)})
        log.warning(
            "The field %r %s, so %r may miss a spelling with unusual case or accents.",
            expression.name,
            too_many,
            expression.typed,
        )
    elif path == PATH and 2 * len(passing) > len(listed):
        return _most_files(listed, passing)
    # A store may not take an empty list. No point holds a text that is longer than each of the field's.
    return OneOf(path, passing or [max(listed, key=len, default="") + "?"])


def _most_files(paths: list[str], passing: list[str]) -> Condition:
    """Every request carries the filter, so it names the fewer: all that have a file, but for these."""
    if not all(path.startswith("/") for path in paths):
        return OneOf(PATH, passing)
    has_file = OneOf(FOLDERS, ["/", "//"])
    failing = sorted(set(paths).difference(passing))
    return Not(AnyOf([Not(has_file), OneOf(PATH, failing)])) if failing else has_file


def _passing(repository: Repository, expression: Expression, listed: list[str]) -> list[str]:
    """The stored values that pass. Each typed value that passes none gets a warning."""
    read = reading_of(repository, expression.path, expression.test, listed)
    forms = {typed: set(map(fold, _meanings(expression, typed))) for typed in _typed_values(expression)}
    wanted = set().union(*forms.values())
    passing, found = [], set()
    for value in listed:
        for text in map(fold, read(value)):
            if expression.test == "=":
                matches = [text] if text in wanted else []
            else:
                matches = [each for each in wanted if all(word in text for word in each.split())]
            if matches:
                passing.append(value)
                found.update(matches)
    is_one_value = expression.test == "=" and not found.isdisjoint(forms[expression.operand])
    if len(listed) <= MAX_VALUES and not is_one_value:
        missed = [typed for typed in expression.values if typed and found.isdisjoint(forms[typed])]
        for typed in missed[:_MAX_WARNINGS]:
            texts = (text for value in listed for text in read(value))
            warn_of_no_match(
                expression, typed, nearest_texts(typed, _of_same_shape(expression, typed, texts))
            )
    return list(dict.fromkeys(passing))


def _typed_values(expression: Expression) -> list[str]:
    """A comma parts values, but may also belong to one, as in "Paris, France"."""
    if expression.test == "=":
        return [expression.operand, *expression.values]
    return [typed for typed in expression.values if typed]


def _meanings(expression: Expression, typed: str) -> list[str]:
    """A path may be typed from the current folder, and with a slash at its end."""
    meanings = [typed]
    if _names_paths(expression) and typed:
        is_relative = typed.startswith(("./", "../", "~/"))
        if expression.test == "=":
            meanings = [typed.rstrip("/\\"), absolute(typed)]
        elif is_relative:
            meanings = [absolute(typed)]
    return [storable(each).encode(errors="replace").decode() for each in meanings]


def _names_paths(expression: Expression) -> bool:
    return expression.path in (PATH, FOLDERS) or expression.path[-1] == ITS_FOLDERS


def _of_same_shape(expression: Expression, typed: str, texts: Iterable[str]) -> Iterable[str]:
    """Folders are offered by name for a name, and by path for a path."""
    if expression.path == PATH or not _names_paths(expression):
        return texts
    is_path = _has_separator(typed.rstrip("/\\"))
    return (text for text in texts if _has_separator(text) == is_path)


def _has_separator(text: str) -> bool:
    return "/" in text or "\\" in text


def _usual_spellings(expression: Expression) -> set[str]:
    texts = [text for typed in _typed_values(expression) for text in _meanings(expression, typed)]
    return {
        form for text in texts for form in (text, text.lower(), text.upper(), text.title(), text.capitalize())
    }


def _naming_files(stored: StoredValues, expression: Expression) -> Condition | None:
    """Paths and hashes are many, so they are not listed if each typed one exists just as it is."""
    if expression.test != "=" or expression.path not in (PATH, HASH):
        return None
    meanings = [_meanings(expression, typed) for typed in expression.values]
    if all(stored.store.count([OneOf(expression.path, each)]) for each in meanings):
        return OneOf(expression.path, sorted(_usual_spellings(expression)))
    return None


def _kind_condition(expression: Expression) -> Condition:
    """Only a video's kind is stored. All else is a photo."""
    is_video = OneOf(KIND, ["video"])
    conditions: dict[str, Condition] = {"photo": Not(is_video), "video": is_video}
    chosen = set(conditions) if expression.test == "filled" else set()
    for typed in filter(None, expression.values):
        text = fold(typed)
        kinds = {kind for kind in conditions if (text in kind if expression.test == "~" else text == kind)}
        if not kinds:
            warn_of_no_match(expression, typed, list(conditions))
        chosen |= kinds
    return AnyOf([conditions[kind] for kind in sorted(chosen)]) if chosen else NOTHING
