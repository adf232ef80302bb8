"""Prints the Python API's reference from its signatures and docstrings. `make reference` saves it."""

from collections.abc import Iterator
from pathlib import Path

import griffe

import hvdb

_HEADING = """# Python API reference

Generated from the docstrings by `make reference`. [Python](python.md) has worked examples, and says how
to add a store or an encoder. The [glossary](glossary.md) explains the words.
"""
_TITLES = {"parameters": "Argument", "attributes": "Attribute", "raises": "Raises"}


def public_objects() -> Iterator[tuple[str, griffe.Object]]:
    """Each public function and class under its public name, and after a class its documented members."""
    package = griffe.load("hvdb", search_paths=[Path(hvdb.__file__).parent.parent], docstring_parser="google")
    first = ["open", "Collection"]
    names = [f"hvdb.{name}" for name in first + sorted(set(hvdb.__all__) - set(first), key=str.lower)]
    names += [f"hvdb.errors.{name}" for name in package["errors"].classes if name != "HvdbError"]
    for name in names:
        member = package[name.removeprefix("hvdb.")]
        target = member.final_target if member.is_alias else member
        if target.is_module or target.is_attribute or target.is_alias:
            continue
        yield name, target
        if target.is_class and not any(str(base).endswith("Error") for base in target.bases):
            for own_name, own in sorted(target.all_members.items()):
                if own.docstring and not own_name.startswith("_"):
                    yield f"{target.name}.{own_name}", own


def signature(name: str, function: griffe.Object) -> str:
    words, has_star = [], False
    for parameter in function.parameters:
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
        if parameter.kind is griffe.ParameterKind.keyword_only and not has_star:
            words.append("*")
        has_star = has_star or stars == "*" or "*" in words
        default = "" if stars or parameter.default is None else f"={parameter.default}"
        if parameter.name not in ("self", "cls"):
            words.append(stars + parameter.name + default)
    returned = f" -> {function.returns}" if function.is_function and function.returns else ""
    return f"{name}({', '.join(words)}){returned}"


def paragraphs(name: str, member: griffe.Object) -> Iterator[str]:
    yield f"{'##' if name.startswith('hvdb.') else '###'} {name}"
    if member.is_function or "dataclass" in member.labels:
        yield f"```text\n{signature(name, member)}\n```"
    for section in member.docstring.parse(warnings=False) if member.docstring else ():
        kind = section.kind.value
        if kind == "text":
            yield section.value
        elif kind in _TITLES:
            rows = (
                f"| `{getattr(each, 'name', each.annotation)}` | {_line(each)} |" for each in section.value
            )
            yield "\n".join([f"| {_TITLES[kind]} | |", "|---|---|", *rows])
        else:
            yield f"**{kind.title()}:** " + " ".join(map(_line, section.value))


def _line(item: griffe.DocstringElement) -> str:
    return " ".join(item.description.split()).replace("|", "\\|")


def reference() -> str:
    return (
        "\n\n".join([_HEADING.strip(), *(text for each in public_objects() for text in paragraphs(*each))])
        + "\n"
    )


if __name__ == "__main__":
    print(reference(), end="")
