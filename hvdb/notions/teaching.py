"""`--label`: the rows that have a label correct the prompts' soft labels of the pictures near them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import InputError
from hvdb.geometry.tree import Path
from hvdb.notions.heads import Head
from hvdb.progress import log

MAX_TAUGHT = 4000  # the cost is cubic in this
MAX_NEW_CLASSES = 1000

_ARTICLES = {"a", "an", "the"}
_KERNEL_SHARPNESS = 1.5
_LABEL_KERNEL_SHARE = 0.25
_RIDGE = 0.2


@dataclass(frozen=True)
class Lesson:
    """Labelled pictures. A class is a prompt's number, or a later one for a label that matches no prompt."""

    embeddings: Array
    classes: Array


def make_lesson(
    column: str, labels: Array, embeddings: Array, prompts: Sequence[str], paths: Sequence[Path]
) -> Lesson:
    """`paths` are those of a tree's leaves. A tree has no place for a label that is none of them."""
    class_of = match_labels(sorted(set(labels)), prompts, paths)
    unmatched = sorted(set(labels) - class_of.keys())
    if paths and unmatched:
        if not class_of:
            raise InputError(f"No value of {column!r} is a leaf of the tree. One is {unmatched[0]!r}.")
        log.warning("Left out %d labels that name no one leaf, such as %r.", len(unmatched), unmatched[0])
    elif len(unmatched) > MAX_NEW_CLASSES:
        raise InputError(
            f"{len(unmatched):,} values of {column!r} match no prompt, and the limit is {MAX_NEW_CLASSES:,}."
        )
    elif unmatched:
        log.warning(
            "Values of %r that match no prompt, and become classes of their own: %d of %d, such as %r.",
            column,
            len(unmatched),
            len(set(labels)),
            str(unmatched[0]),
        )
        numbers: dict[str, int] = {}
        for label in unmatched:
            class_of[label] = numbers.setdefault(_folded(label), len(prompts) + len(numbers))
    usable = np.flatnonzero([label in class_of for label in labels])
    rows = np.sort(np.random.default_rng(0).permutation(usable)[:MAX_TAUGHT])
    log.info("%s rows with a value of %r teach the notion.", f"{len(rows):,}", column)
    return Lesson(embeddings[rows], np.array([class_of[label] for label in labels[rows]]))


def match_labels(labels: Sequence[str], prompts: Sequence[str], paths: Sequence[Path] = ()) -> dict[str, int]:
    """The number of each label's leaf or prompt. "Blue" matches "a blue car" if all prompts say "car"."""
    shared = set.intersection(*(set(_words(prompt)) for prompt in prompts))

    def telling_words(text: str) -> tuple[str, ...]:
        return tuple(word for word in _words(text) if word not in shared)

    by_leaf = _unique_numbers([_folded(path[-1]) for path in paths])
    by_text = _unique_numbers([_folded(prompt) for prompt in prompts])
    by_words = _unique_numbers([" ".join(telling_words(prompt)) for prompt in prompts])
    numbers = {}
    for label in labels:
        tries = (
            (by_leaf, _folded(label)),
            (by_text, _folded(label)),
            (by_words, " ".join(telling_words(label))),
        )
        if found := [known[key] for known, key in tries if key in known]:
            numbers[label] = found[0]
    return numbers


def corrected_shares(head: Head, directions: Array, taught: Array, lesson: Lesson) -> Array:
    """Kernel ridge regression on the head's errors. Far from every labelled picture, nothing changes.

    `directions` are the sample's unit features, and `taught` the lesson's.
    """
    classes = max(head.bias.size, lesson.classes.max() + 1)
    padding = ((0, 0), (0, classes - head.bias.size))
    shares, taught_shares = (np.pad(head.shares(each), padding) for each in (directions, taught))

    def kernel(rows: Array, their_shares: Array) -> Array:
        alike = np.exp(_KERNEL_SHARPNESS * (rows @ taught.T - 1))
        mixed: Array = alike + _LABEL_KERNEL_SHARE * (their_shares @ taught_shares.T - alike)
        return mixed

    errors = -taught_shares
    errors[np.arange(len(taught)), lesson.classes] += 1
    gram = kernel(taught, taught_shares) + _RIDGE * np.eye(len(taught), dtype=np.float32)
    corrected = shares + kernel(directions, shares) @ np.linalg.solve(gram, errors)
    sharpened = np.square(corrected.clip(min=1e-6))
    normalised: Array = sharpened / sharpened.sum(axis=1, keepdims=True)
    return normalised


def _unique_numbers(keys: list[str]) -> dict[str, int]:
    counts = Counter(keys)
    return {key: number for number, key in enumerate(keys) if key and counts[key] == 1}


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text.casefold()) if word not in _ARTICLES]
