"""Trees of prompts, as users write them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from hvdb.errors import InputError, Remedy
from hvdb.files import StrPath
from hvdb.geometry.tree import Path, children_of
from hvdb.notions.prompts import Prompts
from hvdb.notions.wording import tidied

DEFAULT_TEMPLATE = "a photo of {}"
MAX_LEVELS = 12
_SEPARATOR = re.compile(r"\s*(?:-*>+|[›»→＞])\s*")
# As shops' taxonomies are published: "3237 - A > B", "gid://… : A > B" and "7,A > B".
_AFTER_AN_ID = re.compile(r'(\d[\d.]*|gid://\S+|\w*id)(?:\s+[-–]\s|\s*[:,;|\t])\s*"?(.+?)"?', re.IGNORECASE)


@dataclass(frozen=True)
class Tree:
    """Categories within categories. `create_notion` takes one in place of prompts.

    Attributes:
        paths: For each leaf, the names from the top down.
        prompts: A prompt for each leaf, in the same order.
        name: Offered as the notion's name.
    """

    paths: tuple[Path, ...]
    prompts: Prompts
    name: str | None = None

    @classmethod
    def of(
        cls,
        branches: Iterable[str | Sequence[str]],
        templates: str | Sequence[str] = (),
        name: str | None = None,
    ) -> "Tree":
        """A tree from its branches, which may differ in depth.

        Args:
            branches: Lines like "Footwear > Shoes > Heels", or lists of names. Letter case does not count,
                and a branch that another continues is no leaf.
            templates: Sentences with {} where a leaf's name goes. By default, "a photo of {}". Leaves of
                one name are told apart by their parents' names.
            name: Offered as the notion's name.

        Returns:
            The tree.

        Raises:
            InputError: There is only one level, or there are too many levels, or too few or too many leaves.
        """
        paths = _leaves(_SEPARATOR.split(each) if isinstance(each, str) else each for each in branches)
        if paths and max(map(len, paths)) < 2:
            raise InputError(
                'This tree has only one level. Put > between the levels, as in "Footwear > Shoes > Heels".',
                Remedy("For a flat list, use {}.", "--prompts", "Prompts"),
            )
        prompts = Prompts.from_templates(templates or DEFAULT_TEMPLATE, _telling_names(paths))
        if len(prompts.groups) != len(paths):
            raise InputError("Two branches of this tree spell the same words. Rename one.")
        return cls(paths, prompts, name)

    @classmethod
    def from_file(cls, path: StrPath, templates: str | Sequence[str] = ()) -> "Tree":
        """Read a file with one branch on each line, by the rules of `Prompts.from_file`.

        Ids before the branches, as in "3237 - Footwear > Sandals", are left out.

        Args:
            path: The file.
            templates: As for `of`.

        Returns:
            The tree.

        Raises:
            InputError: The file cannot be read, or holds no tree.
        """
        from hvdb.catalogue.prompt_files import read_prompts
        from hvdb.catalogue.taxonomies import read_branches

        return cls.of(_without_ids(read_prompts(path, read_branches)), templates, PurePath(path).stem)


def _without_ids(lines: list[str]) -> list[str]:
    """No id repeats, and all lines have one or two share a top level: "0 - 3 months" is a name."""
    matches = {line: match for line in lines if (match := _AFTER_AN_ID.fullmatch(line))}
    tops = {_SEPARATOR.split(match[2])[0] for match in matches.values()}
    are_distinct = len({match[1] for match in matches.values()}) == len(matches)
    if not are_distinct or len(tops) == len(matches) < len(set(lines)):
        return lines
    headers = {line for line, match in matches.items() if match[1].lower().endswith("id")}
    return [matches[line][2] if line in matches else line for line in lines if line not in headers]


def _leaves(branches: Iterable[Sequence[str]]) -> tuple[Path, ...]:
    """Each node keeps the first spelling that it was given."""
    spelled: dict[Path, Path] = {(): ()}
    for branch in branches:
        names = list(filter(None, map(tidied, branch)))
        if len(names) > MAX_LEVELS:
            raise InputError(f"The branch to {names[-1][:60]!r} has more than {MAX_LEVELS} levels.")
        key: Path = ()
        for name in names:
            parent, key = spelled[key], (*key, name.casefold())
            spelled.setdefault(key, (*parent, name))
    inner = children_of(list(spelled.values()))
    return tuple(path for path in spelled.values() if path and path not in inner)


def _telling_names(paths: Sequence[Path]) -> list[str]:
    """Each leaf's name, after as many of its ancestors' as make it unique."""
    names = [path[-1] for path in paths]
    for kept in range(2, MAX_LEVELS + 1):
        counts = Counter(name.casefold() for name in names)
        names = [
            " ".join(path[-kept:]) if counts[name.casefold()] > 1 else name
            for path, name in zip(paths, names, strict=True)
        ]
    return names
