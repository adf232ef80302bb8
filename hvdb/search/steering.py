"""`like` and `unlike`: one direction to search in, from a query, marked pictures and texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hvdb.arrays import Array, unit
from hvdb.notions.embedding import Embed
from hvdb.notions.space import Space
from hvdb.notions.vocabulary.words import aspect_with, folded

_RIDGE = 0.4
_RIDGE_AFTER_A_TEXT = 2.0  # a text is a better start than one picture, and needs less correcting
_TEXT_RISE = 3.5  # so many deviations above the mean, a picture suits a text as well as a marked one does
_LEAST_LESSON = 0.25  # a right mark still draws toward its picture if that was expected to be right
_LOOK_ALIKES_ONE_IN = 80
_LOOK_ALIKES_SHARE = 2.0
_FIT_RIDGE = 0.1  # of the mean variance


class Term(NamedTuple):
    """A weight below 0 steers away."""

    embedding: Array
    is_text: bool
    weight: float
    aspect: Array | None = None  # for a value such as "red", the directions in which all colours differ


def text_term(text: str, embedding: Array, weight: float, embed: Embed) -> Term:
    """A value of the vocabulary is said in its aspect's sentences, and against the other values."""
    if not (aspect := aspect_with(text)):
        return Term(embedding, True, weight)
    values = embed(aspect.groups)
    values = values - values.mean(axis=0)
    return Term(values[aspect.folded_values[folded(text)]], True, weight, values)


class Steering:
    """Works in one space, against a sample of the collection's embeddings."""

    def __init__(self, space: Space, sample: Array) -> None:
        self._space, self._sample = space, sample
        points = space.embed(sample)
        # A handful of pictures says nothing of what is usual, so they count against some at the origin.
        self._mean = points.sum(axis=0) / (len(points) + 1)
        self._centred = points - self._mean
        self._radius = max(float(np.linalg.norm(self._centred, axis=1).mean()), 1e-6)

    def direction(self, query: Term, terms: Sequence[Term]) -> Array:
        """The sum of the query's scores and the texts', each in its own deviations. Marks correct the query.

        Pictures' cosines spread several times wider than a text's, so in a plain sum words would not count.
        """
        texts = [term for term in terms if term.is_text]
        learned = self._learned(query, [term for term in terms if not term.is_text])
        aspects = [term.aspect for term in texts if term.aspect is not None and term.weight > 0]
        if aspects and not query.is_text:
            learned = self._its_kind(learned, self._by_text(np.vstack(aspects)))
        direction: Array = query.weight * self._standardised(learned)
        direction += self._steps([term for term in texts if term.weight > 0])
        if away := [term for term in texts if term.weight < 0]:  # as one, or a few would drown the query
            direction += max(-term.weight for term in away) * self._standardised(self._steps(away))
        return direction

    def _steps(self, texts: list[Term]) -> Array:
        steps = (term.weight * self._standardised(self._by_text(term.embedding)) for term in texts)
        return sum(steps, np.zeros_like(self._mean))

    def _learned(self, query: Term, marks: list[Term]) -> Array:
        """Ridge regression, where the query and the right pictures should score 1, and the wrong ones 0."""
        if query.is_text:
            prior = self._standardised(self._by_text(query.embedding)) * self._radius / _TEXT_RISE
        else:
            prior, marks = np.zeros_like(self._mean), [query, *marks]
        if not marks:
            return prior
        pictures = unit(self._space.embed(np.array([mark.embedding for mark in marks])) - self._mean)
        weights, expected = np.array([mark.weight for mark in marks]), pictures @ prior
        lessons = np.where(weights > 0, np.maximum(1 - expected, _LEAST_LESSON), -expected.clip(min=0))
        roots = np.sqrt(np.abs(weights) / query.weight)
        pictures *= roots[:, None]
        gram = pictures @ pictures.T + (_RIDGE_AFTER_A_TEXT if query.is_text else _RIDGE) * np.eye(len(marks))
        learned: Array = prior + np.linalg.solve(gram, roots * lessons) @ pictures
        return learned

    def _its_kind(self, picture: Array, aspects: Array) -> Array:
        """For "this, but red": the picture without its own colour, and more of what its look-alikes share."""
        across = np.linalg.pinv(aspects, rcond=1e-3)
        picture, others = (each - each @ across @ aspects for each in (picture, self._centred))
        nearest = np.argsort(-unit(others) @ picture)[: 1 + len(others) // _LOOK_ALIKES_ONE_IN]
        kind: Array = unit(picture) + _LOOK_ALIKES_SHARE * others[nearest].mean(axis=0) / self._radius
        return kind

    def _by_text(self, texts: Array) -> Array:
        """The direction that ranks the sample as the text does. A notion's own map would lose its meaning."""
        if not self._space.notions:
            return texts
        scores = (self._sample - self._sample.mean(axis=0)) @ texts.T
        gram = self._centred.T @ self._centred
        gram += (_FIT_RIDGE * gram.diagonal().mean() + 1e-9) * np.eye(len(gram), dtype=gram.dtype)
        return np.linalg.solve(gram, self._centred.T @ scores).T

    def _standardised(self, direction: Array) -> Array:
        least = 1e-3 * float(np.linalg.norm(direction)) + 1e-12
        return direction / max(float((self._centred @ direction).std()), least)
